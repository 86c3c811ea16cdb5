"""Deletion of expired rows, and of all rows of a repository."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, Table, exists

from bot.storage.attempts import IS_CURRENT
from bot.storage.database import Database
from bot.storage.tables import (
    attempts,
    cache_entries,
    check_runs,
    flagged_tasks,
    metadata,
    pair_extensions,
    pairs,
    replays,
    review_summaries,
    untested_changes,
    usage_accounts,
)


async def delete_expired_rows(database: Database, cutoff_time: float) -> None:
    """Delete the data that is older than `cutoff_time`.

    Approvals, pushers, attempts, summary counts and the current report of an open pull request are retained.
    """

    def delete_rows(connection: Connection) -> None:
        _delete_expired_pairs(connection, cutoff_time)
        for table in (cache_entries, flagged_tasks, usage_accounts):
            connection.execute(table.delete().where(table.c.created < cutoff_time))
        _clear_expired_reports(connection, cutoff_time)
        _clear_expired_summary_text(connection, cutoff_time)
        _delete_expired_check_runs(connection, cutoff_time)

    await database.run_transaction(delete_rows)


async def retire_repository_attempts(database: Database, repository_ids: Sequence[str], job_id: str) -> None:
    statement = attempts.update().where(IS_CURRENT, attempts.c.repository.in_(repository_ids)).values(retired_by=job_id)
    await database.run_transaction(lambda connection: connection.execute(statement))


async def delete_repository_rows(database: Database, repository_ids: Sequence[str]) -> None:
    def delete_rows(connection: Connection) -> None:
        for table in metadata.sorted_tables:
            if "repository" in table.c:
                connection.execute(table.delete().where(table.c.repository.in_(repository_ids)))

    await database.run_transaction(delete_rows)


def _delete_expired_pairs(connection: Connection, cutoff_time: float) -> None:
    """Delete all of a pair's replays or none: a rerun would resample the deleted ones and could change the outcome."""
    recent_replays = replays.alias()
    for table in (pairs, pair_extensions, replays):
        has_recent_replay = exists().where(
            recent_replays.c.repository == table.c.repository,
            recent_replays.c.pair == table.c.pair,
            recent_replays.c.created >= cutoff_time,
        )
        connection.execute(table.delete().where(table.c.created < cutoff_time, ~has_recent_replay))


def _clear_expired_reports(connection: Connection, cutoff_time: float) -> None:
    update_expired = attempts.update().where(attempts.c.created < cutoff_time)
    connection.execute(update_expired.where(IS_CURRENT, attempts.c.merge_group != "").values(retired_by="retention"))
    has_content = attempts.c.report.is_not(None) | attempts.c.pull_request.is_not(None)
    connection.execute(update_expired.where(~IS_CURRENT, has_content).values(report=None, pull_request=None))


def _clear_expired_summary_text(connection: Connection, cutoff_time: float) -> None:
    """Remove the text that was copied from reports that have expired."""

    def match_expired(table: Table) -> ColumnElement[bool]:
        is_current = exists().where(
            IS_CURRENT, attempts.c.repository == table.c.repository, attempts.c.id == table.c.attempt
        )
        return (table.c.created < cutoff_time) & ~is_current

    connection.execute(untested_changes.delete().where(match_expired(untested_changes)))
    statement = review_summaries.update().where(review_summaries.c.headline != "", match_expired(review_summaries))
    connection.execute(statement.values(title="", headline=""))


def _delete_expired_check_runs(connection: Connection, cutoff_time: float) -> None:
    has_current_attempt = exists().where(
        IS_CURRENT, attempts.c.repository == check_runs.c.repository, attempts.c.head == check_runs.c.head
    )
    connection.execute(check_runs.delete().where(check_runs.c.created < cutoff_time, ~has_current_attempt))
