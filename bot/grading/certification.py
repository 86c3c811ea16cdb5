"""Certification: whether a grader reproduces the grades that it gave to stored replays."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.certificates import REPLICATE_COUNT, Certificate, Regrading
from bot.domain.errors import RefereeError
from bot.domain.policy import Policy
from bot.domain.replays import Replay
from bot.domain.tasks import Assertion, AssertionType, Task
from bot.grading.cpu_load import add_cpu_load
from bot.grading.grader import Grader

BATCH_DELAY_SECONDS = 1.0  # Between a script's idle and loaded batches, so that a clock of whole seconds advances.


def build_regrade_policy(policy: Policy) -> Policy:
    """Return a copy of `policy` that has the same graders and runs no agent."""
    return replace(policy, id=f"{policy.id}-regrade", inert=True, steps=0, model=None)


async def certify_grader(grader: Grader, task: Task, assertion: Assertion, replays: Sequence[Replay]) -> Certificate:
    """Regrade one of `replays` that passed `assertion` and one that failed it, REPLICATE_COUNT times each.

    A provider error or an exhausted budget becomes the certificate's `skip_reason`.
    """
    replay_by_grade = _select_replays(assertion, replays)
    replicates_by_grade: dict[bool, list[bool | None]] = {grade: [] for grade in replay_by_grade}
    skip_reasons = [] if replay_by_grade else ["No replay has a known grade."]

    async def regrade_replay(original_grade: bool, graded_assertion: Assertion = assertion) -> None:
        transcript = replay_by_grade[original_grade].transcript
        try:
            grade = await grader.regrade_assertion(task, graded_assertion, transcript)
        except RefereeError as error:
            skip_reasons.append(str(error))
        else:
            replicates_by_grade[original_grade].append(grade)

    if assertion.type is AssertionType.SCRIPT and replay_by_grade:
        batch = list(replay_by_grade) * (REPLICATE_COUNT // 2)
        async with grader.cpu_load_lock:
            for original_grade in batch:
                await regrade_replay(original_grade)
            await asyncio.sleep(BATCH_DELAY_SECONDS)
            for original_grade in batch:
                await regrade_replay(original_grade, add_cpu_load(assertion, grader.sandbox))
    else:
        await asyncio.gather(*map(regrade_replay, list(replay_by_grade) * REPLICATE_COUNT))

    regradings = tuple(
        Regrading(replay.id, grade, tuple(replicates_by_grade[grade])) for grade, replay in replay_by_grade.items()
    )
    return Certificate(
        task_digest=task.digest,
        assertion_id=assertion.id,
        label=assertion.label,
        grader=_describe_grader(grader.policy, assertion),
        policy_digest=build_regrade_policy(grader.policy).digest,
        regradings=regradings,
        is_single_replay=len(replay_by_grade) == 1,
        skip_reason=skip_reasons[0] if skip_reasons else "",
    )


def _select_replays(assertion: Assertion, replays: Sequence[Replay]) -> dict[bool, Replay]:
    """Return the first of `replays` that passed `assertion` and the first that failed it, keyed by that grade."""
    first_replay_by_grade = {replay.grades.checks.get(assertion.id): replay for replay in reversed(replays)}
    return {grade: first_replay_by_grade[grade] for grade in (True, False) if grade in first_replay_by_grade}


def _describe_grader(policy: Policy, assertion: Assertion) -> str:
    if assertion.type is AssertionType.PROSE:
        return " then ".join(filter(None, (policy.judge, policy.strong_judge)))
    return "script"
