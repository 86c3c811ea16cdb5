"""The comments that the App has published on a pull request, so that unchanged ones cost no request."""

from sqlalchemy import select

from bot.storage.database import Database
from bot.storage.statements import upsert_row
from bot.storage.tables import comments


class CommentStore:
    def __init__(self, database: Database, repository_id: str, pull_number: int) -> None:
        self._database = database
        self._key_columns = {"repository": repository_id, "number": pull_number}

    async def get_digest(self, key: str) -> str | None:
        """Return the digest of the comment `key`: None if there is no such comment, and "" if it is unconfirmed."""
        query = select(comments.c.content).filter_by(**self._key_columns, key=key)
        digest: str | None = await self._database.run_transaction(lambda connection: connection.scalar(query))
        return digest

    async def save_digest(self, key: str, content_digest: str) -> None:
        row = {**self._key_columns, "key": key, "content": content_digest}
        await self._database.run_transaction(lambda connection: upsert_row(connection, comments, row))
