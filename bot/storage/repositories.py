"""The repositories that the App has reviewed."""

from typing import Any

from sqlalchemy import Connection, Row, func, select

from bot.domain.repository import Repository
from bot.storage.database import Database
from bot.storage.statements import upsert_row
from bot.storage.tables import repositories


def save_repository(connection: Connection, repository: Repository) -> None:
    """Insert or update `repository`. Its `created` column becomes the time of its latest activity."""
    row = {
        "repository": str(repository.id),
        "installation": repository.installation,
        "full_name": repository.full_name,
        "clone_url": repository.clone_url,
    }
    upsert_row(connection, repositories, row)


async def get_repository(database: Database, repository_id: str) -> Repository | None:
    query = select(repositories).filter_by(repository=repository_id)
    row = await database.run_transaction(lambda connection: connection.execute(query).first())
    return parse_repository_row(row) if row else None


async def find_installation_id(database: Database, full_name: str) -> int | None:
    """Return the installation of the repository `full_name`, or else of another repository with the same owner.

    A renamed repository is thus found, and an unknown name costs the same request to GitHub as a private one.
    """
    stored_name, owner_prefix = func.lower(repositories.c.full_name), f"{full_name.lower().partition('/')[0]}/"
    query = select(repositories.c.installation).where(stored_name.startswith(owner_prefix, autoescape=True))
    query = query.order_by((stored_name == full_name.lower()).desc(), repositories.c.created.desc()).limit(1)
    installation_id: int | None = await database.run_transaction(lambda connection: connection.scalar(query))
    return installation_id


async def list_installation_repositories(database: Database, installation_id: int) -> list[Repository]:
    query = select(repositories).filter_by(installation=installation_id)
    rows = await database.run_transaction(lambda connection: connection.execute(query).all())
    return [parse_repository_row(row) for row in rows]


async def list_active_repository_ids(database: Database, cutoff_time: float) -> set[str]:
    """Return the IDs of the repositories with an attempt that was created at or after `cutoff_time`."""
    query = select(repositories.c.repository).where(repositories.c.created >= cutoff_time)
    return await database.run_transaction(lambda connection: set(connection.scalars(query)))


def parse_repository_row(row: Row[*tuple[Any, ...]]) -> Repository:
    return Repository(int(row.repository), row.installation, row.full_name, row.clone_url)
