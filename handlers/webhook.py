"""POST /webhook: verify the signature, enqueue the jobs and respond. A worker runs the jobs asynchronously."""

import hashlib
import hmac
import logging
from dataclasses import replace
from tempfile import SpooledTemporaryFile
from urllib.parse import parse_qs

from prometheus_client import Counter, Histogram
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

from bot.domain.digest import compute_digest
from bot.storage.database import DATABASE_ERRORS
from bot.storage.job_messages import Job, RunCommandJob
from handlers.events import check_run, check_suite, installation, issue_comment, merge_group, pull_request
lazy from bot.jobs.queue import BacklogFullError, JobQueue
lazy from bot.jobs.worker import WorkerContext

logger = logging.getLogger(__name__)

MAX_BODY_BYTES = 25 * 2**20  # GitHub's limit for a payload.
MAX_UNVERIFIED_BYTES_IN_MEMORY = 2**18  # A larger body is spooled to disk until its signature is verified.
EVENT_MODULES = frozendict(
    check_run=check_run,
    check_suite=check_suite,
    installation=installation,
    installation_repositories=installation,
    issue_comment=issue_comment,
    merge_group=merge_group,
    pull_request=pull_request,
)
WEBHOOK_COUNTER = Counter("referee_webhooks", "Webhook requests handled", ["event", "status"])
WEBHOOK_DURATION = Histogram(
    "referee_webhook_seconds", "Webhook response time", buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 1, 10)
)


class _Envelope(BaseModel):
    action: object = None
    installation: object = None


async def handle_webhook(request: Request) -> Response:
    event_name = request.headers.get("x-github-event", "")
    with WEBHOOK_DURATION.time():
        try:
            response = await _process_delivery(request, event_name)
        except HTTPException as error:
            response = PlainTextResponse(f"{error.detail}\n", error.status_code)
    event_label = event_name if event_name in EVENT_MODULES else "other"
    WEBHOOK_COUNTER.labels(event_label, str(response.status_code)).inc()
    return response


def is_handled_event(event_name: str, action: object) -> bool:
    return event_name in EVENT_MODULES and action in EVENT_MODULES[event_name].ACTIONS


def parse_webhook_jobs(event_name: str, body: bytes) -> list[Job]:
    """Return the jobs for the payload in `body`. Raises ValidationError if it is malformed.

    The result is empty if `event_name` or the action is not handled, or if the payload has no installation.
    """
    envelope = _Envelope.model_validate_json(body)
    if not is_handled_event(event_name, envelope.action) or not envelope.installation:
        return []
    return list(EVENT_MODULES[event_name].parse_jobs(body))


def compute_idempotency_key(job: Job, job_index: int, delivery_id: str, body: bytes) -> str:
    """Return the key that deduplicates `job`, which is at `job_index` among the jobs parsed from `body`.

    `delivery_id` comes from an unsigned header, so a comment's command is keyed without it and runs only once.
    """
    if isinstance(job, RunCommandJob) and job.comment:
        return compute_digest(replace(job, commented_at=None), job_index)  # The key of release 2a9e3ac.
    return compute_digest((delivery_id, body), job_index)


async def _process_delivery(request: Request, event_name: str) -> Response:
    context: WorkerContext = request.app.state.job_context
    credentials = context.credential_store.credentials
    if credentials is None:
        raise HTTPException(503, "The App is not set up yet.")
    body = await _read_verified_body(request, credentials.webhook_secret)
    if request.headers.get("content-type", "").startswith("application/x-www-form-urlencoded"):
        form = parse_qs(body.decode(errors="replace"))
        body = form.get("payload", [""])[0].encode()
    delivery_id = request.headers.get("x-github-delivery", "")
    job_count = await run_in_threadpool(_enqueue_jobs, context.queue, event_name, delivery_id, body)
    if job_count:
        return PlainTextResponse("Stored.\n", 202)
    return PlainTextResponse("Nothing to do.\n")


async def _read_verified_body(request: Request, webhook_secret: str) -> bytes:
    """Return the body of `request`. Raises HTTPException unless it is complete and signed with `webhook_secret`."""
    _validate_body_size(int(request.headers.get("content-length", 0)))
    body_hmac = hmac.new(webhook_secret.encode(), digestmod=hashlib.sha256)
    with SpooledTemporaryFile(MAX_UNVERIFIED_BYTES_IN_MEMORY) as spool:
        try:
            async for chunk in request.stream():
                _validate_body_size(spool.tell() + len(chunk))
                body_hmac.update(chunk)
                spool.write(chunk)
        except ClientDisconnect:
            raise HTTPException(400, "The body is truncated.") from None
        received_signature = request.headers.get("x-hub-signature-256", "")
        expected_signature = f"sha256={body_hmac.hexdigest()}"
        if not hmac.compare_digest(received_signature.encode(), expected_signature.encode()):
            raise HTTPException(401, "X-Hub-Signature-256 does not match the body and the webhook secret.")
        spool.seek(0)
        return spool.read()


def _validate_body_size(byte_count: int) -> None:
    if byte_count > MAX_BODY_BYTES:
        raise HTTPException(413, "The body is over 25 MB.")


def _enqueue_jobs(queue: JobQueue, event_name: str, delivery_id: str, body: bytes) -> int:
    """Add the jobs parsed from `body` to `queue`, and return their count."""
    try:
        jobs = parse_webhook_jobs(event_name, body)
    except ValidationError as error:
        first_error = error.errors()[0]
        field_path = ".".join(map(str, first_error["loc"])) or "The body"
        raise HTTPException(400, f"{field_path}: {first_error['msg']}") from None
    try:
        if jobs:
            queue.check_backlog(jobs[0])
        for job_index, job in enumerate(jobs):
            queue.enqueue_from_webhook(job, compute_idempotency_key(job, job_index, delivery_id, body))
    except BacklogFullError as error:
        raise HTTPException(429, f"{error} The App will request a redelivery of this event.") from None
    except DATABASE_ERRORS:
        logger.exception("Could not store a webhook")
        raise HTTPException(503, "The database is unavailable.") from None
    return len(jobs)
