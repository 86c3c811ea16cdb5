"""The App was uninstalled (`installation`), or removed from some repositories (`installation_repositories`)."""

from collections.abc import Iterator

from pydantic import BaseModel

from bot.storage.job_messages import Job, UninstallJob
from handlers.events.payload import GitHubObject

ACTIONS = ("deleted", "removed")


class _Payload(BaseModel):
    action: str
    installation: GitHubObject
    repositories_removed: list[GitHubObject] = []


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    if payload.action == "deleted":
        yield UninstallJob(payload.installation.id, repositories=None)
    else:
        repository_ids = tuple(repository.id for repository in payload.repositories_removed)
        yield UninstallJob(payload.installation.id, repository_ids)
