"""The gate for any runner, with no repository, skill or model. It is exported as `bot.gate.compare`."""

from collections.abc import Awaitable, Callable, Iterable, Mapping

from bot.domain.plan import MAX_GOLDEN_REPLAYS, Check, Pair, PairHistory, Plan
from bot.domain.policy import Policy
from bot.domain.replays import Grades, Replay, ReplayError, ReplayResult, Side
from bot.domain.report import Report
from bot.domain.skills import SkillSet
from bot.domain.tasks import AssertionType, Task
from bot.gate.sequential_test import run_sequential_test
from bot.report.builder import build_report

type CheckResults = Mapping[str, bool | None]
type Run = Callable[[str, str], Awaitable[CheckResults]]

_POLICY = Policy("compare", harness="caller", model=None, steps=1, timeout=0)
_EMPTY_SKILL_SET = SkillSet("")


async def compare(
    tasks: Iterable[str],
    run: Run,
    *,
    history: Mapping[str, Iterable[CheckResults]] | None = None,
    prioritized_tasks: Iterable[str] | None = None,
) -> Report:
    """Tell whether the head is worse than the parent on `tasks`. Noise alone blocks at most 1 comparison in 100.

    `await run(task, "parent" | "head")` makes one fresh attempt and returns `{check: passed}`, with None for a
    check that could not be graded. If it raises, that task is an error. A round's attempts all start at once.

    `history` maps a task to earlier results of the parent, oldest first. `prioritized_tasks` are those that the edit
    probably affects. Both only steer where attempts go, and their entries that are not in `tasks` are ignored.

        report = await compare(["refund", "lookup"], run)
        report.verdict  # "block", "warn" or "pass"
    """
    check_names_by_task: dict[str, dict[str, None]] = {task: {} for task in tasks}
    if isinstance(tasks, str) or not check_names_by_task:
        raise ValueError("compare needs a list of task ids, with at least one in it")
    if isinstance(prioritized_tasks, str):
        raise ValueError(f"prioritized_tasks must be a list of task ids, not the string {prioritized_tasks!r}")
    prioritized = set(prioritized_tasks or ())
    history_by_task = {task: _parse_history(task, (history or {}).get(task, ())) for task in check_names_by_task}
    results: dict[tuple[str, Side, int], ReplayResult] = {}

    async def sample_replay(pair: Pair, side: Side, index: int) -> ReplayResult:
        key = (pair.id, side, index)
        if key not in results:
            result = results[key] = await _run_attempt(run, *key)
            if isinstance(result, Replay):
                check_names_by_task[pair.id].update(dict.fromkeys(result.grades.checks))
        return results[key]

    # Repeating the test over cached results costs no attempt, so restart whenever a result names a new check.
    while True:
        pairs = (_build_pair(task, names, task in prioritized) for task, names in check_names_by_task.items())
        plan = Plan(_POLICY, pairs=tuple(pairs))
        samples_by_pair = await run_sequential_test(plan, sample_replay, history_by_task)
        if all(len(pair.checks) == len(check_names_by_task[pair.id]) for pair in plan.pairs):
            return build_report(plan, samples_by_pair)


async def _run_attempt(run: Run, task: str, side: Side, index: int) -> ReplayResult:
    try:
        grades = _validate_grades(await run(task, side.value))
    except Exception as error:
        return ReplayError(f"The {side} run failed with {type(error).__name__}: {error}")
    if not grades:
        return ReplayError(f"The {side} run returned no checks")
    return Replay(f"{task}/{side}/{index}", _POLICY.digest, Grades(grades))


def _parse_history(task: str, results: Iterable[CheckResults]) -> PairHistory:
    """Return the newest of `results` as goldens. Raises ValueError if one is not a mapping of checks to grades."""
    try:
        grades = [_validate_grades(result) for result in list(results)[-MAX_GOLDEN_REPLAYS:]]
    except (AttributeError, TypeError) as error:
        raise ValueError(f"history[{task!r}] must be a list of {{check: passed}} mappings: {error}") from error
    return PairHistory(goldens=tuple(Replay(f"{task}/history", _POLICY.digest, Grades(each)) for each in grades))


def _validate_grades(results: CheckResults) -> dict[str, bool | None]:
    return {check_name: _validate_grade(check_name, grade) for check_name, grade in results.items()}


def _validate_grade(check_name: str, grade: object) -> bool | None:
    if grade is None:
        return None
    if grade not in (True, False):  # A score of 0.2, or the text "false", must not count as a pass.
        raise TypeError(f"check {check_name!r} is {grade!r}, not True, False or None")
    return bool(grade)


def _build_pair(task: str, check_names: Iterable[str], is_prioritized: bool) -> Pair:
    # The caller vouches for its checks, so they get a type that needs no certificate.
    checks = tuple(Check(name, str(name), AssertionType.CONTAINS) for name in check_names)
    return Pair(
        task,
        "the suite",
        Task(task, prompt=""),
        checks,
        _EMPTY_SKILL_SET,
        _EMPTY_SKILL_SET,
        is_prioritized=is_prioritized,
    )
