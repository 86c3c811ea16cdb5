"""The inbox file in which release 2a9e3ac buffered webhook jobs on SQLite. Some may remain after an upgrade."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from bot.storage.database import LOCK_TIMEOUT_SECONDS, Database
from bot.storage.job_messages import Job, deserialize_job


def drain_legacy_inbox(database: Database, enqueue_job: Callable[[Job, str], None]) -> None:
    """Call `enqueue_job` with each buffered job and its ID, oldest first, and delete the job from the inbox.

    `enqueue_job` must ignore a duplicate ID: a crash, or another worker that is starting, can repeat a job.
    """
    if not database.is_sqlite:
        return
    path = Path(str(database.url.database)).with_suffix(".inbox.db")
    if not path.exists():
        return
    with closing(sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, autocommit=True)) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'inbox'").fetchall():
            return
        rows = connection.execute("SELECT position, id, job FROM inbox ORDER BY position").fetchall()
        for position, job_id, serialized_job in rows:
            enqueue_job(deserialize_job(serialized_job), job_id)
            connection.execute("DELETE FROM inbox WHERE position = ?", (position,))
