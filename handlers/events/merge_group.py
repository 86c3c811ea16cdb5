"""The merge queue created a commit to check, or destroyed one."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from bot.github.checks import build_check_name
from bot.storage.job_messages import Job, SyncMergeGroupJob
from handlers.events.payload import CommitSha, RepositoryPayload

ACTIONS = ("checks_requested", "destroyed")

# No payload field has the pull request's number, but `head_ref` ends in gh-readonly-queue/BASE/pr-NUMBER-SHA.
_PULL_REQUEST_NUMBER_PATTERN = re.compile(r"/pr-([0-9]{1,9})-[0-9a-f]+$")


class _MergeGroup(BaseModel):
    head_sha: CommitSha
    head_ref: str
    base_sha: CommitSha
    base_ref: str


class _Payload(RepositoryPayload):
    merge_group: _MergeGroup


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    merge_group = payload.merge_group
    base_ref = merge_group.base_ref.removeprefix("refs/heads/")
    number_match = _PULL_REQUEST_NUMBER_PATTERN.search(merge_group.head_ref)
    yield SyncMergeGroupJob(
        payload.installed_repository,
        number=int(number_match[1]) if number_match else 0,
        head=merge_group.head_sha,
        base_ref=base_ref,
        base_sha=merge_group.base_sha,
        check_name=build_check_name(base_ref, payload.repository.default_branch),
        destroyed=payload.action == "destroyed",
    )
