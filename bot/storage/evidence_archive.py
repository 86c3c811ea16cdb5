"""Copies one repository's evidence between databases, as compressed JSON. Other stored data is not included."""

import json
import lzma

from sqlalchemy import Connection, select

from bot.storage import tables
from bot.storage.database import Database
from bot.storage.statements import insert_missing_rows

_EVIDENCE_TABLES = (tables.replays, tables.pairs, tables.pair_extensions, tables.flagged_tasks, tables.cache_entries)


async def export_evidence(database: Database, repository_id: str) -> bytes | None:
    """Return the archive, or None if `repository_id` has no evidence."""

    def build_archive(connection: Connection) -> bytes | None:
        rows_by_table = {}
        for table in _EVIDENCE_TABLES:
            query = select(table).filter_by(repository=repository_id).order_by(*table.primary_key)
            rows_by_table[table.name] = [dict(row) for row in connection.execute(query).mappings()]
        return lzma.compress(json.dumps(rows_by_table).encode(), preset=1) if any(rows_by_table.values()) else None

    return await database.run_transaction(build_archive)


async def import_evidence(database: Database, archive: bytes) -> None:
    """Insert the rows of `archive`, which the caller has verified. A row that is already stored is kept."""

    def insert_rows(connection: Connection) -> None:
        rows_by_table = json.loads(lzma.decompress(archive))
        for table in _EVIDENCE_TABLES:
            insert_missing_rows(connection, table, rows_by_table.get(table.name, ()))

    await database.run_transaction(insert_rows)
