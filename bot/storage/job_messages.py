"""The job types. A job is stored as JSON and may be run by a later release, so a stored key or `kind` never changes."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, get_args

from bot.domain.digest import declare_digest_keys
from bot.domain.repository import Repository
from bot.storage.serialization import declare_schema, get_converter, serialize_value


class CommandName(StrEnum):
    REVIEW = "review"
    APPROVE = "approve"
    OVERRIDE = "override"
    REVOKE = "revoke"
    TRUST = "trust"
    ABLATE = "ablate"
    HELP = "help"


@dataclass(frozen=True)
class Command:
    verb: CommandName
    arguments: str = ""


@dataclass(frozen=True)
class SyncPullRequestJob:
    """Read a pull request that may have changed, and update its current attempt."""

    repository: Repository
    number: int
    sender: str  # empty if no event caused the job
    head: str | None  # the commit that `sender` submitted, if the event identifies one
    pushed: bool
    updated_at: datetime | None = None
    kind: Literal["changed"] = "changed"


@dataclass(frozen=True)
class RunCommandJob:
    """Run a command from a comment or from a check run's button."""

    repository: Repository
    number: int
    sender: str
    command: Command
    comment: int | None = None  # the comment ID
    attempt: str | None = None  # the ID of the attempt whose button was clicked
    commented_at: datetime | None = None
    kind: Literal["asked"] = "asked"


@dataclass(frozen=True)
class RerunJob:
    """Handle GitHub's built-in Re-run button, which identifies a commit."""

    repository: Repository
    head: str
    sender: str
    numbers: tuple[int, ...]  # the pull requests that the event lists; may be empty for a fork
    kind: Literal["rerun"] = "rerun"


@dataclass(frozen=True)
class SyncMergeGroupJob:
    """Create the attempt of a new merge group, or retire that of a destroyed one."""

    repository: Repository
    number: int  # 0 if the group's ref contains no pull request number
    head: str
    base_ref: str
    base_sha: str
    check_name: str
    destroyed: bool
    kind: Literal["grouped"] = "grouped"


@dataclass(frozen=True)
class UninstallJob:
    """Delete the data of repositories that the App was removed from."""

    installation: int
    repositories: tuple[int, ...] | None  # None for every repository of the installation
    kind: Literal["uninstalled"] = "uninstalled"


@dataclass(frozen=True)
class RunReviewJob:
    """Run the review or the pending ablation of an attempt."""

    repository: Repository
    attempt: str
    kind: Literal["review"] = "review"


@dataclass(frozen=True)
class PublishCheckJob:
    """Update the check `check_name` on the commit `head`, which may be stale."""

    repository: Repository
    head: str
    check_name: str
    kind: Literal["check"] = "check"


@dataclass(frozen=True)
class RetryReviewJob:
    """Repeat an attempt that an outage interrupted, if it is still current."""

    repository: Repository
    number: int
    attempt: str
    kind: Literal["retry"] = "retry"


@dataclass(frozen=True)
class PublishCommentsJob:
    """Update the summary comment of a pull request, and post its new suggestions."""

    repository: Repository
    number: int
    kind: Literal["comments"] = "comments"


type Job = (
    SyncPullRequestJob
    | RunCommandJob
    | RerunJob
    | SyncMergeGroupJob
    | UninstallJob
    | RunReviewJob
    | PublishCheckJob
    | RetryReviewJob
    | PublishCommentsJob
)

_JOB_CLASS_BY_KIND: frozendict[str, type[Job]] = frozendict({cls.kind: cls for cls in get_args(Job.__value__)})


def _declare_job_keys(cls: type, *keys: str, **field_name_by_key: str) -> None:
    """Fix the JSON keys of `cls`, and use them for digests too: the ID of a comment's job is the job's digest."""
    declare_schema(cls, *keys, **field_name_by_key)
    declare_digest_keys(*keys, **field_name_by_key)(cls)


_declare_job_keys(Repository, "id", "installation", "full_name", "clone_url")
_declare_job_keys(Command, "verb", "arguments")
_declare_job_keys(SyncPullRequestJob, "repository", "number", "sender", "head", "pushed", "updated_at", "kind")
_declare_job_keys(
    RunCommandJob, "repository", "number", "sender", "command", "comment", "attempt", "commented_at", "kind"
)
_declare_job_keys(RerunJob, "repository", "head", "sender", "numbers", "kind")
_declare_job_keys(
    SyncMergeGroupJob, "repository", "number", "head", "base_ref", "base_sha", "check_name", "destroyed", "kind"
)
_declare_job_keys(UninstallJob, "installation", "repositories", "kind")
_declare_job_keys(RunReviewJob, "repository", "attempt", "kind")
_declare_job_keys(PublishCheckJob, "repository", "head", "check_name", "kind")
_declare_job_keys(RetryReviewJob, "repository", "number", "attempt", "kind")
_declare_job_keys(PublishCommentsJob, "repository", "number", "kind")

get_converter().register_unstructure_hook(datetime, datetime.isoformat)
get_converter().register_structure_hook(datetime, lambda text, _: datetime.fromisoformat(text))


def serialize_job(job: Job) -> str:
    return serialize_value(job)


def deserialize_job(text: str) -> Job:
    stored = json.loads(text)
    return get_converter().structure(stored, _JOB_CLASS_BY_KIND[stored["kind"]])
