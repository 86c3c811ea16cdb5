"""Creation and update of check runs. Writing the same content twice has the same effect as writing it once."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from functools import partial
from itertools import batched
from typing import Any

from bot.domain.check_runs import Annotation, CheckContent, CheckOutput
from bot.github.client import parse_response
from bot.github.errors import RequestRejectedError, UnavailableError
from bot.github.repository import RepositoryClient
from bot.retry import retry_with_backoff

logger = logging.getLogger(__name__)
MAX_ANNOTATIONS_PER_REQUEST = 50
MAX_ANNOTATION_ATTEMPTS = 5

_FALLBACK_OUTPUT = CheckOutput(
    "See the full report", "GitHub rejected this report's text. The details link has the full report.", ""
)


@dataclass(frozen=True)
class CheckRun:
    head_sha: str
    name: str
    external_id: str
    id: int | None = None  # None until the run is known to exist on GitHub.
    may_have_annotations: bool = False


@dataclass(frozen=True)
class CheckRunResponse:
    id: int
    external_id: str | None = None
    conclusion: str | None = None
    completed_at: datetime | None = None


@dataclass(frozen=True)
class _CheckRunListResponse:
    check_runs: list[CheckRunResponse]


@dataclass(frozen=True)
class _AnnotationKey:
    """The fields that identify an annotation in GitHub's response."""

    path: str
    start_line: int
    title: str | None
    message: str | None


def build_check_name(base_ref: str, default_branch: str) -> str:
    """Return the name of the check for pull requests into `base_ref`.

    A check run belongs to a commit, so a pass against one base branch must not satisfy the rule of another.
    """
    return "Skill Referee" if base_ref == default_branch else f"Skill Referee ({base_ref})"


async def list_check_runs(client: RepositoryClient, head_sha: str, check_name: str) -> list[CheckRunResponse]:
    runs = []
    async for page in client.iter_pages_if_found(
        f"/commits/{head_sha}/check-runs", check_name=check_name, filter="all"
    ):
        runs += parse_response(_CheckRunListResponse, page).check_runs
    return runs


async def find_check_run(client: RepositoryClient, run: CheckRun) -> CheckRun:
    """Return `run` with its ID if it exists on GitHub, as after a create request whose response was lost."""
    for existing_run in await list_check_runs(client, run.head_sha, run.name):
        if existing_run.external_id == run.external_id:
            return replace(run, id=existing_run.id)
    return run


async def write_check_run(client: RepositoryClient, run: CheckRun, content: CheckContent) -> CheckRun:
    """Create or update `run`. The first request has the conclusion, which no later error can withhold.

    If GitHub rejects `content`, the conclusion is published without the report.
    """
    try:
        annotations = await _find_unpublished_annotations(client, run, content.annotations)
        has_remaining_annotations = len(annotations) > MAX_ANNOTATIONS_PER_REQUEST
    except RequestRejectedError, UnavailableError:
        annotations, has_remaining_annotations = [], True
    try:
        run = await _send_content(client, run, content, annotations[:MAX_ANNOTATIONS_PER_REQUEST])
    except RequestRejectedError as error:
        if error.status != 422:
            raise
        logger.error("Publishing only the conclusion: %s", error)
        if not run.id:
            run = await find_check_run(client, run)
        return await _send_content(client, run, replace(content, output=_FALLBACK_OUTPUT), ())
    if has_remaining_annotations:
        append_annotations = partial(_append_annotations, client, replace(run, may_have_annotations=True), content)
        try:
            await retry_with_backoff(append_annotations, (UnavailableError,), MAX_ANNOTATION_ATTEMPTS)
        except (RequestRejectedError, UnavailableError) as error:
            logger.warning("Could not publish all annotations: %s", error)
    return run


async def _send_content(
    client: RepositoryClient, run: CheckRun, content: CheckContent, annotations: Sequence[Annotation]
) -> CheckRun:
    body = _build_request_body(content, annotations) | {"external_id": run.external_id}
    if run.id is not None:
        await client.send_request_until_found("PATCH", f"/check-runs/{run.id}", json=body)
        return run
    response = await client.send_request(
        "POST", "/check-runs", json=body | {"name": run.name, "head_sha": run.head_sha}
    )
    return replace(run, id=parse_response(CheckRunResponse, response).id)


async def _append_annotations(client: RepositoryClient, run: CheckRun, content: CheckContent) -> None:
    annotations = await _find_unpublished_annotations(client, run, content.annotations)
    for batch in batched(annotations, MAX_ANNOTATIONS_PER_REQUEST, strict=False):
        await _send_content(client, run, content, batch)


async def _find_unpublished_annotations(
    client: RepositoryClient, run: CheckRun, annotations: tuple[Annotation, ...]
) -> list[Annotation]:
    """Return the `annotations` that `run` does not have yet. GitHub appends the annotations of every update."""
    published_keys: set[_AnnotationKey] = set()
    if annotations and run.id is not None and run.may_have_annotations:
        async for page in client.iter_pages(f"/check-runs/{run.id}/annotations"):
            published_keys.update(parse_response(list[_AnnotationKey], page))
    return [annotation for annotation in annotations if _get_annotation_key(annotation) not in published_keys]


def _get_annotation_key(annotation: Annotation) -> _AnnotationKey:
    return _AnnotationKey(annotation.path, annotation.start_line, annotation.title, annotation.message)


def _build_request_body(content: CheckContent, annotations: Sequence[Annotation]) -> dict[str, Any]:
    output: dict[str, Any] = asdict(content.output)
    if annotations:
        output["annotations"] = [_serialize_annotation(annotation) for annotation in annotations]
    body: dict[str, Any] = {"status": "in_progress", "output": output}
    if content.conclusion:
        actions = [asdict(button) for button in content.buttons]
        body |= {"status": "completed", "conclusion": content.conclusion, "actions": actions}
    if content.details_url:
        body["details_url"] = content.details_url
    return body


def _serialize_annotation(annotation: Annotation) -> dict[str, Any]:
    fields = asdict(annotation)
    fields["annotation_level"] = fields.pop("level")
    return fields
