"""Statement patterns that work on both SQLite and PostgreSQL."""

import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched
from typing import Any

from sqlalchemy import Column, Connection, Row, Select, Table
from sqlalchemy.dialects import postgresql, sqlite

_MAX_VALUES_PER_QUERY = 5000  # Both databases limit the parameter count of a statement.


def insert_missing_rows(connection: Connection, table: Table, rows: Iterable[Mapping[str, Any]]) -> None:
    """Insert those of `rows` whose key is not in `table`. The `created` column defaults to the current time."""
    timestamped_rows = [{"created": time.time(), **row} for row in rows]
    if timestamped_rows:
        connection.execute(_build_insert(connection, table).on_conflict_do_nothing(), timestamped_rows)


def upsert_row(connection: Connection, table: Table, row: Mapping[str, Any]) -> None:
    """Insert `row`, or update the row that has its key. The `created` column defaults to the current time."""
    values = {"created": time.time(), **row}
    statement = _build_insert(connection, table).values(values)
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=values))


def upsert_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert or replace each of `rows`. A key that is not a column of `table` is ignored."""
    if not rows:
        return
    statement = _build_insert(connection, table)
    new_values = {column.name: column for column in statement.excluded}
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=new_values), rows)


def select_in_batches(
    connection: Connection, query: Select[*tuple[Any, ...]], column: Column[str], values: Iterable[str]
) -> list[Row[*tuple[Any, ...]]]:
    """Return the rows of `query` whose `column` is one of `values`, however many those are."""
    rows: list[Row[*tuple[Any, ...]]] = []
    for batch in batched(values, _MAX_VALUES_PER_QUERY, strict=False):
        rows.extend(connection.execute(query.where(column.in_(batch))))
    return rows


def _build_insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
