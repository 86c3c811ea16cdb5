"""The storage interface of a review: replays, pair histories and cached values."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Hashable, Sequence
from typing import Concatenate
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from bot.domain.plan import Pair, PairHistory
from bot.domain.replays import Grades, Transcript
from bot.domain.report import Report
from bot.storage.cache import insert_cached_value, select_cached_value
from bot.storage.database import Database
from bot.storage.pair_history import extend_held_pairs, register_pairs, select_pair_histories, update_pair_outcomes
from bot.storage.replays import (
    ReplayKey,
    StoredReplay,
    insert_transcript,
    select_graded_replay_keys,
    select_replay,
    update_grades,
)

_locks: WeakValueDictionary[tuple[Hashable, ...], asyncio.Lock] = WeakValueDictionary()


class EvidenceStore:
    """The evidence of one repository."""

    def __init__(self, database: Database, repository_id: str) -> None:
        self._database = database
        self._repository_id = repository_id

    def get_lock(self, key: Hashable) -> asyncio.Lock:
        """Return the lock to hold while computing the value of `key`, so that one process computes it once."""
        return _locks.setdefault((self._database, self._repository_id, key), asyncio.Lock())

    async def get_or_compute(self, key: str, compute_value: Callable[[], Awaitable[str]]) -> str:
        """Return the cached value of `key`. On a miss, cache the result of `compute_value`; the first writer wins."""
        async with self.get_lock(key):
            cached_value = await self._run_query(select_cached_value, key)
            if cached_value is not None:
                return cached_value
            return await self._run_query(insert_cached_value, key, await compute_value())

    async def is_cached(self, key: str) -> bool:
        return await self._run_query(select_cached_value, key) is not None

    async def load_replay(self, key: ReplayKey) -> StoredReplay | None:
        return await self._run_query(select_replay, key)

    async def save_transcript(
        self, key: ReplayKey, pair: Pair, policy_digest: str, transcript: Transcript
    ) -> StoredReplay:
        """Return the replay stored under `key`, which is another worker's if that one was saved first."""
        return await self._run_query(insert_transcript, key, pair, policy_digest, transcript)

    async def save_grades(self, key: ReplayKey, grades: Grades) -> None:
        await self._run_query(update_grades, key, grades)

    async def list_graded_replay_keys(self, pair_keys: Collection[str]) -> set[ReplayKey]:
        return await self._run_query(select_graded_replay_keys, pair_keys)

    async def load_pair_histories(
        self, pairs: Sequence[Pair], pull_request_id: str, content_digest: str, rerun_request_id: str | None
    ) -> dict[str, PairHistory]:
        """Register `pairs` and return their histories by pair ID. With `rerun_request_id`, extend the held ones."""
        pair_keys = [pair.key for pair in pairs]

        def register_and_select(connection: Connection) -> dict[str, PairHistory]:
            register_pairs(connection, self._repository_id, pair_keys)
            if rerun_request_id:
                extend_held_pairs(connection, self._repository_id, pair_keys, rerun_request_id)
            return select_pair_histories(connection, self._repository_id, pairs, pull_request_id, content_digest)

        return await self._database.run_transaction(register_and_select)

    async def save_pair_outcomes(self, report: Report, pull_request_id: str) -> None:
        if report.pairs:
            await self._run_query(update_pair_outcomes, report, pull_request_id)

    async def _run_query[**P, T](
        self, query: Callable[Concatenate[Connection, str, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call `query` in a new transaction, with the connection and the repository ID as its first arguments."""
        return await self._database.run_transaction(
            lambda connection: query(connection, self._repository_id, *args, **kwargs)
        )
