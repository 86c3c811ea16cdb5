"""The latest heartbeat of each worker. These functions block, and do not queue behind the jobs' transactions."""

from sqlalchemy import select

from bot.storage.database import Database
from bot.storage.statements import upsert_row
from bot.storage.tables import workers


def save_heartbeat(database: Database, worker_id: str, nonce: int | None) -> None:
    """Store the heartbeat of `worker_id`. A `nonce` of None records that the worker has stopped."""
    with database.engine.begin() as connection:
        upsert_row(connection, workers, {"worker": worker_id, "beat": nonce})


def load_peer_heartbeats(database: Database, worker_id: str) -> dict[str, int | None]:
    """Return the latest nonce of each worker except `worker_id`."""
    query = select(workers.c.worker, workers.c.beat).where(workers.c.worker != worker_id)
    with database.engine.connect() as connection:
        return {row.worker: row.beat for row in connection.execute(query)}


def delete_heartbeat(database: Database, worker_id: str, nonce: int | None) -> None:
    """Delete the row of `worker_id`, unless the worker has replaced `nonce` in the meantime."""
    with database.engine.begin() as connection:
        connection.execute(workers.delete().filter_by(worker=worker_id, beat=nonce))
