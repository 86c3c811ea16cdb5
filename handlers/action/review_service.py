"""The review of a workflow run: it first restores the earlier evidence, and never replaces a published result."""

import hashlib
import logging
from dataclasses import replace
from pathlib import Path
from typing import override

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.domain.outcomes import Verdict
from bot.domain.plan import ProgressCallback
from bot.domain.report import Report
from bot.git.revisions import Revisions
from bot.github.artifacts import download_verified_file
from bot.github.repository import RepositoryClient
from bot.jobs.approved_report import load_report
from bot.report.approvals import find_covering_approval
from bot.review.request import ReviewRequest
from bot.review.service import Review, ReviewService
from bot.storage.attempts import Attempt
from bot.storage.database import Database
from bot.storage.evidence import EvidenceStore
from bot.storage.evidence_archive import export_evidence, import_evidence
from handlers.action.published_rows import (
    add_retained_rows_note,
    is_about_commits,
    record_published_rows,
    retain_published_rows,
)
from handlers.action.state_tracker import StateTracker

logger = logging.getLogger(__name__)
EVIDENCE_FILE_NAME = "evidence.json.xz"


def build_evidence_artifact_name(evidence_digest: str) -> str:
    return f"skill-referee-evidence-{evidence_digest}"


class _RetainedReview(Review):
    """A review whose rows this process did not measure, and so cannot ablate."""

    @property
    @override
    def should_ablate(self) -> bool:
        return False


class ActionReviewService(ReviewService):
    def __init__(
        self, config: Config, database: Database, client: RepositoryClient, tracker: StateTracker, pull_head_sha: str
    ) -> None:
        super().__init__(config, database)
        self._client = client
        self._tracker = tracker
        self._pull_head_sha = pull_head_sha
        self._repository_id = str(client.repository.id)
        self._has_started_review = False

    @override
    async def run_review(
        self, revisions: Revisions, request: ReviewRequest, report_progress: ProgressCallback
    ) -> Review:
        if not self._has_started_review:
            await self._restore_evidence()
            self._has_started_review = True
        tracker = self._tracker
        attempt = await tracker.attempt_store.get_attempt(request.attempt_id)
        assert attempt
        if attempt.serialized_report:  # It is repeated only for ablation, which changes no row.
            return await super().run_review(revisions, request, report_progress)
        commit_shas = {attempt.head_sha, self._pull_head_sha} if attempt.merge_group_sha else {attempt.head_sha}
        if blocked_report := await self._load_unrepeatable_block(attempt, commit_shas):
            return _RetainedReview(add_retained_rows_note(blocked_report))
        review = await super().run_review(revisions, request, report_progress)
        report = retain_published_rows(review.report, tracker.state.rows, attempt, commit_shas)
        tracker.state = replace(tracker.state, rows=record_published_rows(tracker.state.rows, report, attempt))
        return review if report is review.report else _RetainedReview(report)

    async def save_evidence(self, output_directory: Path) -> str | None:
        """Write the evidence archive if a review ran, and return the name of the artifact that must contain it."""
        archive = await export_evidence(self._database, self._repository_id) if self._has_started_review else None
        if archive is None:
            return None
        (output_directory / EVIDENCE_FILE_NAME).write_bytes(archive)
        evidence_digest = hashlib.sha256(archive).hexdigest()
        self._tracker.state = replace(self._tracker.state, evidence_digest=evidence_digest)
        return build_evidence_artifact_name(evidence_digest)

    async def _restore_evidence(self) -> None:
        """Import the newest archive, and mark the published rows whose replays are then still missing."""
        if evidence_digest := self._tracker.state.evidence_digest:
            await self._import_archive(evidence_digest)
        state = self._tracker.state
        store = EvidenceStore(self._database, self._repository_id)
        replay_keys = await store.list_graded_replay_keys({record.row.key for record in state.rows})
        stored_keys = {key.pair_key for key in replay_keys}
        rows = (each if each.row.key in stored_keys else replace(each, is_evidence_lost=True) for each in state.rows)
        self._tracker.state = replace(state, rows=tuple(rows))

    async def _import_archive(self, evidence_digest: str) -> None:
        artifact_name = build_evidence_artifact_name(evidence_digest)
        try:
            archive = await download_verified_file(self._client, artifact_name, EVIDENCE_FILE_NAME, evidence_digest)
        except RefereeError as error:
            logger.warning("Earlier replays are not reused, which needs the permission `actions: read`: %s", error)
            return
        if archive is None:
            logger.warning("Earlier replays are not reused: the artifact %s is missing or altered.", artifact_name)
        else:
            await import_evidence(self._database, archive)

    async def _load_unrepeatable_block(self, attempt: Attempt, commit_shas: set[str]) -> Report | None:
        """Return the published report if it has an open block whose replays are lost. A review could only repeat it."""
        state = self._tracker.state
        approvals = [record.approval for record in state.approvals]
        open_keys = set()
        for record in state.rows:
            is_lost_block = record.is_block and record.is_evidence_lost
            is_open = find_covering_approval(record.row, approvals) is None
            if is_lost_block and is_open and is_about_commits(record, attempt, commit_shas):
                open_keys.add(record.row.key)
        if not open_keys:
            return None
        for earlier in reversed(await self._tracker.attempt_store.list_decided_attempts(attempt.pull_number)):
            report = await load_report(earlier) if earlier.head_sha in commit_shas else None
            if report and report.verdict is Verdict.BLOCK and open_keys <= {row.key for row in report.rows}:
                return replace(report, approval_code=earlier.content_digest or "")
        return None
