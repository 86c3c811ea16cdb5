"""Builds the plan of a changeset: its pairs, the origin of each check, and the findings that need no replay."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bot.domain.digest import compute_digest
from bot.domain.plan import Check, Note, Origin, Pair, Plan
from bot.domain.policy import Policy
from bot.domain.rows import Finding
from bot.domain.skills import SkillSet
from bot.domain.tasks import FINISHED, Task
from bot.planning.changeset import Changeset
from bot.planning.declared_effects import declares_hard_call
from bot.planning.findings import collect_findings
from bot.planning.skill_change import SkillChange
from bot.planning.suite_diff import PlannedTask
from bot.planning.task_findings import build_mute_note
from bot.planning.trigger_tasks import (
    Drafts,
    list_drafted_tasks,
    plan_canary_triggers,
    plan_neighbor_triggers,
    plan_skill_triggers,
)
from bot.skills.version import EMPTY_SKILL_SET, build_catalog


def build_plan(changeset: Changeset, policy: Policy | None, drafts: Drafts) -> Plan:
    """Plan the review of `changeset`. If `policy` is None, the plan has only findings and notes."""
    entries = list(collect_findings(changeset))
    pairs: list[Pair] = []
    parent_instructions = []
    for skill in changeset.skills_to_replay if policy else ():
        assert policy
        for planned, is_new_skill in _iter_planned_tasks(changeset, skill, drafts):
            if mute_reason := skill.get_mute_reason(planned.task):
                entries.append(build_mute_note(skill, planned.task, mute_reason))
            else:
                pairs.append(replace(_build_skill_pair(changeset, skill, planned, policy), is_new_skill=is_new_skill))
        if skill.parent.version:
            parent_instructions.append(skill.parent.version.manifest_file.text)
    return Plan(
        policy=policy if pairs else None,
        settings=changeset.settings,
        pairs=deduplicate_pairs(pairs),
        findings=tuple(entry for entry in dict.fromkeys(entries) if isinstance(entry, Finding)),
        notes=tuple(entry for entry in dict.fromkeys(entries) if isinstance(entry, Note)),
        instructions=tuple(parent_instructions),
    )


def build_generated_pair(changeset: Changeset, skill: SkillChange, task: Task, policy: Policy, origin: Origin) -> Pair:
    """Build the pair for a model-written `task` of `skill`. The ID of `task` may have the skill's label as a prefix."""
    planned = PlannedTask(replace(task, id=task.id.removeprefix(f"{skill.label}/")), origin)
    return replace(_build_skill_pair(changeset, skill, planned, policy), is_new_skill=skill.is_new)


def build_pair(skill_label: str, planned: PlannedTask, parent: SkillSet, head: SkillSet, policy: Policy) -> Pair:
    """Build the pair for `planned`, with distinct assertions that include FINISHED."""
    assertion_by_id = {assertion.id: assertion for assertion in (*planned.task.assertions, FINISHED)}
    task = replace(planned.task, id=f"{skill_label}/{planned.task.id}", assertions=tuple(assertion_by_id.values()))
    checks = tuple(
        Check(assertion.id, assertion.label, assertion.type, planned.get_assertion_origin(assertion))
        for assertion in task.assertions
    )
    key = compute_digest(task.digest, parent.digest, head.digest, policy.digest)
    return Pair(key, skill_label, task, checks, parent, head, planned.origin)


def deduplicate_pairs(pairs: Iterable[Pair]) -> tuple[Pair, ...]:
    """Return one of `pairs` per key, preferring a blocking one, and add a suffix to duplicate IDs.

    Two pairs with the same key would count each replay twice.
    """
    pair_by_key: dict[str, Pair] = {}
    for pair in pairs:
        duplicate = pair_by_key.get(pair.key)
        if duplicate is None or (pair.origin.is_blocking and not duplicate.origin.is_blocking):
            pair_by_key[pair.key] = pair
    pair_by_id: dict[str, Pair] = {}
    for pair in pair_by_key.values():
        pair_id = f"{pair.id}:{pair.key[:8]}" if pair.id in pair_by_id else pair.id
        pair_by_id[pair_id] = replace(pair, task=replace(pair.task, id=pair_id))
    return tuple(pair_by_id.values())


def _iter_planned_tasks(changeset: Changeset, skill: SkillChange, drafts: Drafts) -> Iterator[tuple[PlannedTask, bool]]:
    """Yield each task of `skill`, and whether it is a new skill's own."""
    skill_tasks = _plan_skill_tasks(skill, drafts)
    for planned in skill_tasks:
        yield planned, skill.is_new
    if skill.has_changed_listing:
        neighbors = changeset.neighbors_by_label.get(skill.label, ())
        for planned in (*plan_neighbor_triggers(skill, neighbors, skill_tasks), *plan_canary_triggers(skill)):
            yield planned, False


def _build_skill_pair(changeset: Changeset, skill: SkillChange, planned: PlannedTask, policy: Policy) -> Pair:
    """Build the pair for `planned`, with each side's catalog if it is a trigger task, or else each side's `skill`."""
    assert skill.head.version
    if planned.task.is_trigger:
        listed_skills = [skill, *changeset.neighbors_by_label.get(skill.label, ())]
        parent = build_catalog(listed.parent.version for listed in listed_skills if listed.parent.version)
        head = build_catalog(listed.head.version for listed in listed_skills if listed.head.version)
        pair = build_pair(skill.label, planned, parent, head, policy)
        may_make_hard_call = False
    else:
        parent = skill.parent.version.skill_set if skill.parent.version else EMPTY_SKILL_SET
        pair = build_pair(skill.label, planned, parent, skill.head.version.skill_set, policy)
        pair = replace(pair, changed_paths=_find_observable_changes(skill, planned.task))
        may_make_hard_call = skill.mentions_hard_command or declares_hard_call(planned.task)
    has_added_check = any(check.origin is Origin.ADDED for check in pair.checks)
    return replace(pair, screen_parent=has_added_check or may_make_hard_call)


def _find_observable_changes(skill: SkillChange, task: Task) -> frozenset[str] | None:
    """Return the changed files of `skill` if a replay of `task` can observe the change only by accessing one of them.

    A missing file or a changed mode can fail a replay without an access, so either gives None.
    """
    parent, head = skill.parent.version, skill.head.version
    if parent is None or head is None or task.context_paths or task.command:
        return None
    parent_modes, head_modes = ({path: file.executable for path, file in side.files.items()} for side in (parent, head))
    if parent_modes != head_modes or head.manifest_file.path in skill.changed_paths:
        return None
    return skill.changed_paths


def _plan_skill_tasks(skill: SkillChange, drafts: Drafts) -> Sequence[PlannedTask]:
    """Return the tasks from the eval files of `skill` and from `drafts`, and the trigger tasks derived from them."""
    planned_tasks = []
    for planned in skill.planned_tasks:
        if skill.is_new and planned.origin.is_blocking:  # the tasks of a new skill cannot block
            planned_tasks.append(PlannedTask(planned.task, Origin.ADDED))
        else:
            planned_tasks.append(planned)
    if skill.has_changed_instructions:
        planned_tasks += [PlannedTask(task, Origin.DRAFTED) for task in list_drafted_tasks(skill.coverage_gap, drafts)]
    if skill.has_changed_listing:
        planned_tasks += plan_skill_triggers(skill, planned_tasks)
    return planned_tasks
