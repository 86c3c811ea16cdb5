"""Named values that all workers share. These methods block, and do not queue behind the jobs' transactions."""

from sqlalchemy import select

from bot.storage.database import Database
from bot.storage.statements import insert_missing_rows, upsert_row
from bot.storage.tables import shared_values


class SharedValueStore:
    def __init__(self, database: Database) -> None:
        self._engine = database.engine

    def load_value(self, name: str) -> str | None:
        with self._engine.connect() as connection:
            value: str | None = connection.scalar(select(shared_values.c.value).filter_by(name=name))
        return value

    def save_value(self, name: str, value: str) -> None:
        with self._engine.begin() as connection:
            upsert_row(connection, shared_values, {"name": name, "value": value})

    def initialize_value(self, name: str, value: str) -> str:
        """Store `value` unless `name` already has a value, and return the stored one."""
        with self._engine.begin() as connection:
            insert_missing_rows(connection, shared_values, [{"name": name, "value": value}])
        return self.load_value(name) or value

    def delete_value(self, name: str) -> None:
        with self._engine.begin() as connection:
            connection.execute(shared_values.delete().filter_by(name=name))
