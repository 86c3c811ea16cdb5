"""Queries on the cache of drafted tasks, simulated responses, live reads, grades and certificates."""

import json

from sqlalchemy import Connection, bindparam, select

from bot.storage.statements import insert_missing_rows
from bot.storage.tables import cache_entries

# Built once: every replay runs it, and SQLAlchemy takes longer to build a statement than SQLite takes to run it.
_SELECT_VALUE = select(cache_entries.c.value).filter_by(repository=bindparam("repository"), key=bindparam("key"))


def select_cached_value(connection: Connection, repository_id: str, key: str) -> str | None:
    encoded_value = connection.scalar(_SELECT_VALUE, {"repository": repository_id, "key": key})
    return None if encoded_value is None else str(json.loads(encoded_value))


def insert_cached_value(connection: Connection, repository_id: str, key: str, value: str) -> str:
    """Store `value` unless `key` already has a value, and return the stored one."""
    encoded_value = json.dumps(value)  # PostgreSQL's text type cannot contain NUL.
    insert_missing_rows(connection, cache_entries, [{"repository": repository_id, "key": key, "value": encoded_value}])
    stored_value = select_cached_value(connection, repository_id, key)
    return value if stored_value is None else stored_value
