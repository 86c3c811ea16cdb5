"""What the Action keeps between workflow runs. It is stored in a hidden comment at the start of a check run's text."""

import lzma
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from bot.domain.outcomes import Outcome
from bot.domain.report import PairResult
from bot.domain.rows import Approval, Finding
from bot.domain.usage import Usage
from bot.storage.approvals import TrustGrant
from bot.storage.attempts import Attempt
from bot.storage.schemas import deserialize_report, deserialize_value, serialize_value
from bot.storage.serialization import declare_schema

MAX_ENCODED_LENGTH = 48_000  # of the 65,535 bytes that a check run's text can have
MAX_DECODED_BYTES = 64 * 2**20
MAX_ATTEMPT_COUNT = 50
MAX_REPORT_COUNT = 10
MAX_ROW_COUNT = 300
_STATE_PATTERN = re.compile(r"<!-- skill-referee state 1 ([A-Za-z0-9+/=]*) -->")


@dataclass(frozen=True)
class CommentVersion:
    """Identifies a comment as it was when its command ran."""

    id: int
    digest: str


@dataclass(frozen=True)
class ApprovalRecord:
    approval: Approval
    comment: CommentVersion


@dataclass(frozen=True)
class TrustRecord:
    grant: TrustGrant
    comment: CommentVersion


@dataclass(frozen=True)
class PublishedRow:
    """A block or a hold that a model's answers decided, and that other answers could therefore lift."""

    head_sha: str
    base_ref: str
    pair: PairResult | None = None
    finding: Finding | None = None
    description_digest: str = ""  # set if an edit of the description can lift the row
    is_evidence_lost: bool = False

    @property
    def row(self) -> PairResult | Finding:
        row = self.pair or self.finding
        assert row
        return row

    @property
    def is_block(self) -> bool:
        return self.row.outcome is Outcome.REGRESSION


@dataclass(frozen=True)
class PullState:
    number: int
    sequence_number: int = 0  # incremented by each workflow run
    last_comment_id: int = 0  # the commands of the comments up to this one have run
    attempts: tuple[Attempt, ...] = ()  # oldest first
    approvals: tuple[ApprovalRecord, ...] = ()
    trust: TrustRecord | None = None
    pusher_logins: tuple[str, ...] = ()
    rows: tuple[PublishedRow, ...] = ()  # oldest first
    usage_by_account: dict[str, Usage] = field(default_factory=dict)
    evidence_digest: str = ""  # the SHA-256 of the newest evidence archive


@dataclass(frozen=True)
class CheckState:
    """The state of each pull request that shares a commit. It is valid only in a check run of that commit."""

    repository_id: int
    head_sha: str
    pulls: tuple[PullState, ...]


declare_schema(CommentVersion, "id", "digest")
declare_schema(ApprovalRecord, "approval", "comment")
declare_schema(TrustGrant, "login", "budget_id")
declare_schema(TrustRecord, "grant", "comment")
declare_schema(PublishedRow, "head_sha", "base_ref", "pair", "finding", "description_digest", "is_evidence_lost")
declare_schema(
    Attempt,
    *"repository_id id pull_number head_sha base_ref check_name merge_group_sha base_sha sponsor_login".split(),
    *"is_rerun is_draft report_token retired_by_job_id start_count stage content_digest serialized_report".split(),
    *"ablation_job_id created_at metadata source_attempt_id budget_id retry_count".split(),
)
declare_schema(
    PullState,
    *"number sequence_number last_comment_id attempts approvals trust pusher_logins rows".split(),
    *"usage_by_account evidence_digest".split(),
)
declare_schema(CheckState, "repository_id", "head_sha", "pulls")


def encode_state(state: CheckState) -> str:
    """Return the HTML comment for the largest part of `state` that fits MAX_ENCODED_LENGTH. It may be empty."""
    for pulls in zip(*map(_iter_reduced_states, state.pulls), strict=True):
        encoded_state = b64encode(lzma.compress(serialize_value(replace(state, pulls=pulls)).encode())).decode()
        if len(encoded_state) <= MAX_ENCODED_LENGTH:
            return f"<!-- skill-referee state 1 {encoded_state} -->"
    return "<!-- skill-referee state 1  -->"


def decode_state(text: str) -> CheckState | None:
    """Return the state at the start of `text`, or None if it is missing or unreadable. The rest is untrusted."""
    match = _STATE_PATTERN.match(text)
    if not match:
        return None
    try:
        serialized_state = lzma.LZMADecompressor().decompress(b64decode(match[1]), MAX_DECODED_BYTES)
        return deserialize_value(serialized_state.decode(), CheckState)
    except lzma.LZMAError, ValueError, KeyError, TypeError:
        return None


def remove_transcripts(pair: PairResult) -> PairResult:
    return replace(pair, example=replace(pair.example, parent=None, head=None)) if pair.example else pair


def _iter_reduced_states(state: PullState) -> Iterator[PullState]:
    """Yield ever smaller versions of `state`. No reduction can approve a row or lift a block."""
    state = replace(state, attempts=state.attempts[-MAX_ATTEMPT_COUNT:], rows=state.rows[-MAX_ROW_COUNT:])
    yield _limit_reports(state, MAX_REPORT_COUNT)
    state = _limit_reports(state, 1)
    yield state
    yield replace(state, attempts=tuple(map(_remove_report_transcripts, state.attempts)))
    yield replace(state, attempts=())
    yield replace(state, attempts=(), rows=tuple(row for row in state.rows if row.is_block))


def _limit_reports(state: PullState, report_count: int) -> PullState:
    """Keep the report of the pull request's current attempt, and those of the newest `report_count` attempts."""
    attempts = list(state.attempts)
    for index, attempt in enumerate(state.attempts[:-report_count]):
        if attempt.retired_by_job_id or attempt.merge_group_sha:
            attempts[index] = replace(
                attempt, serialized_report=None, metadata=replace(attempt.metadata, description="")
            )
    return replace(state, attempts=tuple(attempts))


def _remove_report_transcripts(attempt: Attempt) -> Attempt:
    if attempt.serialized_report is None:
        return attempt
    report = deserialize_report(attempt.serialized_report)
    report = replace(report, pairs=tuple(map(remove_transcripts, report.pairs)))
    return replace(attempt, serialized_report=serialize_value(report))
