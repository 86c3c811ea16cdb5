"""Add approval scopes and revocation, trust grants, published comments, retries and the shared state of `/setup`."""

from alembic import op
from sqlalchemy import Column, Double, Integer, Text

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for column_name in ("pull_request", "source_attempt", "budget"):
        op.add_column("attempts", Column(column_name, Text))
    op.add_column("attempts", Column("retry_count", Integer, nullable=False, server_default="0"))
    for column_name in ("scope", "revoked_by", "revoker"):
        op.add_column("approvals", Column(column_name, Text))
    op.create_table(
        "trust_grants",
        Column("repository", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("login", Text, nullable=False),
        Column("budget", Text, nullable=False),
        Column("revoked_by", Text),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "comments",
        Column("repository", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("content", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "shared_values",
        Column("name", Text, primary_key=True),
        Column("value", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
