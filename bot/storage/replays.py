"""Queries on stored replays: their transcripts and grades."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select, update

from bot.domain.digest import compute_digest
from bot.domain.plan import MAX_GOLDEN_REPLAYS, Pair
from bot.domain.replays import Grades, Replay, Side, Transcript
from bot.storage.schemas import deserialize_value, serialize_value
from bot.storage.statements import insert_missing_rows, select_in_batches
from bot.storage.tables import pairs, replays

# Built once: every replay runs them, and SQLAlchemy takes longer to build a statement than SQLite takes to run it.
_KEY_CONDITIONS = [column == bindparam(f"key_{column.name}") for column in replays.primary_key]
_SELECT_REPLAY = select(replays).where(*_KEY_CONDITIONS)
_UPDATE_REPLAY = update(replays).where(*_KEY_CONDITIONS)


@dataclass(frozen=True)
class ReplayKey:
    """Identifies a stored replay within a repository."""

    pair_key: str
    side: Side
    index: int

    @property
    def replay_id(self) -> str:
        return f"{self.pair_key[:12]}-{self.side}-{self.index}"


@dataclass(frozen=True)
class StoredReplay:
    policy_digest: str
    transcript: Transcript
    grades: Grades | None  # None until the transcript is graded


def select_replay(connection: Connection, repository_id: str, key: ReplayKey) -> StoredReplay | None:
    row = connection.execute(_SELECT_REPLAY, _build_key_parameters(repository_id, key)).first()
    if row is None:
        return None
    grades = deserialize_value(row.grades, Grades) if row.grades else None
    return StoredReplay(row.policy, deserialize_value(row.transcript, Transcript), grades)


def insert_transcript(
    connection: Connection, repository_id: str, key: ReplayKey, pair: Pair, policy_digest: str, transcript: Transcript
) -> StoredReplay:
    """Store `transcript` unless another worker has stored a replay under `key`, and return the stored replay.

    An ablation variant or a validation, whose `key` is not that of `pair`, gets no lineage.
    """
    row = {
        "repository": repository_id,
        "pair": key.pair_key,
        "side": key.side.value,
        "number": key.index,
        "lineage": _compute_lineage(pair, key.side) if key.pair_key == pair.key else None,
        "policy": policy_digest,
        "transcript": serialize_value(transcript),
    }
    insert_missing_rows(connection, replays, [row])
    return select_replay(connection, repository_id, key) or StoredReplay(policy_digest, transcript, None)


def update_grades(connection: Connection, repository_id: str, key: ReplayKey, grades: Grades) -> None:
    connection.execute(_UPDATE_REPLAY, {"grades": serialize_value(grades), **_build_key_parameters(repository_id, key)})


def select_graded_replay_keys(connection: Connection, repository_id: str, pair_keys: Iterable[str]) -> set[ReplayKey]:
    query = select(replays.c.pair, replays.c.side, replays.c.number).where(
        replays.c.repository == repository_id, replays.c.grades.is_not(None)
    )
    rows = select_in_batches(connection, query, replays.c.pair, pair_keys)
    return {ReplayKey(row.pair, Side(row.side), row.number) for row in rows}


def select_golden_replays(
    connection: Connection, repository_id: str, planned_pairs: Sequence[Pair]
) -> dict[str, tuple[Replay, ...]]:
    """Return, by pair key, the newest replays that other pairs ran, on either side, with its task and parent skills.

    Replays newer than the pair's row in `pairs` are excluded: they would change the sampling of a resumed review.
    """
    lineages = [_compute_lineage(pair, Side.PARENT) for pair in planned_pairs]
    lineage_query = select(replays.c.lineage).filter_by(repository=repository_id).distinct()
    stored_lineages = {row.lineage for row in select_in_batches(connection, lineage_query, replays.c.lineage, lineages)}
    golden_replays = {}
    for pair, lineage in zip(planned_pairs, lineages, strict=True):
        if lineage not in stored_lineages:
            continue
        pair_creation_time = select(pairs.c.created).filter_by(repository=repository_id, pair=pair.key)
        query = (
            select(replays)
            .filter_by(repository=repository_id, lineage=lineage)
            .where(replays.c.pair != pair.key, replays.c.created < pair_creation_time.scalar_subquery())
            .where(replays.c.grades.is_not(None))
            .order_by(replays.c.created.desc())
            .limit(MAX_GOLDEN_REPLAYS)
        )
        golden_replays[pair.key] = tuple(_parse_graded_row(row) for row in connection.execute(query))
    return golden_replays


def _parse_graded_row(row: Row[*tuple[Any, ...]]) -> Replay:
    replay_id = ReplayKey(row.pair, Side(row.side), row.number).replay_id
    grades = deserialize_value(row.grades, Grades)
    return Replay(replay_id, row.policy, grades, deserialize_value(row.transcript, Transcript))


def _build_key_parameters(repository_id: str, key: ReplayKey) -> dict[str, object]:
    return {
        "key_repository": repository_id,
        "key_pair": key.pair_key,
        "key_side": key.side.value,
        "key_number": key.index,
    }


def _compute_lineage(pair: Pair, side: Side) -> str:
    skills = pair.parent if side is Side.PARENT else pair.head
    return compute_digest(pair.task.digest, skills.digest)
