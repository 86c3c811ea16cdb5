"""Alembic's environment script. It runs the revisions in the caller's open transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"])
context.run_migrations()
