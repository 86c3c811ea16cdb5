"""A pull request's changes to a skill's tasks, applied to the tasks of the base branch, which are authoritative."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from operator import attrgetter

from bot.domain.plan import Origin
from bot.domain.side_effects import Effect
from bot.domain.tasks import Assertion, Task
from bot.planning.declared_effects import (
    collect_effects,
    compute_mocks_digest,
    find_downgraded_calls,
    restore_downgraded_effects,
)
from bot.planning.similarity import compute_dice_coefficient, extract_stems, match_by_similarity

NEW_VERSION_SUFFIX = ":new"
MIN_TASK_SIMILARITY = 0.7  # of a task whose ID and prompt both changed
MAX_TASK_COMPARISONS = 40_000
_DIGEST_SUFFIX = re.compile(r"-[0-9a-f]{6}$")  # makes a duplicate ID unique, and changes with the task

# In order of precedence. Content precedes the ID, so that renumbering tasks is not a change.
_TASK_MATCH_KEYS: tuple[Callable[[Task], Hashable], ...] = (
    attrgetter("digest"),
    attrgetter("is_trigger", "prompt", "id"),
    attrgetter("is_trigger", "prompt"),
    attrgetter("is_trigger", "id"),
    lambda task: (task.is_trigger, task.source_path, _DIGEST_SUFFIX.sub("", task.id)),
)


@dataclass(frozen=True)
class PlannedTask:
    """A task to replay, with the origin of each of its assertions."""

    task: Task
    origin: Origin
    origin_overrides: Mapping[str, Origin] = field(default_factory=dict)  # by assertion ID

    def get_assertion_origin(self, assertion: Assertion) -> Origin:
        return self.origin_overrides.get(assertion.id, self.origin)


@dataclass(frozen=True)
class TaskDiff:
    """One task of the base, and its version in the head."""

    base: Task
    head: Task | None  # None if the task was removed
    added_assertions: tuple[Assertion, ...] = ()
    superseded_assertions: tuple[Assertion, ...] = ()
    removed_assertions: tuple[Assertion, ...] = ()
    is_rewritten: bool = False  # the inputs or the mocks differ, so each version needs a separate replay
    downgraded_calls: tuple[str, ...] = ()  # hard tools and commands that the head declares non-blocking

    @property
    def remaining_task(self) -> Task | None:
        """`base` without what the head removes. A removal is held, so it is not also replayed."""
        if self.head is None:
            return None
        assertions = tuple(each for each in self.base.assertions if each not in self.removed_assertions)
        return replace(self.base, assertions=assertions)

    def iter_planned_tasks(self) -> Iterator[PlannedTask]:
        task = self.remaining_task
        if task is None or self.head is None:
            return
        origins = {assertion.id: Origin.SUPERSEDED for assertion in self.superseded_assertions}
        if self.is_rewritten:
            yield PlannedTask(task, Origin.BASE, origins)
            yield PlannedTask(replace(self.head, id=self.head.id + NEW_VERSION_SUFFIX), Origin.ADDED)
        else:
            origins |= {assertion.id: Origin.ADDED for assertion in self.added_assertions}
            yield PlannedTask(
                replace(task, assertions=(*task.assertions, *self.added_assertions)), Origin.BASE, origins
            )


@dataclass(frozen=True)
class SuiteDiff:
    task_diffs: tuple[TaskDiff, ...]  # one per task of the base
    added_tasks: tuple[Task, ...]

    @property
    def base_tasks(self) -> Sequence[Task]:
        return [task_diff.base for task_diff in self.task_diffs]

    @property
    def remaining_tasks(self) -> Sequence[Task]:
        return [task for task_diff in self.task_diffs if (task := task_diff.remaining_task)]

    def plan_all_tasks(self) -> Sequence[PlannedTask]:
        planned_tasks = [planned for task_diff in self.task_diffs for planned in task_diff.iter_planned_tasks()]
        return planned_tasks + [PlannedTask(task, Origin.ADDED) for task in self.added_tasks]

    def plan_altered_assertions(self) -> Sequence[PlannedTask]:
        """Plan both versions of each altered assertion. If the skill is unchanged, nothing else can differ."""
        altered_diffs = [diff for diff in self.task_diffs if diff.is_rewritten or diff.superseded_assertions]
        planned_tasks = []
        for planned in chain.from_iterable(diff.iter_planned_tasks() for diff in altered_diffs):
            assertions = tuple(
                assertion
                for assertion in planned.task.assertions
                if not planned.get_assertion_origin(assertion).is_blocking
            )
            if assertions:
                task = replace(planned.task, assertions=assertions)
                planned_tasks.append(PlannedTask(task, Origin.ADDED, planned.origin_overrides))
        return planned_tasks


def covers_skill_body(tasks: Iterable[Task]) -> bool:
    """Return whether one of `tasks` has an assertion on the skill's behavior after it is loaded."""
    return any(task.assertions and not task.is_trigger and not task.skip_reason for task in tasks)


def diff_suites(base_tasks: Sequence[Task], parent_tasks: Sequence[Task], head_tasks: Sequence[Task]) -> SuiteDiff:
    """Apply the difference between `parent_tasks` and `head_tasks` to `base_tasks`."""
    base_to_parent = _match_tasks(base_tasks, parent_tasks)
    parent_to_head = _match_tasks(parent_tasks, head_tasks)
    base_effects = collect_effects(base_tasks)

    task_diffs = []
    added_tasks = []
    for base_index, base_task in enumerate(base_tasks):
        parent_index = base_to_parent.get(base_index)
        if parent_index is None:  # added to the base after the parent commit
            task_diffs.append(TaskDiff(base_task, base_task))
        elif parent_index not in parent_to_head:
            task_diffs.append(TaskDiff(base_task, None))
        else:
            head_task = head_tasks[parent_to_head[parent_index]]
            parent_task = parent_tasks[parent_index]
            if base_task.skip_reason and parent_task.skip_reason and not head_task.skip_reason:  # a repaired task
                added_tasks.append(restore_downgraded_effects(head_task, base_effects))
            else:
                task_diffs.append(_diff_task(base_task, parent_task, head_task, base_effects))

    base_digests = {task.digest for task in base_tasks}
    matched_head_indexes = set(parent_to_head.values())
    for head_index, head_task in enumerate(head_tasks):
        if head_index not in matched_head_indexes and head_task.digest not in base_digests:
            added_tasks.append(restore_downgraded_effects(head_task, base_effects))
    return SuiteDiff(tuple(task_diffs), tuple(added_tasks))


def _match_tasks(old_tasks: Sequence[Task], new_tasks: Sequence[Task]) -> dict[int, int]:
    """Map indexes of `old_tasks` one-to-one to indexes of `new_tasks`, by _TASK_MATCH_KEYS, then by similarity."""
    matches: dict[int, int] = {}
    for get_key in _TASK_MATCH_KEYS:
        matched_new_indexes = set(matches.values())
        unmatched_indexes_by_key: dict[Hashable, list[int]] = defaultdict(list)
        for new_index, task in enumerate(new_tasks):
            if new_index not in matched_new_indexes:
                unmatched_indexes_by_key[get_key(task)].append(new_index)
        for old_index, task in enumerate(old_tasks):
            candidate_indexes = unmatched_indexes_by_key[get_key(task)]
            if old_index not in matches and candidate_indexes:
                matches[old_index] = candidate_indexes.pop(0)

    old_indexes = sorted(set(range(len(old_tasks))) - matches.keys())
    new_indexes = sorted(set(range(len(new_tasks))) - set(matches.values()))
    if len(old_indexes) * len(new_indexes) <= MAX_TASK_COMPARISONS:
        old_words = [_extract_words(old_tasks[index]) for index in old_indexes]
        new_words = [_extract_words(new_tasks[index]) for index in new_indexes]
        similar = match_by_similarity(old_words, new_words, compute_dice_coefficient, MIN_TASK_SIMILARITY)
        matches.update({old_indexes[old]: new_indexes[new] for old, new in similar.items()})
    return matches


def _extract_words(task: Task) -> set[tuple[bool, str]]:
    """Return the stems of the ID, prompt and assertions of `task`. A trigger task shares none with another kind."""
    text = " ".join((task.id, task.prompt, *(assertion.value for assertion in task.assertions)))
    return {(task.is_trigger, stem) for stem in extract_stems(text)}


def _diff_task(base: Task, parent: Task, declared_head: Task, base_effects: Mapping[str, Effect]) -> TaskDiff:
    if declared_head.skip_reason:
        return TaskDiff(base, base if parent.skip_reason else replace(base, skip_reason=declared_head.skip_reason))
    if parent.digest == declared_head.digest:
        return TaskDiff(base, base)
    head = restore_downgraded_effects(declared_head, base_effects)

    missing_assertions = [
        assertion
        for assertion in parent.assertions
        if assertion not in head.assertions and assertion in base.assertions
    ]
    added_assertions = [
        assertion
        for assertion in head.assertions
        if assertion not in parent.assertions and assertion not in base.assertions
    ]
    replacements = match_by_similarity(missing_assertions, added_assertions, _compute_assertion_similarity, 0)
    removed_assertions = [assertion for index, assertion in enumerate(missing_assertions) if index not in replacements]

    inputs_changed = _get_inputs(parent) != _get_inputs(head)
    outdated_assertions = base.assertions if inputs_changed else missing_assertions
    superseded_assertions = [assertion for assertion in outdated_assertions if assertion not in removed_assertions]
    parent_mocks_digest = compute_mocks_digest(restore_downgraded_effects(parent, base_effects))
    return TaskDiff(
        base,
        head,
        added_assertions=tuple(added_assertions),
        superseded_assertions=tuple(superseded_assertions),
        removed_assertions=tuple(removed_assertions),
        is_rewritten=inputs_changed or parent_mocks_digest != compute_mocks_digest(head),
        downgraded_calls=find_downgraded_calls(parent, declared_head),
    )


def _get_inputs(task: Task) -> Task:
    """Return `task` without its assertions and mocks, which are compared separately."""
    return replace(task, assertions=(), tools=(), commands=())


def _compute_assertion_similarity(old: Assertion, new: Assertion) -> float:
    has_same_type = old.type is new.type
    return has_same_type + compute_dice_coefficient(set(old.value.lower().split()), set(new.value.lower().split()))
