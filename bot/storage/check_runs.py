"""The newest check run of each name on each commit, as it was last published."""

from dataclasses import dataclass

from sqlalchemy import select

from bot.domain.check_runs import Annotation, Button, CheckContent, CheckOutput
from bot.domain.digest import declare_digest_keys
from bot.domain.repository import Repository
from bot.storage.database import Database
from bot.storage.repositories import parse_repository_row
from bot.storage.statements import upsert_row
from bot.storage.tables import check_runs, repositories

# `StoredCheckRun.content_digest` is the digest of a CheckContent.
declare_digest_keys("output", "conclusion", "details_url", "buttons", "annotations")(CheckContent)
declare_digest_keys("title", "summary", "text")(CheckOutput)
declare_digest_keys("identifier", "label", "description")(Button)
declare_digest_keys("path", "start_line", "end_line", "level", "title", "message")(Annotation)


@dataclass(frozen=True)
class CheckKey:
    repository: Repository
    head_sha: str
    check_name: str


@dataclass(frozen=True)
class StoredCheckRun:
    external_id: str
    github_id: int | None  # None until GitHub confirms that it created the run
    conclusion: str | None = None  # the last one sent, even if the request failed
    content_digest: str | None = None  # None while a write is unconfirmed


async def load_check_run(database: Database, key: CheckKey) -> StoredCheckRun | None:
    query = select(check_runs).filter_by(**_build_key_columns(key))
    row = await database.run_transaction(lambda connection: connection.execute(query).first())
    if row is None:
        return None
    return StoredCheckRun(row.external_id, row.github_id, row.conclusion, row.content)


async def save_check_run(database: Database, key: CheckKey, run: StoredCheckRun) -> None:
    row = {
        **_build_key_columns(key),
        "external_id": run.external_id,
        "github_id": run.github_id,
        "conclusion": run.conclusion,
        "content": run.content_digest,
    }
    await database.run_transaction(lambda connection: upsert_row(connection, check_runs, row))


async def list_incomplete_checks(database: Database) -> list[CheckKey]:
    """Return the checks that have no conclusion, or whose last write is unconfirmed."""
    query = (
        select(repositories, check_runs.c.head, check_runs.c.check_name)
        .join(check_runs, check_runs.c.repository == repositories.c.repository)
        .where(check_runs.c.content.is_(None) | check_runs.c.conclusion.is_(None))
    )
    rows = await database.run_transaction(lambda connection: connection.execute(query).all())
    return [CheckKey(parse_repository_row(row), row.head, row.check_name) for row in rows]


def _build_key_columns(key: CheckKey) -> dict[str, str]:
    return {"repository": str(key.repository.id), "head": key.head_sha, "check_name": key.check_name}
