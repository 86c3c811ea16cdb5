"""The model calls of a review (replays, analysis, drafting and certification), with caching and budget enforcement."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from bot.analysis.change_analysis import ChangeAnalyzer
from bot.analysis.intent import MAX_DESCRIPTION_LENGTH, Intent, classify_intent
from bot.analysis.skill_edit import Analysis, Change
from bot.config import Config
from bot.domain.cache import AsyncCache
from bot.domain.certificates import REPLICATE_COUNT, Certificate
from bot.domain.digest import compute_digest
from bot.domain.errors import LiveReadError, ProviderError
from bot.domain.plan import Pair
from bot.domain.replays import Grades, OutOfBudget, Replay, ReplayError, ReplayResult, Side
from bot.domain.roles import Role
from bot.domain.settings import Settings
from bot.domain.skills import SkillSet
from bot.domain.tasks import Assertion, AssertionType, CoverageGap, Task
from bot.domain.usage import Budget, Usage
from bot.grading.certification import build_regrade_policy, certify_grader
from bot.grading.grader import Grader
from bot.llm.registry import ModelRegistry
from bot.replay.runner import ReplayRunner, build_policy
from bot.review.budget import BudgetExceededError, BudgetTracker
from bot.review.cost_estimate import estimate_call_usage, estimate_regrading_usage, estimate_replay_usage
from bot.review.request import ReviewRequest
from bot.review.task_drafting import compute_draft_cache_key, draft_tasks
from bot.sandbox import Sandbox, select_sandbox
from bot.storage.evidence import EvidenceStore
from bot.storage.replays import ReplayKey, StoredReplay
from bot.storage.schemas import deserialize_value, serialize_value


class ReplayResources:
    """The models, the sandbox and the concurrency limit that all reviews of one process share."""

    def __init__(self, config: Config, sandbox: Sandbox) -> None:
        self.config = config
        self.models = ModelRegistry(config)
        self.sandbox = sandbox
        self._process_semaphore = asyncio.Semaphore(config.concurrency)
        self._account_semaphores: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(config.concurrency)
        )

    @classmethod
    async def from_config(cls, config: Config) -> ReplayResources:
        return cls(config, await select_sandbox(config))

    @asynccontextmanager
    async def acquire_slot(self, account_id: str) -> AsyncIterator[None]:
        """Acquire one of the process's slots.

        At most `config.concurrency` tasks of `account_id` compete for them, so a busy account cannot starve another.
        """
        async with self._account_semaphores[account_id], self._process_semaphore:
            yield


class _IncompleteCertificateError(Exception):
    """Raised through the cache, so that an incomplete certificate reaches the caller without being stored."""

    def __init__(self, certificate: Certificate) -> None:
        self.certificate = certificate


class Sampler:
    """Makes the model calls of one review. In a rerun, it retries the unknown grades of stored replays."""

    def __init__(
        self,
        resources: ReplayResources,
        store: EvidenceStore,
        budget_tracker: BudgetTracker,
        settings: Settings,
        review_budget: Budget,
        request: ReviewRequest,
    ) -> None:
        self.store = store
        self.budget_tracker = budget_tracker
        self.policy = policy = build_policy(resources.config, settings, resources.sandbox)
        self.review_budget = review_budget  # what the review is planned for, even if it may not spend
        self.reused_replay_count = 0
        self._resources = resources
        self._models = resources.models
        self._account_id = request.account
        self._regrade = request.is_rerun
        cache, record_usage = store.get_or_compute, budget_tracker.record_usage
        self._runner = ReplayRunner(resources.config, resources.models, resources.sandbox, policy, cache, record_usage)
        self._grader = Grader(resources.models, resources.sandbox, policy, cache, record_usage)
        self._result_by_key: dict[ReplayKey, ReplayResult] = {}

    async def sample_replay(self, pair: Pair, side: Side, index: int) -> ReplayResult:
        skills = pair.head if side is Side.HEAD else pair.parent
        return await self._sample_once(ReplayKey(pair.key, side, index), pair, skills)

    async def sample_variant_replay(self, pair: Pair, skills: SkillSet, index: int) -> ReplayResult:
        variant_key = compute_digest("ablation", pair.key, skills.digest)
        return await self._sample_once(ReplayKey(variant_key, Side.HEAD, index), pair, skills)

    async def sample_validation_replay(self, pair: Pair, side: Side) -> ReplayResult:
        """Return a replay of `side` under a key of its own, so that it never becomes evidence for `pair`."""
        skills = pair.head if side is Side.HEAD else pair.parent
        validation_key = compute_digest("validation", pair.task.digest, skills.digest, self.policy.digest)
        return await self._sample_once(ReplayKey(validation_key, side, 0), pair, skills)

    def estimate_replay_usage(self, pair: Pair) -> Usage:
        return estimate_replay_usage(self._models, pair)

    async def estimate_unstored_replays(self, requests: Iterable[tuple[Pair, Side, int]]) -> Usage:
        pair_by_replay_key = {ReplayKey(pair.key, side, index): pair for pair, side, index in requests}
        graded_keys = await self.store.list_graded_replay_keys({key.pair_key for key in pair_by_replay_key})
        pairs = [pair for key, pair in pair_by_replay_key.items() if key not in graded_keys]
        return sum(map(self.estimate_replay_usage, pairs), Usage())

    def estimate_reading_usage(self, analyzer: ChangeAnalyzer | None, gap: CoverageGap | None) -> Usage:
        """Estimate the cost of the model call of `analyzer`, and of drafting tasks for `gap`."""
        total = Usage()
        if analyzer and analyzer.needs_model:
            prompt_length = len(analyzer.request.system_prompt) + len(analyzer.request.prompt)
            total += estimate_call_usage(self._models, Role.ANALYZER, prompt_length)
        if gap:
            total += estimate_call_usage(self._models, Role.DRAFTER, len(gap.body))
        return total

    async def estimate_uncached_reading(self, analyzer: ChangeAnalyzer | None, gap: CoverageGap | None) -> Usage:
        if analyzer and await self.store.is_cached(analyzer.compute_cache_key(self._models)):
            analyzer = None
        if gap and await self.store.is_cached(compute_draft_cache_key(self._models, gap)):
            gap = None
        return self.estimate_reading_usage(analyzer, gap)

    async def analyze_changes(self, analyzer: ChangeAnalyzer) -> Analysis:
        """Raises ProviderError or BudgetExceededError, as do `draft_tasks` and `classify_intent`."""
        cache = self._create_budgeted_cache(self.estimate_reading_usage(analyzer, None))
        return await analyzer.analyze_changes(self._models, cache, self.budget_tracker.record_usage)

    async def draft_tasks(self, gap: CoverageGap) -> tuple[Task, ...]:
        cache = self._create_budgeted_cache(self.estimate_reading_usage(None, gap))
        return await draft_tasks(self._models, gap, cache, self.budget_tracker.record_usage)

    async def classify_intent(self, changes: Sequence[tuple[str, Change]], description: str) -> Intent:
        estimate = estimate_call_usage(self._models, Role.INTENT, min(len(description), MAX_DESCRIPTION_LENGTH))
        cache = self._create_budgeted_cache(estimate, may_use_reserve=True)
        return await classify_intent(self._models, changes, description, cache, self.budget_tracker.record_usage)

    async def certify_assertion(self, pair: Pair, assertion: Assertion, replays: Sequence[Replay]) -> Certificate:
        """Certify the grader of `assertion`. A certificate with a `skip_reason` is not cached, so it is retried."""
        if assertion.type is AssertionType.PROSE:
            grader_name = self._models.get_model(Role.JUDGE)
            estimate = estimate_regrading_usage(self._models, 2 * REPLICATE_COUNT)
        else:
            grader_name = "script"
            estimate = Usage()
        policy_digest = build_regrade_policy(self.policy).digest

        async def compute_certificate() -> str:
            async with self._reserve_slot_and_budget(estimate, may_use_reserve=True):
                certificate = await certify_grader(self._grader, pair.task, assertion, replays)
            if certificate.skip_reason:
                raise _IncompleteCertificateError(certificate)
            return serialize_value(certificate)

        cache_key = compute_digest("certificate", pair.task.digest, assertion.id, policy_digest)
        try:
            serialized_certificate = await self.store.get_or_compute(cache_key, compute_certificate)
        except _IncompleteCertificateError as error:
            return error.certificate
        except BudgetExceededError as error:
            return Certificate(
                pair.task.digest, assertion.id, assertion.label, grader_name, policy_digest, (), skip_reason=str(error)
            )
        return deserialize_value(serialized_certificate, Certificate)

    def _create_budgeted_cache(self, estimate: Usage, may_use_reserve: bool = False) -> AsyncCache:
        """Return the store's cache, with `estimate` reserved while it computes a missing value."""

        async def get_or_compute(key: str, compute_value: Callable[[], Awaitable[str]]) -> str:
            async def reserve_and_compute() -> str:
                async with self._reserve_slot_and_budget(estimate, may_use_reserve):
                    return await compute_value()

            return await self.store.get_or_compute(key, reserve_and_compute)

        return get_or_compute

    async def _sample_once(self, key: ReplayKey, pair: Pair, skills: SkillSet) -> ReplayResult:
        """Return the same result for `key` throughout the review, even if it is an error."""
        async with self.store.get_lock(key):
            if key not in self._result_by_key:
                self._result_by_key[key] = await self._load_or_run_replay(key, pair, skills)
        return self._result_by_key[key]

    async def _load_or_run_replay(self, key: ReplayKey, pair: Pair, skills: SkillSet) -> ReplayResult:
        stored = await self.store.load_replay(key)
        graded_replay = None
        if stored and stored.grades:
            graded_replay = Replay(key.replay_id, stored.policy_digest, stored.grades, stored.transcript)
            needs_regrading = self._regrade and None in stored.grades.checks.values()
            if not needs_regrading:
                self.reused_replay_count += 1
                return graded_replay
        try:
            return await self._run_and_grade_replay(key, pair, skills, stored)
        except (BudgetExceededError, ProviderError, LiveReadError) as error:
            if graded_replay:  # Regrading failed, but the known grades are still valid.
                return graded_replay
            if isinstance(error, BudgetExceededError):
                return OutOfBudget(str(error), error.is_daily)
            return ReplayError(str(error), is_live_read=isinstance(error, LiveReadError))

    async def _run_and_grade_replay(
        self, key: ReplayKey, pair: Pair, skills: SkillSet, stored: StoredReplay | None
    ) -> Replay:
        """Grade `stored`, or else a new replay. A transcript is saved before grading, to survive a judge outage."""
        estimate = self.budget_tracker.get_mean_replay_usage() or self.estimate_replay_usage(pair)
        async with self._reserve_slot_and_budget(replace(estimate, replays=0 if stored else 1)):
            if stored is None:
                transcript = await self._runner.run_replay(pair, skills)
                self.budget_tracker.record_usage(Usage(replays=1))
                stored = await self.store.save_transcript(key, pair, self.policy.digest, transcript)
            grades = await self._grader.grade_transcript(pair.task, stored.transcript)
            if stored.grades:
                grades = _fill_unknown_grades(stored.grades, grades)
            await self.store.save_grades(key, grades)
        return Replay(key.replay_id, stored.policy_digest, grades, stored.transcript)

    @asynccontextmanager
    async def _reserve_slot_and_budget(self, estimate: Usage, may_use_reserve: bool = False) -> AsyncIterator[None]:
        async with (
            self._resources.acquire_slot(self._account_id),
            self.budget_tracker.reserve_usage(estimate, may_use_reserve=may_use_reserve),
        ):
            yield


def _fill_unknown_grades(stored_grades: Grades, new_grades: Grades) -> Grades:
    """Take from `new_grades` only what is unknown in `stored_grades`, so that a rerun never resamples a known grade."""
    known_checks = {check: grade for check, grade in stored_grades.checks.items() if grade is not None}
    new_quotations = {check: text for check, text in new_grades.quotations.items() if check not in known_checks}
    new_reasons = {check: text for check, text in new_grades.reasons.items() if check not in known_checks}
    return Grades(
        {**new_grades.checks, **known_checks},
        {**stored_grades.quotations, **new_quotations},
        {**stored_grades.reasons, **new_reasons},
    )
