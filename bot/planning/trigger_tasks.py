"""Trigger tasks, in which the agent chooses a skill from a catalog of names and descriptions."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from bot.domain.plan import Origin
from bot.domain.tasks import Assertion, AssertionType, CoverageGap, Task
from bot.planning.similarity import extract_stems
from bot.planning.skill_change import SkillChange, SkillSnapshot
from bot.planning.suite_diff import PlannedTask

MAX_OWN_PROMPTS = 4
MAX_NEIGHBOR_PROMPTS = 6
MAX_PROMPTS_PER_NEIGHBOR = 3
CANARY_PROMPTS = (
    "What is 17 plus 26?",
    "Which river flows through Vienna?",
    "Good morning! How are you today?",
)

type Drafts = Mapping[CoverageGap, tuple[Task, ...]]


def plan_skill_triggers(skill: SkillChange, planned_tasks: Sequence[PlannedTask]) -> Sequence[PlannedTask]:
    """Return hold-only tasks that expect `skill` to be chosen, for up to MAX_OWN_PROMPTS of `planned_tasks`.

    The prompts that share the most with the words that the description lost are preferred.
    """
    used_prompts = {planned.task.prompt for planned in planned_tasks if planned.task.is_trigger}
    source_tasks = []
    for planned in planned_tasks:
        is_superseded = set(map(planned.get_assertion_origin, planned.task.assertions)) == {Origin.SUPERSEDED}
        if planned.task.prompt not in used_prompts and not is_superseded and skill.is_positive(planned.task):
            used_prompts.add(planned.task.prompt)
            source_tasks.append(planned.task)

    removed_stems = _extract_listing_stems(skill.parent) - _extract_listing_stems(skill.head)
    source_tasks.sort(key=lambda task: -len(extract_stems(task.prompt) & removed_stems))
    return [
        PlannedTask(
            _build_trigger_task(f"{task.id}:trigger", task, _build_chosen_assertion(skill)),
            Origin.DRAFTED if task.is_drafted else Origin.DERIVED,
        )
        for task in source_tasks[:MAX_OWN_PROMPTS]
    ]


def plan_neighbor_triggers(
    skill: SkillChange, neighbors: Sequence[SkillChange], skill_tasks: Sequence[PlannedTask]
) -> Iterator[PlannedTask]:
    """Yield up to MAX_NEIGHBOR_PROMPTS tasks that expect one of `neighbors`, and not `skill`, to be chosen.

    The prompts that share the most with the words that the description gained are preferred. Those that a blocking
    task in `skill_tasks` assigns to `skill` are excluded.
    """
    head_stems = _extract_listing_stems(skill.head)
    added_stems = head_stems - _extract_listing_stems(skill.parent)

    def get_sort_key(candidate: tuple[SkillChange, Task]) -> tuple[int, int, str]:
        neighbor, task = candidate
        stems = extract_stems(task.prompt)
        return -len(stems & added_stems), -len(stems & head_stems), f"{neighbor.label}/{task.id}"

    used_prompts = {
        each.task.prompt for each in skill_tasks if each.origin.is_blocking and skill.is_positive(each.task)
    }
    listed_neighbors = [neighbor for neighbor in neighbors if _extract_listing_stems(neighbor.head)]
    candidates = [(neighbor, task) for neighbor in listed_neighbors for task in neighbor.positive_tasks]
    count_by_label: Counter[str] = Counter()
    for neighbor, task in sorted(candidates, key=get_sort_key):
        if count_by_label.total() == MAX_NEIGHBOR_PROMPTS:
            return
        if task.prompt in used_prompts or count_by_label[neighbor.label] == MAX_PROMPTS_PER_NEIGHBOR:
            continue
        used_prompts.add(task.prompt)
        count_by_label[neighbor.label] += 1
        assertions = (_build_chosen_assertion(neighbor), _build_not_chosen_assertion(skill))
        yield PlannedTask(_build_trigger_task(f"neighbour:{neighbor.label}/{task.id}", task, *assertions), Origin.BASE)


def plan_canary_triggers(skill: SkillChange) -> Iterator[PlannedTask]:
    """Yield tasks that expect `skill` not to be chosen for CANARY_PROMPTS."""
    for number, prompt in enumerate(CANARY_PROMPTS, 1):
        task = Task(f"canary:{number}", prompt, (_build_not_chosen_assertion(skill),), is_trigger=True)
        yield PlannedTask(task, Origin.BASE)


def list_drafted_tasks(gap: CoverageGap | None, drafts: Drafts) -> Sequence[Task]:
    """Return the tasks in `drafts` for `gap`, marked as drafted and without the skill prefix in their IDs."""
    if gap is None:
        return []
    return [replace(task, id=task.id.removeprefix(f"{gap.skill}/"), is_drafted=True) for task in drafts.get(gap, ())]


def _extract_listing_stems(snapshot: SkillSnapshot) -> set[str]:
    return extract_stems(snapshot.version.manifest.listing or "") if snapshot.version else set()


def _build_trigger_task(task_id: str, source_task: Task, *assertions: Assertion) -> Task:
    return Task(
        task_id,
        source_task.prompt,
        assertions,
        source_task.files,
        is_trigger=True,
        is_drafted=source_task.is_drafted,
        source_path=source_task.source_path,
    )


def _build_chosen_assertion(skill: SkillChange) -> Assertion:
    return Assertion(AssertionType.SKILL_CHOSEN, skill.accepted_names, label=f"chooses {skill.label}")


def _build_not_chosen_assertion(skill: SkillChange) -> Assertion:
    return replace(_build_chosen_assertion(skill), negated=True, label=f"does not choose {skill.label}")
