"""A review from top to bottom, for every entry point: static checks, then replays; after the verdict, ablation.

Everything that a review pays for is stored, so running it again resumes it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from bot.config import Config
from bot.domain.digest import compute_digest
from bot.domain.errors import ProviderError, RefereeError, UnreadableError
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Plan, ProgressCallback
from bot.domain.report import Report
from bot.domain.rows import Finding
from bot.domain.settings import ReviewTrigger, Settings
from bot.domain.tasks import CoverageGap
from bot.domain.usage import Budget, Usage
from bot.gate.ablation import has_moved
from bot.gate.sequential_test import plan_first_round
from bot.git.command import GitError
from bot.git.revisions import Revisions
from bot.lint.findings import StaticResult
from bot.planning.changeset import Changeset, read_changeset
from bot.planning.line_mapping import translate_report
from bot.planning.planner import build_plan
from bot.report.builder import build_report
from bot.review.budget import BudgetTracker, create_daily_account, create_review_account
from bot.review.request import ReviewRequest
from bot.review.static_review import build_static_report, run_static_checks
from bot.storage.database import Database
from bot.storage.evidence import EvidenceStore
lazy from bot.review.hunk_ablation import add_ablation
lazy from bot.review.replay_review import ReplayReview
lazy from bot.review.sampler import ReplayResources, Sampler

_ZERO_BUDGET = Budget(0, 0, 0)


@dataclass(frozen=True)
class Review:
    report: Report
    _ablate: Callable[[ProgressCallback], Awaitable[Report]] | None = None  # None if no pair moved

    @property
    def should_ablate(self) -> bool:
        """Whether ablation runs without being requested."""
        has_regression = any(pair.outcome is Outcome.REGRESSION and has_moved(pair) for pair in self.report.pairs)
        return has_regression and self.report.settings.ablation

    async def run_ablation(self, report_progress: ProgressCallback) -> Report:
        return await self._ablate(report_progress) if self._ablate else self.report


@dataclass(frozen=True)
class ReviewPreview:
    """What a review would do, and what its first round would cost."""

    plan: Plan  # without drafted tasks and probes
    gaps: tuple[CoverageGap, ...] = ()
    estimate: Usage = Usage()
    exceeded_limit: str | None = None  # the budget that `estimate` exceeds
    analyzed_skills: tuple[str, ...] = ()


class ReviewService:
    """Runs reviews. A process has one instance."""

    def __init__(self, config: Config, database: Database) -> None:
        self._config = config
        self._database = database
        self._resources: ReplayResources | None = None
        self._resources_lock = asyncio.Lock()

    async def run_review(
        self, revisions: Revisions, request: ReviewRequest, report_progress: ProgressCallback
    ) -> Review:
        """Review `revisions`. Cancel the task to stop spending. The caller runs ablation, after it has published."""
        changeset, static_result, sampler, replay_review = None, StaticResult(), None, None
        try:
            changeset = await asyncio.to_thread(read_changeset, revisions)
            if self._config.is_static_only:
                has_write_access = request.author_has_write_access
                report = await asyncio.to_thread(
                    build_static_report, changeset, author_has_write_access=has_write_access
                )
            else:
                changeset, static_result = await asyncio.to_thread(_apply_static_checks, changeset, request)
                if changeset.needs_model:
                    sampler = await self.create_sampler(request, changeset.settings)
                    replay_review = await asyncio.to_thread(ReplayReview, changeset, static_result, request, sampler)
                    report = await _run_replay_review(
                        replay_review, changeset.settings, request, sampler, report_progress
                    )
                else:
                    report = build_report(await asyncio.to_thread(_plan_findings, changeset, static_result), {})
        except GitError:
            raise  # The caller may retry with a fresh token.
        except RefereeError as error:
            settings = changeset.settings if changeset else None
            report = build_error_report(
                error, revisions.head, settings, static_result, is_outage=isinstance(error, ProviderError)
            )
        parent = changeset.revisions.parent if changeset else revisions.parent
        report = replace(report, notice=self._config.notice, parent=parent, head=revisions.head)
        if sampler:
            usage = await sampler.budget_tracker.load_usage()
            report = replace(report, usage=usage, reused_replay_count=sampler.reused_replay_count)
        if changeset is None:
            return Review(report)
        translated_report = await asyncio.to_thread(translate_report, changeset.revisions, report)
        if replay_review and any(map(has_moved, report.pairs)):
            ablate = partial(self._ablate_moved_pairs, changeset, replay_review, report, request)
            return Review(translated_report, ablate)
        return Review(translated_report)

    async def preview_review(self, revisions: Revisions, request: ReviewRequest) -> ReviewPreview:
        """Plan the review of `revisions` without calling a model. Raises RefereeError."""
        changeset, static_result = _apply_static_checks(read_changeset(revisions), request)
        if self._config.is_static_only or not changeset.needs_model:
            return ReviewPreview(_plan_findings(changeset, static_result))
        sampler = await self.create_sampler(request, changeset.settings, is_preview=True)
        review = ReplayReview(changeset, static_result, request, sampler)
        readings = [reading for reading in review.readings if reading.is_within_budget]
        estimate = await sampler.estimate_unstored_replays(plan_first_round(review.plan))
        for reading in readings:
            estimate += await sampler.estimate_uncached_reading(reading.analyzer, reading.skill.coverage_gap)
        return ReviewPreview(
            review.plan,
            tuple(reading.skill.coverage_gap for reading in readings if reading.skill.coverage_gap),
            estimate,
            await sampler.budget_tracker.find_exceeded_limit(estimate),
            tuple(reading.skill.label for reading in readings if reading.analyzer and reading.analyzer.needs_model),
        )

    async def create_sampler(
        self, request: ReviewRequest, settings: Settings, *, ablation: bool = False, is_preview: bool = False
    ) -> Sampler:
        """Raises RefereeError if a model setting is missing or the policy in `settings` is invalid."""
        resources = await self._get_resources()
        if not is_preview:  # A preview calls no model, so it needs no API key.
            resources.models.check_requirements()
        budget = self._config.review_budget.limit_to(settings.budget or self._config.review_budget)
        spendable_budget = budget if request.may_spend and _is_triggered(request, settings) else _ZERO_BUDGET
        review_account = create_review_account(request.budget_id or request.attempt_id, spendable_budget)
        daily_account = create_daily_account(request.account, self._config.daily_budget, ablation=ablation)
        store = EvidenceStore(self._database, request.repository)
        budget_tracker = BudgetTracker(self._database, review_account, daily_account)
        return Sampler(resources, store, budget_tracker, settings, budget, request)

    async def preload_models(self) -> ReplayResources:
        """Import the model clients now, so that a server's first review does not wait for them."""
        resources = await self._get_resources()
        await asyncio.to_thread(resources.models.load_clients)
        return resources

    async def aclose(self) -> None:
        if self._resources:
            await self._resources.models.aclose()

    async def _get_resources(self) -> ReplayResources:
        """Create the resources on first use: a review with no replay needs no model setting and no sandbox."""
        async with self._resources_lock:
            if self._resources is None:
                self._resources = await ReplayResources.from_config(self._config)
        return self._resources

    async def _ablate_moved_pairs(
        self,
        changeset: Changeset,
        review: ReplayReview,
        report: Report,
        request: ReviewRequest,
        report_progress: ProgressCallback,
    ) -> Report:
        report_progress("Looking for the hunk at fault")
        sampler = await self.create_sampler(request, changeset.settings, ablation=True)
        report = await add_ablation(report, changeset, review.plan, review.change_tests, sampler)
        report = await asyncio.to_thread(translate_report, changeset.revisions, report)
        return replace(report, usage=await sampler.budget_tracker.load_usage())


def build_error_report(
    cause: RefereeError | str,
    commit: str = "",
    settings: Settings | None = None,
    static_result: StaticResult | None = None,
    *,
    is_outage: bool = False,
) -> Report:
    """Build the report of a review that failed with `cause`. An override of it lapses when `commit` changes."""
    finding = Finding(
        "review", compute_digest(commit), Outcome.ERROR, Reason.COULD_NOT_RUN, str(cause), is_outage=is_outage
    )
    if isinstance(cause, UnreadableError):
        finding = replace(finding, reason_code=Reason.UNREADABLE, location=cause.location)
    findings = (finding, *(static_result.findings if static_result else ()))
    return build_report(Plan(settings=settings or Settings(), findings=findings), {})


def _apply_static_checks(changeset: Changeset, request: ReviewRequest) -> tuple[Changeset, StaticResult]:
    """Run the static checks, and return `changeset` without the replays of the skills that they block."""
    result = run_static_checks(changeset, author_has_write_access=request.author_has_write_access)
    return changeset.exclude_from_replay(result.blocked_directories), result


def _plan_findings(changeset: Changeset, static_result: StaticResult) -> Plan:
    plan = build_plan(changeset, None, {})
    return replace(plan, findings=(*static_result.findings, *plan.findings), notes=(*static_result.notes, *plan.notes))


def _is_triggered(request: ReviewRequest, settings: Settings) -> bool:
    """Return whether the setting `review_on` lets the review of `request` call a model."""
    has_label = settings.review_on is ReviewTrigger.LABEL and settings.review_label in request.labels
    return settings.review_on is ReviewTrigger.PUSH or request.is_requested or has_label


async def _run_replay_review(
    review: ReplayReview,
    settings: Settings,
    request: ReviewRequest,
    sampler: Sampler,
    report_progress: ProgressCallback,
) -> Report:
    """Run `review`. If it may not spend, it succeeds only where everything that it needs is stored."""
    static_plan = replace(review.plan, policy=None, pairs=())
    report = await review.build_report(report_progress)
    if not sampler.budget_tracker.has_rejected_reservation or (request.may_spend and _is_triggered(request, settings)):
        await sampler.store.save_pair_outcomes(report, request.pull_request_id)
        return report
    message = "This review would call a model, so someone with write access has to start it."
    if request.may_spend and settings.review_on is ReviewTrigger.LABEL:
        message += f" Adding the label `{settings.review_label}` also starts it."
    hold = Finding("review", review.content_digest, Outcome.HELD, Reason.AWAITING_MAINTAINER, message)
    report = build_report(replace(static_plan, findings=(hold, *static_plan.findings)), {})
    return replace(report, approval_code=review.content_digest)
