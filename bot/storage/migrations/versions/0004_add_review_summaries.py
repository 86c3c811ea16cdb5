"""Add the summary tables of the history page, and fill them from the stored reports."""

import logging

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, MetaData, Table, Text, select

from bot.storage.attempts import parse_pull_request_metadata
from bot.storage.schemas import deserialize_report
from bot.storage.summaries import save_summaries

revision = "0004"
down_revision = "0003"

logger = logging.getLogger(__name__)


def upgrade() -> None:
    tables = [
        op.create_table(
            "review_summaries",
            Column("repository", Text, primary_key=True),
            Column("attempt", Text, primary_key=True),
            Column("number", Integer, nullable=False),
            *(Column(name, Text, nullable=False) for name in ("title", "headline", "verdict", "month", "budget")),
            *(Column(name, BigInteger, nullable=False) for name in ("replays", "tokens", "unpriced_tokens")),
            Column("usd", Double, nullable=False),
            Column("created", Double, nullable=False),
        ),
        op.create_table(
            "skill_summaries",
            *(Column(name, Text, primary_key=True) for name in ("repository", "skill", "attempt")),
            Column("pass_rate", Double),
            Column("tokens", BigInteger),
            Column("created", Double, nullable=False),
        ),
        op.create_table(
            "task_summaries",
            *(Column(name, Text, primary_key=True) for name in ("repository", "pair")),
            Column("task", Text, nullable=False),
            *(Column(name, Boolean, nullable=False) for name in ("flaky", "failing", "passed")),
            Column("created", Double, nullable=False),
        ),
        op.create_table(
            "hold_summaries",
            Column("repository", Text, primary_key=True),
            Column("number", Integer, primary_key=True),
            Column("subject", Text, primary_key=True),
            *(Column(name, Text, nullable=False) for name in ("attempt", "row_id", "reason")),
            Column("created", Double, nullable=False),
        ),
        op.create_table(
            "untested_changes",
            *(Column(name, Text, primary_key=True) for name in ("repository", "attempt")),
            Column("change_index", Integer, primary_key=True),
            *(Column(name, Text, nullable=False) for name in ("location", "summary", "remark")),
            Column("created", Double, nullable=False),
        ),
    ]
    for table_name in ("review_summaries", "task_summaries", "untested_changes"):
        op.create_index(f"{table_name}_by_time", table_name, ["repository", "created"])
    _summarize_stored_reports({table.name: table for table in tables})


def _summarize_stored_reports(table_by_name: dict[str, Table]) -> None:
    """Summarize the reports oldest first, and load one at a time."""
    connection = op.get_bind()
    attempts = Table("attempts", MetaData(), autoload_with=connection)
    key_query = select(*attempts.c["repository", "id"]).where(attempts.c.report.is_not(None))
    for repository_id, attempt_id in connection.execute(key_query.order_by(attempts.c.created)).all():
        attempt_row = connection.execute(select(attempts).filter_by(repository=repository_id, id=attempt_id)).one()
        try:
            report = deserialize_report(attempt_row.report)
        except ValueError, KeyError, TypeError:
            logger.warning("The report of attempt %s is unreadable, and is left out of the history.", attempt_id)
            continue
        title = parse_pull_request_metadata(attempt_row).title
        save_summaries(connection, table_by_name, attempt_row, title, report)
