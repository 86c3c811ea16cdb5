"""Queries on the outcomes that earlier reviews recorded for each pair."""

from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, func, select, update

from bot.domain.outcomes import Outcome
from bot.domain.plan import Pair, PairHistory
from bot.domain.report import Report
from bot.storage.replays import select_golden_replays
from bot.storage.statements import insert_missing_rows, select_in_batches
from bot.storage.tables import flagged_tasks, pair_extensions, pairs


def register_pairs(connection: Connection, repository_id: str, pair_keys: Sequence[str]) -> None:
    """Insert a row for each new pair. Its creation time limits the pair's golden replays."""
    rows = [{"repository": repository_id, "pair": pair_key, "held": False} for pair_key in pair_keys]
    insert_missing_rows(connection, pairs, rows)


def extend_held_pairs(connection: Connection, repository_id: str, pair_keys: Sequence[str], request_id: str) -> None:
    """Grant an extension to each held pair among `pair_keys`, at most once per `request_id`."""
    query = select(pairs.c.pair).where(pairs.c.repository == repository_id, pairs.c.held)
    held_rows = select_in_batches(connection, query, pairs.c.pair, pair_keys)
    new_rows = [{"repository": repository_id, "pair": row.pair, "request": request_id} for row in held_rows]
    insert_missing_rows(connection, pair_extensions, new_rows)


def select_pair_histories(
    connection: Connection, repository_id: str, planned_pairs: Sequence[Pair], pull_request_id: str, content_digest: str
) -> dict[str, PairHistory]:
    """Return the history of each pair, by pair ID.

    A task is flagged if the pull request held or blocked it under a digest other than `content_digest`.
    """
    flagged_query = (
        select(flagged_tasks.c.task)
        .filter_by(repository=repository_id, thread=pull_request_id)
        .where(flagged_tasks.c.code != content_digest)
    )
    flagged_pair_ids = set(connection.scalars(flagged_query))
    extension_counts = _count_extensions(connection, repository_id, [pair.key for pair in planned_pairs])
    golden_replays = select_golden_replays(connection, repository_id, planned_pairs)
    histories = {}
    for pair in planned_pairs:
        histories[pair.id] = PairHistory(
            _encode_task_id(pair.id) in flagged_pair_ids,
            extension_counts.get(pair.key, 0),
            golden_replays.get(pair.key, ()),
        )
    return histories


def update_pair_outcomes(connection: Connection, repository_id: str, report: Report, pull_request_id: str) -> None:
    """Record which pairs of `report` are held, and flag the tasks that are held or regressed."""
    # Sorted, so that concurrent reviews lock the rows in the same order.
    sorted_results = sorted(report.pairs, key=lambda result: result.key)
    connection.execute(
        update(pairs).filter_by(repository=repository_id).where(pairs.c.pair == bindparam("pair_key")),
        [{"pair_key": result.key, "held": result.outcome is Outcome.HELD} for result in sorted_results],
    )
    flagged_rows = [
        {
            "repository": repository_id,
            "thread": pull_request_id,
            "task": _encode_task_id(result.id),
            "code": report.approval_code,
        }
        for result in report.pairs
        if result.outcome in (Outcome.HELD, Outcome.REGRESSION)
    ]
    insert_missing_rows(connection, flagged_tasks, flagged_rows)


def _encode_task_id(task_id: str) -> str:
    """Escape NUL, which PostgreSQL rejects, and the surrogates of a path that is not UTF-8. Other IDs are unchanged."""
    return task_id.encode(errors="backslashreplace").decode().replace("\0", "\\0")


def _count_extensions(connection: Connection, repository_id: str, pair_keys: Sequence[str]) -> dict[str, int]:
    query = (
        select(pair_extensions.c.pair, func.count().label("extension_count"))
        .where(pair_extensions.c.repository == repository_id)
        .group_by(pair_extensions.c.pair)
    )
    rows = select_in_batches(connection, query, pair_extensions.c.pair, pair_keys)
    return {row.pair: row.extension_count for row in rows}
