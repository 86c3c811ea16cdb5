"""What the replays exercised, and the skills that they did not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from bot.domain.digest import compute_digest
from bot.domain.outcomes import Outcome, Verdict
from bot.domain.plan import Origin, Pair
from bot.domain.replays import Replay
from bot.domain.tasks import FINISHED, AssertionType
from bot.gate.assertion_traits import is_negative_assertion
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.pair_decision import PairDecision


class CoverageCause(Enum):
    NOTHING_PASSED = auto()
    NEVER_CHOSEN = auto()


@dataclass(frozen=True)
class CoverageHold:
    id: str  # the skill
    key: str
    cause: CoverageCause


@dataclass(frozen=True)
class Coverage:
    """Counts of what could have shown a regression. An assertion that no replay passed could not."""

    task_count: int  # excludes probes and `always_failing_task_count`
    drafted_task_count: int
    probe_count: int
    assertion_count: int
    always_failing_task_count: int
    noisy_count: int
    min_head_replay_count: int  # graded replays of the least tested assertion


def measure_coverage(decisions: Sequence[PairDecision]) -> Coverage:
    task_count = drafted_count = probe_count = always_failing_count = 0
    head_replay_counts = []
    for decision in decisions:
        pair = decision.analysis.pair
        graded = [check for check in decision.analysis.checks if check.type and check.table.head_runs]
        if decision.outcome is Outcome.NOT_TESTED or not graded:
            continue
        assertions = [check for check in graded if check.type is not AssertionType.FINISHED]
        passing = [check for check in assertions if check.has_passed]
        head_replay_counts += [check.table.head_runs for check in passing]
        if pair.origin is Origin.PROBE:
            probe_count += 1
        elif any(check.has_passed for check in assertions or graded):
            task_count += 1
            drafted_count += pair.task.is_drafted
        else:
            always_failing_count += 1
    return Coverage(
        task_count=task_count,
        drafted_task_count=drafted_count,
        probe_count=probe_count,
        assertion_count=len(head_replay_counts),
        always_failing_task_count=always_failing_count,
        noisy_count=sum(decision.outcome is Outcome.NOISY for decision in decisions),
        min_head_replay_count=min(head_replay_counts, default=0),
    )


def find_coverage_holds(decisions: Sequence[PairDecision]) -> Iterator[CoverageHold]:
    decisions_by_skill: dict[str, list[PairDecision]] = defaultdict(list)
    for decision in decisions:
        decisions_by_skill[decision.analysis.pair.skill].append(decision)
    for skill, skill_decisions in decisions_by_skill.items():
        if _is_unexercised(skill_decisions):
            cause = CoverageCause.NOTHING_PASSED
        elif _is_never_chosen([decision.analysis for decision in skill_decisions]):
            cause = CoverageCause.NEVER_CHOSEN
        else:
            continue
        pair_keys = sorted(decision.analysis.pair.key for decision in skill_decisions)
        yield CoverageHold(skill, compute_digest(skill, pair_keys), cause)


def _is_unexercised(decisions: Sequence[PairDecision]) -> bool:
    """Return whether the head passed no positive assertion in `decisions`, and no row already reports why.

    Trigger tasks count only if there is no other task, because they never load the skill's body.
    """
    decisions = [decision for decision in decisions if not decision.analysis.pair.task.is_trigger] or decisions
    for decision in decisions:
        analysis = decision.analysis
        if decision.outcome is not Outcome.NOT_TESTED and _passes_positive_assertion(analysis, analysis.samples.head):
            return False
        is_stopped = decision.outcome.verdict is not Verdict.PASS
        if is_stopped and _passes_positive_assertion(analysis, analysis.samples.parent):
            return False
    is_graded = any(check.table.head_runs for decision in decisions for check in decision.analysis.checks)
    return is_graded or all(decision.outcome.verdict is Verdict.PASS for decision in decisions)


def _passes_positive_assertion(analysis: PairAnalysis, replays: Sequence[Replay]) -> bool:
    """Return whether one of `replays` finished and passed an assertion that doing nothing would fail."""
    negative_ids = {assertion.id for assertion in analysis.pair.task.assertions if is_negative_assertion(assertion)}
    for replay in replays:
        grades = replay.grades.checks
        passed_ids = {check_id for check_id, passed in grades.items() if passed}
        if grades.get(FINISHED.id) is not False and passed_ids - negative_ids:
            return True
    return False


def _is_never_chosen(analyses: Sequence[PairAnalysis]) -> bool:
    """Return whether the agent chose the skill on neither side, and the edit left its body as it was."""
    if any(_has_edited_body(analysis.pair) for analysis in analyses):
        return False
    choices = []
    for analysis in analyses:
        assertions = analysis.pair.task.assertions
        if any(assertion.negated and assertion.type is AssertionType.SKILL_CHOSEN for assertion in assertions):
            continue  # The prompt is a neighbor's.
        for check in analysis.checks:
            if check.type is AssertionType.SKILL_CHOSEN and check.table.head_runs:
                choices.append(check)
    return bool(choices) and not any(check.has_passed for check in choices)


def _has_edited_body(pair: Pair) -> bool:
    parent, head = pair.parent.loaded, pair.head.loaded
    return bool(parent and head and parent.body != head.body)
