"""Make release 2a9e3ac reject the database: it does not read `alembic_version`, and would misread newer reports."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("UPDATE schema_version SET version = 2")
