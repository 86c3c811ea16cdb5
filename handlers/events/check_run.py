"""A user clicked an action button, or GitHub's Re-run button, on one of the App's check runs."""

from collections.abc import Iterator

from pydantic import BaseModel

from bot.jobs.publish_check import parse_external_id
from bot.storage.job_messages import Command, CommandName, Job, RerunJob, RunCommandJob
from handlers.events.payload import CommitSha, RepositoryPayload

ACTIONS = ("requested_action", "rerequested")


class _CheckRun(BaseModel):
    head_sha: CommitSha
    external_id: str | None = None


class _RequestedAction(BaseModel):
    identifier: str


class _Payload(RepositoryPayload):
    check_run: _CheckRun
    requested_action: _RequestedAction | None = None


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    parsed_id = parse_external_id(payload.check_run.external_id or "")
    if parsed_id is None or payload.is_from_bot:
        return
    number, attempt_id = parsed_id
    if payload.action == "rerequested":
        yield RerunJob(payload.installed_repository, payload.check_run.head_sha, payload.sender.login, (number,))
    elif payload.requested_action and payload.requested_action.identifier in CommandName:
        command = Command(CommandName(payload.requested_action.identifier))
        yield RunCommandJob(payload.installed_repository, number, payload.sender.login, command, attempt=attempt_id)
