"""Create the schema of release 2a9e3ac. A database of that release is stamped with this revision."""

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, Text, text

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "replays",
        Column("repository", Text, primary_key=True),
        Column("pair", Text, primary_key=True),
        Column("side", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("lineage", Text),
        Column("policy", Text, nullable=False),
        Column("transcript", Text, nullable=False),
        Column("grades", Text),
        Column("created", Double, nullable=False),
    )
    op.create_index("replays_by_lineage", "replays", ["repository", "lineage"])
    op.create_table(
        "pairs",
        Column("repository", Text, primary_key=True),
        Column("pair", Text, primary_key=True),
        Column("held", Boolean, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "extensions",
        Column("repository", Text, primary_key=True),
        Column("pair", Text, primary_key=True),
        Column("request", Text, primary_key=True),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "suspects",
        Column("repository", Text, primary_key=True),
        Column("thread", Text, primary_key=True),
        Column("task", Text, primary_key=True),
        Column("code", Text, primary_key=True),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "memos",
        Column("repository", Text, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "ledgers",
        Column("name", Text, primary_key=True),
        Column("replays", BigInteger, nullable=False),
        Column("tokens", BigInteger, nullable=False),
        Column("usd", Double, nullable=False),
        Column("cached_tokens", BigInteger, nullable=False),
        Column("unpriced_tokens", BigInteger, nullable=False),
        Column("judge_calls", BigInteger, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "repositories",
        Column("repository", Text, primary_key=True),
        Column("installation", BigInteger, nullable=False),
        Column("full_name", Text, nullable=False),
        Column("clone_url", Text, nullable=False),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "attempts",
        Column("repository", Text, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("number", Integer, nullable=False),
        Column("merge_group", Text, nullable=False),
        Column("head", Text, nullable=False),
        Column("base_ref", Text, nullable=False),
        Column("base_sha", Text),
        Column("check_name", Text, nullable=False),
        Column("sponsor", Text),
        Column("again", Boolean, nullable=False),
        Column("draft", Boolean, nullable=False),
        Column("page", Text, nullable=False, unique=True),
        Column("retired_by", Text),
        Column("starts", Integer, nullable=False),
        Column("stage", Text, nullable=False),
        Column("code", Text),
        Column("report", Text),
        Column("ablating", Text),
        Column("created", Double, nullable=False),
    )
    op.create_index("attempts_by_number", "attempts", ["repository", "number"])
    op.create_index("attempts_by_head", "attempts", ["repository", "head"])
    op.create_index(
        "one_current_attempt",
        "attempts",
        ["repository", "number", "merge_group"],
        unique=True,
        sqlite_where=text("retired_by IS NULL"),
        postgresql_where=text("retired_by IS NULL"),
    )
    op.create_table(
        "runs",
        Column("repository", Text, primary_key=True),
        Column("head", Text, primary_key=True),
        Column("check_name", Text, primary_key=True),
        Column("external_id", Text, nullable=False),
        Column("github_id", BigInteger),
        Column("conclusion", Text),
        Column("content", Text),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "approvals",
        Column("repository", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("subject", Text, primary_key=True),
        Column("overrides", Boolean, primary_key=True),
        Column("login", Text, nullable=False),
        Column("reason", Text),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "pushers",
        Column("repository", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("login", Text, primary_key=True),
        Column("created", Double, nullable=False),
    )
    op.create_table(
        "workers",
        Column("worker", Text, primary_key=True),
        Column("beat", BigInteger),
        Column("created", Double, nullable=False),
    )
    op.create_table("schema_version", Column("version", Integer, nullable=False))
    op.execute("INSERT INTO schema_version VALUES (1)")
