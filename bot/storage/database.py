"""The connection to SQLite or PostgreSQL."""

import asyncio
import errno
import logging
import math
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InternalError, OperationalError, SQLAlchemyError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.storage.migrations import upgrade_schema
from bot.storage.statements import upsert_row
from bot.storage.tables import shared_values

logger = logging.getLogger(__name__)
POSTGRES_THREAD_COUNT = 5
POSTGRES_CONNECT_TIMEOUT_SECONDS = 10
LOCK_TIMEOUT_SECONDS = 30
SLOW_TRANSACTION_SECONDS = 3  # A transaction that takes longer is logged.
# After a lock timeout, transactions fail immediately for this long. Each queued one would otherwise wait in turn.
FAIL_FAST_SECONDS = 5

DATABASE_ERRORS = (SQLAlchemyError, sqlite3.Error)
# The retryable errors. PostgreSQL raises InternalError after it terminates an idle transaction.
DATABASE_OUTAGE_ERRORS = (OperationalError, InternalError, PoolTimeoutError)


class Database:
    """The configured database. Opening it upgrades its schema, and raises RefereeError on failure."""

    def __init__(self, config: Config) -> None:
        self.url = _build_database_url(config)
        try:
            self.engine = create_database_engine(self.url)
            upgrade_schema(self.engine)
        except (OSError, DBAPIError) as error:
            raise RefereeError(
                f"The database at {self.describe()} cannot be opened: {get_driver_error(error)}"
            ) from None
        # SQLite allows one writer, and the others poll for its lock, so more threads would only add latency.
        self._executor = ThreadPoolExecutor(1 if self.is_sqlite else POSTGRES_THREAD_COUNT)
        self._lock_error: OperationalError | None = None
        self._lock_error_time = self._warning_time = -math.inf

    @property
    def is_sqlite(self) -> bool:
        return self.engine.name == "sqlite"

    async def run_transaction[T](self, operation: Callable[[Connection], T]) -> T:
        """Run `operation` in one transaction, off the event loop."""
        loop = asyncio.get_running_loop()
        warning_timer = loop.call_later(SLOW_TRANSACTION_SECONDS, self._log_slow_transaction)
        try:
            return await loop.run_in_executor(self._executor, self._run_blocking_transaction, operation)
        finally:
            warning_timer.cancel()

    async def check_connection(self) -> None:
        """Write one row. Raises one of DATABASE_ERRORS if the database is unavailable, read-only or full."""
        row = {"name": "health_check", "value": ""}
        await self.run_transaction(lambda connection: upsert_row(connection, shared_values, row))

    def describe(self) -> str:
        """Return the URL of the database without its password and query parameters."""
        return self.url.set(query={}).render_as_string(hide_password=True)

    def close(self) -> None:
        self._executor.shutdown()
        self.engine.dispose()

    def _run_blocking_transaction[T](self, operation: Callable[[Connection], T]) -> T:
        if self._lock_error and time.monotonic() < self._lock_error_time + FAIL_FAST_SECONDS:
            raise self._lock_error.with_traceback(None)
        try:
            with self.engine.begin() as connection:
                return operation(connection)
        except OperationalError as error:
            if _is_lock_timeout(error):
                self._lock_error, self._lock_error_time = error, time.monotonic()
            raise

    def _log_slow_transaction(self) -> None:
        if time.monotonic() > self._warning_time + LOCK_TIMEOUT_SECONDS:
            self._warning_time = time.monotonic()
            logger.warning("Waiting for the database at %s, which may be locked by another process.", self.describe())


def create_database_engine(url: URL) -> Engine:
    """Create an engine for `url`.

    Statement parameters contain transcripts and report tokens, so they are omitted from errors and thus from the log.
    """
    if url.get_backend_name() == "sqlite":
        return _create_sqlite_engine(url)
    connect_args = {"connect_timeout": POSTGRES_CONNECT_TIMEOUT_SECONDS}
    engine = create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=connect_args)
    event.listen(engine, "connect", _set_postgres_timeouts)
    return engine


def get_driver_error(error: Exception) -> BaseException:
    """Return the driver's exception that `error` wraps, whose message omits the statement, or else `error`."""
    if isinstance(error, DBAPIError) and error.orig is not None:
        return error.orig
    return error


def describe_storage_failure(error: BaseException) -> str | None:
    """Return one line for `error` if its cause is an unavailable database or a full disk, and otherwise None."""
    if isinstance(error, BaseExceptionGroup):
        return next(filter(None, map(describe_storage_failure, error.exceptions)), None)
    if isinstance(error, OperationalError) and _is_lock_timeout(error):
        return f"The database is locked: another process did not release it within {LOCK_TIMEOUT_SECONDS} s."
    if isinstance(error, (*DATABASE_OUTAGE_ERRORS, sqlite3.OperationalError)):
        return f"The database is unavailable: {' '.join(str(get_driver_error(error)).split())}"
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full: {error}"
    return describe_storage_failure(error.__cause__) if error.__cause__ else None


def _is_lock_timeout(error: OperationalError) -> bool:
    """Match SQLite's SQLITE_BUSY and PostgreSQL's lock_not_available."""
    sqlite_code = getattr(error.orig, "sqlite_errorcode", None)
    return sqlite_code == sqlite3.SQLITE_BUSY or getattr(error.orig, "sqlstate", None) == "55P03"


def _build_database_url(config: Config) -> URL:
    if config.database_url is None:
        return URL.create("sqlite", database=str(config.data_dir / "referee.db"))
    try:
        url = make_url(config.database_url.get_secret_value())
        if url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return url
    except ArgumentError, ValueError:
        pass
    raise RefereeError("REFEREE_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/NAME or sqlite:///PATH.")


def _create_sqlite_engine(url: URL) -> Engine:
    path = Path(str(url.database))
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not path.exists():
        path.touch(mode=0o600)  # It will contain text from private repositories.
    connect_args = {"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": "IMMEDIATE"}
    engine = create_engine(url, hide_parameters=True, connect_args=connect_args)
    event.listen(engine, "connect", _set_sqlite_pragmas)
    return engine


def _set_sqlite_pragmas(connection: sqlite3.Connection, _connection_record: object) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=NORMAL")
    connection.execute("PRAGMA foreign_keys=ON")  # DBOS deletes a job's rows by cascade.


def _set_postgres_timeouts(connection: Any, _connection_record: object) -> None:
    """Make PostgreSQL release the locks of a stalled or disconnected worker, so that another can recover its jobs."""
    connection.execute("SET idle_in_transaction_session_timeout = '10s'")
    connection.execute(f"SET lock_timeout = '{LOCK_TIMEOUT_SECONDS}s'")
    connection.commit()
