"""From the analyzer's probes to the pairs that the sequential test runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.analysis.skill_edit import Change
from bot.domain.changes import ChangeCategory, ChangeKind
from bot.domain.plan import Origin, Pair
from bot.domain.replays import OutOfBudget, Replay, ReplayError, Side
from bot.domain.tasks import Task
from bot.planning.changeset import Changeset
from bot.planning.planner import build_generated_pair
from bot.planning.skill_change import SkillChange
from bot.review.skill_edits import get_relative_path
lazy from bot.review.sampler import Sampler

OVER_BUDGET_REMARK = "It is past the review's budget."


@dataclass(eq=False)
class ChangeTest:
    """A change, and the state of its test."""

    skill: SkillChange
    change: Change
    pair: Pair | None = None  # its probe, while that is valid and within the budget
    remark: str = ""  # why `pair` is None
    interruption: ReplayError | OutOfBudget | None = None  # what prevented the probe's validation

    def discard_probe(self, remark: str) -> None:
        self.pair, self.remark = None, remark


def plan_probes(
    changeset: Changeset, skill: SkillChange, changes: Sequence[Change], sampler: Sampler
) -> list[ChangeTest]:
    """Return `changes` of `skill`, riskiest first, with a pair for as many probes as the settings allow."""
    change_tests = []
    probe_count = 0
    for change in sorted(changes, key=get_risk_rank):
        change_test = ChangeTest(skill, change, remark=change.remark or "The analyzer wrote no probe for it.")
        if change.probe and probe_count >= changeset.settings.probes_per_skill:
            change_test.remark = f"It is past the limit of {probe_count} probes for a skill."
        elif change.probe:
            probe_count += 1
            change_test.pair = _build_pair(
                changeset, change_test, replace(change.probe, id=f"probe-{probe_count}"), sampler
            )
            if change_test.pair.parent.digest == change_test.pair.head.digest:
                change_test.discard_probe("Its probe cannot differ between the sides.")
        change_tests.append(change_test)
    return change_tests


def get_risk_rank(change: Change) -> tuple[bool, bool, bool, int, int]:
    category = change.category or ChangeCategory.STYLE
    return (
        not change.weakens_safety,
        category is ChangeCategory.STYLE,
        change.is_precautionary,
        list(ChangeKind).index(change.kind),
        list(ChangeCategory).index(category),
    )


async def validate_probe(changeset: Changeset, change_test: ChangeTest, sampler: Sampler) -> None:
    """Discard the probe of `change_test` unless it reaches the changed file, and the parent passes it where it should.

    A document that the agent does not open by itself is put in its context on both sides. No replay here is evidence.
    """
    pair, change = change_test.pair, change_test.change
    assert pair
    edited_hunk = change.edited_hunk
    if change.expects_improvement and edited_hunk.is_in_manifest:
        return
    side = Side.HEAD if change.expects_improvement else Side.PARENT
    version = change_test.skill.head.version if side is Side.HEAD else change_test.skill.parent.version
    assert version
    path = next((path for path in version.files if get_relative_path(version, path) == edited_hunk.path), None)
    can_use_context = edited_hunk.is_reachable and not (edited_hunk.is_in_manifest or edited_hunk.is_script)

    replay = None
    if path or not can_use_context:
        replay = await _run_validation(change_test, pair, side, sampler)
        if replay is None:
            return
    is_reached = edited_hunk.is_in_manifest or (replay and (not path or path in replay.transcript.accessed_paths))
    if not is_reached and not can_use_context:
        change_test.discard_probe("Its probe did not reach the file.")
        return
    if not is_reached:
        task = replace(pair.task, id=pair.id.rpartition("/")[2], context_paths=(edited_hunk.path,))
        pair = change_test.pair = _build_pair(changeset, change_test, task, sampler)
        replay = await _run_validation(change_test, pair, side, sampler) if side is Side.PARENT else None
    if replay and side is Side.PARENT and not all(replay.grades.checks.values()):
        change_test.discard_probe("The parent did not pass its probe.")


async def _run_validation(change_test: ChangeTest, pair: Pair, side: Side, sampler: Sampler) -> Replay | None:
    result = await sampler.sample_validation_replay(pair, side)
    if isinstance(result, Replay):
        return result
    change_test.interruption = result
    change_test.discard_probe(OVER_BUDGET_REMARK if isinstance(result, OutOfBudget) else "Its probe could not be run.")
    return None


def _build_pair(changeset: Changeset, change_test: ChangeTest, task: Task, sampler: Sampler) -> Pair:
    pair = build_generated_pair(changeset, change_test.skill, task, sampler.policy, Origin.PROBE)
    return replace(pair, expects_improvement=change_test.change.expects_improvement)
