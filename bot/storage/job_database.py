"""The database of the job queue. DBOS defines and migrates its tables."""

from pathlib import Path

from sqlalchemy import text

from bot.storage.database import Database, create_database_engine

DEFAULT_PRIORITY = 1  # DBOS dequeues the lowest value first.

# The status list is literal so that SQLite uses DBOS's partial index.
_SELECT_MAX_PRIORITY = text(
    "SELECT max(priority) FROM workflow_status "
    "WHERE queue_name = :queue_name AND queue_partition_key = :partition_key AND status IN ('ENQUEUED', 'PENDING')"
)
_COUNT_UNFINISHED_JOBS = (
    "SELECT queue_partition_key, count(*) FROM {table} "
    "WHERE queue_name = :queue_name AND status IN ('ENQUEUED', 'PENDING') "
    "AND (queue_partition_key LIKE :pattern OR queue_partition_key = :partition_key) GROUP BY queue_partition_key"
)


class JobDatabase:
    """`database` itself on PostgreSQL. On SQLite, a separate file, so that jobs and transcripts share no lock."""

    def __init__(self, database: Database) -> None:
        self._is_sqlite = database.is_sqlite
        url = database.url
        if self._is_sqlite:
            url = url.set(database=str(Path(str(url.database)).with_suffix(".jobs.db")))
        self.connection_url = url.render_as_string(hide_password=False)
        self.engine = create_database_engine(url)

    def get_tail_priority(self, queue_name: str, partition_key: str) -> int:
        """Return a priority with which a new job runs after the unfinished jobs of its partition.

        DBOS orders jobs by priority, creation time and ID. On SQLite, consecutive jobs can have equal creation times:
        before version 3.42 the resolution is one second.
        """
        if not self._is_sqlite:
            return DEFAULT_PRIORITY
        parameters = {"queue_name": queue_name, "partition_key": partition_key}
        with self.engine.connect() as connection:
            max_priority: int | None = connection.scalar(_SELECT_MAX_PRIORITY, parameters)
        return (max_priority or DEFAULT_PRIORITY) + 1

    def count_unfinished_jobs(self, queue_name: str, key_prefix: str, partition_key: str) -> dict[str, int]:
        """Return the number of unfinished jobs of `partition_key` and of each key that starts with `key_prefix`."""
        table = "workflow_status" if self._is_sqlite else "dbos.workflow_status"
        parameters = {"queue_name": queue_name, "pattern": f"{key_prefix}%", "partition_key": partition_key}
        with self.engine.connect() as connection:
            rows = connection.execute(text(_COUNT_UNFINISHED_JOBS.format(table=table)), parameters)
            return {row[0]: row[1] for row in rows}

    def close(self) -> None:
        self.engine.dispose()
