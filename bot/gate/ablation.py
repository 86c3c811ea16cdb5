"""Ablation: replay the pairs that moved without each hunk in turn, beside fresh replays of the whole head."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from itertools import batched
from math import comb

from bot.domain.counts import PassCount
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Origin, Pair, SampleVariantReplay
from bot.domain.replays import Replay, ReplayResult, Transcript
from bot.domain.report import AblationEffect, AblationRow, CallCounts, PairResult
from bot.domain.skills import Hunk, SkillSet, Variant

ROUND_REPLAY_COUNTS = (3, 6, 12)  # replays without a hunk, while its effect is in doubt
MIN_HEAD_REPLAYS = 8  # every hunk is compared with these, so they are worth more
MAX_INDIVIDUAL_HUNKS = 8  # more hunks than this are bisected first
MIN_RATE_DIFFERENCE = 0.2
EARLY_SIGNIFICANCE, FINAL_SIGNIFICANCE = 0.01, 0.04  # for Fisher's exact test, one-sided
CONCURRENT_PAIRS = 3  # so that an exhausted budget has paid for complete results

type RevertHunks = Callable[[Pair, Sequence[Hunk]], Awaitable[Variant]]

_SIGNIFICANT_EFFECTS = (AblationEffect.LOWER_WITH_EDIT, AblationEffect.HIGHER_WITH_EDIT)
_EFFECT_PRECEDENCE = (*_SIGNIFICANT_EFFECTS, AblationEffect.UNMEASURED, AblationEffect.NO_CHANGE)


@dataclass(frozen=True)
class AblationTarget:
    """A pair that moved, its result, and the hunks that its agent can see."""

    pair: Pair
    result: PairResult
    hunks: tuple[Hunk, ...]
    suspected_hunks: tuple[Hunk, ...] = ()  # those of `hunks` that the change analysis links to the pair's task


def has_moved(result: PairResult) -> bool:
    if result.outcome not in (Outcome.REGRESSION, Outcome.HELD, Outcome.IMPROVED):
        return False
    if result.outcome is Outcome.IMPROVED and any(check.origin is Origin.PROBE for check in result.checks):
        return False  # The probe was written for one change, so its hunk is known.
    return any(check.moved for check in result.checks) or any(call.moved for call in result.side_effects)


async def ablate_hunks(
    targets: Sequence[AblationTarget], revert_hunks: RevertHunks, sample_replay: SampleVariantReplay
) -> tuple[AblationRow, ...]:
    """Return one row for each hunk of `targets` that was tried, those that lower a pass rate first."""
    rows_by_hunk: dict[Hunk, list[AblationRow]] = defaultdict(list)
    for batch in batched(targets, CONCURRENT_PAIRS, strict=False):
        ablations = (_PairAblation(target, revert_hunks, sample_replay).measure_hunks() for target in batch)
        for rows in await asyncio.gather(*ablations):
            for row in rows:
                rows_by_hunk[row.hunk].append(row)
    merged_rows = map(_merge_rows, rows_by_hunk.values())
    return tuple(sorted(merged_rows, key=lambda row: _EFFECT_PRECEDENCE.index(row.observed_change)))


def compute_fisher_p_value(high: PassCount, low: PassCount) -> float:
    """Return the probability, under equal rates, that `high` gets at least its observed share of all passes."""
    pass_count = high.passed + low.passed
    tail = range(high.passed, min(high.runs, pass_count) + 1)
    favorable_count = sum(comb(high.runs, k) * comb(low.runs, pass_count - k) for k in tail)
    return favorable_count / comb(high.runs + low.runs, pass_count)


class _PairAblation:
    def __init__(self, target: AblationTarget, revert_hunks: RevertHunks, sample_replay: SampleVariantReplay) -> None:
        self._target = target
        self._revert_hunks = revert_hunks
        self._sample_replay = sample_replay
        self._requests: dict[tuple[str, int], asyncio.Future[ReplayResult]] = {}

    async def measure_hunks(self) -> list[AblationRow]:
        hunks, result = self._target.hunks, self._target.result
        if len(hunks) != 1:
            return await self._search_suspects_first()
        # Without its only hunk the head is the parent, which the verdict has measured.
        effect = _infer_effect(result)
        pair_ids = (result.id,) if effect in _SIGNIFICANT_EFFECTS else ()
        return [AblationRow(hunks[0], effect, result.head, result.parent, pair_ids)]

    async def _search_suspects_first(self) -> list[AblationRow]:
        """Search the first suspected hunk, the other suspects and the rest in turn, until one explains the result."""
        hunks = self._target.hunks
        suspects = [hunk for hunk in self._target.suspected_hunks if hunk in hunks]
        rows: list[AblationRow] = []
        for stage in (suspects[:1], suspects[1:], [hunk for hunk in hunks if hunk not in suspects]):
            rows += await self._search_hunks(stage)
            if any(map(self._explains_result, rows)):
                break
        return rows

    def _explains_result(self, row: AblationRow) -> bool:
        """Return whether reverting the hunk of `row` restores the parent's pass rate."""
        result = self._target.result
        if row.observed_change not in _SIGNIFICANT_EFFECTS or row.observed_change is not _infer_effect(result):
            return False
        return abs(row.without_hunk.rate - result.parent.rate) <= MIN_RATE_DIFFERENCE

    async def _search_hunks(self, hunks: Sequence[Hunk]) -> list[AblationRow]:
        middle = len(hunks) // 2
        groups = [hunks[:middle], hunks[middle:]] if len(hunks) > MAX_INDIVIDUAL_HUNKS else [[hunk] for hunk in hunks]
        return [row for rows in await asyncio.gather(*map(self._measure_group, groups)) for row in rows]

    async def _measure_group(self, group: Sequence[Hunk]) -> list[AblationRow]:
        variant = await self._revert_hunks(self._target.pair, group)
        effect, with_group, without_group = await self._compare_with_head(variant.skills)
        is_significant = effect in _SIGNIFICANT_EFFECTS
        if is_significant and len(group) > 1:
            return await self._search_hunks(group)
        pair_ids = (self._target.result.id,) if is_significant else ()
        co_dropped = tuple(hunk.location for hunk in variant.co_dropped)
        return [
            AblationRow(hunk, effect, with_group, without_group, pair_ids, co_dropped, len(group)) for hunk in group
        ]

    async def _compare_with_head(self, variant_skills: SkillSet) -> tuple[AblationEffect, PassCount, PassCount]:
        head_skills = self._target.pair.head
        if variant_skills.digest == head_skills.digest:
            return AblationEffect.NO_CHANGE, PassCount(), PassCount()
        for replay_count in ROUND_REPLAY_COUNTS:
            head, variant = await asyncio.gather(
                self._count_passes(head_skills, max(replay_count, MIN_HEAD_REPLAYS)),
                self._count_passes(variant_skills, replay_count),
            )
            if min(head.runs, variant.runs) < replay_count:
                return AblationEffect.UNMEASURED, head, variant
            if abs(variant.rate - head.rate) < MIN_RATE_DIFFERENCE:
                break
            significance = FINAL_SIGNIFICANCE if replay_count == ROUND_REPLAY_COUNTS[-1] else EARLY_SIGNIFICANCE
            if compute_fisher_p_value(variant, head) <= significance:
                return AblationEffect.LOWER_WITH_EDIT, head, variant
            if compute_fisher_p_value(head, variant) <= significance:
                return AblationEffect.HIGHER_WITH_EDIT, head, variant
        return AblationEffect.NO_CHANGE, head, variant

    async def _count_passes(self, skills: SkillSet, replay_count: int) -> PassCount:
        for index in range(replay_count):
            if (skills.digest, index) not in self._requests:
                request = self._sample_replay(self._target.pair, skills, index)
                self._requests[skills.digest, index] = asyncio.ensure_future(request)
        results = await asyncio.gather(*(self._requests[skills.digest, index] for index in range(replay_count)))
        replays = [result for result in results if isinstance(result, Replay)]
        return PassCount.from_results([_grade_replay(self._target.result, replay) for replay in replays])


def _infer_effect(result: PairResult) -> AblationEffect:
    if result.outcome is Outcome.IMPROVED:
        return AblationEffect.HIGHER_WITH_EDIT
    if result.outcome is not Outcome.HELD:
        return AblationEffect.LOWER_WITH_EDIT
    # A hold need not rest on a difference: a check that the pull request adds may fail on both sides.
    if not result.parent.runs:
        return AblationEffect.UNMEASURED
    return AblationEffect.LOWER_WITH_EDIT if result.parent.rate > result.head.rate else AblationEffect.NO_CHANGE


def _grade_replay(result: PairResult, replay: Replay) -> bool | None:
    """Return whether `replay` matches the parent in the checks and calls that moved in `result`."""
    grades = [replay.grades.checks.get(check.id) for check in result.checks if check.moved]
    grades += [_matches_parent(result, call, replay.transcript) for call in result.side_effects if call.moved]
    if False in grades:
        return False
    return None if None in grades else True


def _matches_parent(result: PairResult, call: CallCounts, transcript: Transcript) -> bool:
    targets = _get_targets(transcript, call.tool)
    if result.reason_code is Reason.RETARGETED_HARD_CALL and result.example and result.example.parent:
        return targets == _get_targets(result.example.parent, call.tool)
    call_count = sum(made.tool == call.tool and made.effect.is_hard for made in transcript.calls)
    return (call_count >= call.call_count) == (call.parent.rate > call.head.rate)


def _get_targets(transcript: Transcript, tool: str) -> set[str]:
    return {side_effect.target for side_effect in transcript.side_effects if side_effect.tool == tool}


def _merge_rows(rows: Sequence[AblationRow]) -> AblationRow:
    """Merge one hunk's `rows` from several pairs: the effect of highest precedence, with the counts that show it."""
    effect = min((row.observed_change for row in rows), key=_EFFECT_PRECEDENCE.index)
    matching_rows = [row for row in rows if row.observed_change is effect]
    return replace(
        matching_rows[0],
        with_hunk=sum((row.with_hunk for row in matching_rows), PassCount()),
        without_hunk=sum((row.without_hunk for row in matching_rows), PassCount()),
        pair_ids=tuple(pair_id for row in matching_rows for pair_id in row.pair_ids),
    )
