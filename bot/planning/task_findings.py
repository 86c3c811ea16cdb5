"""The findings and notes about a skill's eval files and tasks."""

import re
from collections.abc import Iterator

from bot.domain.digest import compute_digest
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Note
from bot.domain.rows import Finding
from bot.domain.tasks import Task
from bot.planning.finding_builders import build_error, build_hold
from bot.planning.skill_change import SkillChange
from bot.text.phrases import format_list

MAX_SKIP_NOTES = 10  # for each skill

_GENERATED_TASK_ID = re.compile(r"draft-\d+|canary:\d+|neighbour:.+")


def check_tasks(skill: SkillChange) -> Iterator[Finding | Note]:
    yield from _check_eval_errors(skill)
    yield from _check_skipped_evals(skill)
    yield from _check_task_changes(skill)
    yield from _check_inactive_tasks(skill)
    yield from _check_unreplayed_additions(skill)
    yield from _check_mute_entries(skill)


def build_mute_note(skill: SkillChange, task: Task, reason: str) -> Note:
    return Note(f"The task {skill.label}/{task.id} is muted, so it was not replayed: {reason}")


def _check_eval_errors(skill: SkillChange) -> Iterator[Finding]:
    finding_id = f"{skill.label}:evals"
    base_error, head_error = skill.base.evals_error, skill.head.evals_error
    if head_error and skill.has_changed_evals:
        yield build_error(finding_id, head_error, skill.head.digest, head_error.location)
    elif base_error and skill.has_changed_evals:
        message = (
            f"Changes evals that the base cannot read ({base_error}), so no task of the base covers {skill.label}."
        )
        yield build_hold(finding_id, Reason.UNREADABLE, message, skill.head.tasks)
    elif base_error and skill.is_changed:
        yield build_error(finding_id, base_error, skill.head.digest)


def _check_skipped_evals(skill: SkillChange) -> Iterator[Note]:
    if not skill.is_changed and not skill.has_changed_evals and skill.parent.skip_reasons == skill.head.skip_reasons:
        return
    reasons = [*skill.base.skip_reasons, *skill.head.skip_reasons]
    for task in (*skill.base.tasks, *skill.head.tasks):
        reasons += [f"{task.id}: {reason}" for reason in task.skipped_checks]
    reasons = list(dict.fromkeys(reasons))
    if (omitted_count := len(reasons) - MAX_SKIP_NOTES) > 1:
        reasons[MAX_SKIP_NOTES:] = [f"{omitted_count:,} more eval files, cases or checks. `referee tasks` lists them."]
    for reason in reasons:
        yield Note(f"Skipped in {skill.label}: {reason}")


def _check_mute_entries(skill: SkillChange) -> Iterator[Note]:
    """Report the entries of the setting `mute` that name `skill`, and neither a committed nor a generated task."""
    if skill.base.evals_error or not (skill.is_changed or skill.has_changed_evals):
        return
    task_ids = {task.id for task in (*skill.base.tasks, *skill.head.tasks)}
    prefix = f"{skill.label}/"
    unmatched_ids = []
    for muted_id, _ in skill.settings.muted_tasks:
        task_id = muted_id.removeprefix(prefix)
        source_id = task_id.removesuffix(":trigger")
        is_matched = task_id in task_ids or source_id in task_ids or _GENERATED_TASK_ID.fullmatch(source_id)
        if muted_id.startswith(prefix) and not is_matched:
            unmatched_ids.append(muted_id)
    if unmatched_ids:
        yield Note(f"The setting `mute` has no effect on {format_list(unmatched_ids)}: {skill.label} has no such task.")


def _check_task_changes(skill: SkillChange) -> Iterator[Finding | Note]:
    for diff in skill.suite_diff.task_diffs:
        task_id = f"{skill.label}/{diff.base.id}"
        if diff.head is None and not diff.base.skip_reason:
            message = f"Removes the task {task_id}, so it was not replayed."
            yield build_hold(f"{task_id}:removed", Reason.TASK_REMOVED, message, diff.base)
        for assertion in diff.removed_assertions:
            message = f'Removes the check "{assertion.label}" from {task_id}.'
            finding_id = f"{task_id}:{assertion.id[:8]}"
            yield build_hold(finding_id, Reason.CHECK_REMOVED, message, [diff.base.prompt, assertion])
        if diff.downgraded_calls:
            call_list = ", ".join(diff.downgraded_calls)
            message = f"Lowers the class of {call_list} in {task_id}. This review used the base's class."
            yield build_hold(f"{task_id}:lowered", Reason.CHECK_REMOVED, message, diff.downgraded_calls)
        if diff.is_rewritten:
            yield Note(f"Alters the task {task_id}, so both versions run.")
        else:
            for assertion in diff.superseded_assertions:
                yield Note(f'Alters the check "{assertion.label}" of {task_id}, so both versions run.')


def _check_inactive_tasks(skill: SkillChange) -> Iterator[Finding | Note]:
    """Hold each task that the pull request leaves unable to run, and report other affected tasks that do not run."""
    broken_tasks = [task for task in skill.suite_diff.added_tasks if task.skip_reason]
    for diff in skill.suite_diff.task_diffs:
        if diff.head and diff.head.skip_reason and not diff.base.skip_reason:
            broken_tasks.append(diff.head)
    for task in broken_tasks:
        task_id = f"{skill.label}/{task.id}"
        message = f"After this change, the task {task_id} cannot run: {task.skip_reason}"
        location = Location(task.source_path) if task.source_path else None
        yield build_hold(f"{task_id}:not-runnable", Reason.TASK_NOT_RUNNABLE, message, task.skip_reason, location)

    for planned in skill.affected_tasks:
        task, task_id = planned.task, f"{skill.label}/{planned.task.id}"
        if mute_reason := skill.get_mute_reason(task):
            yield build_mute_note(skill, task, mute_reason)
        elif task.skip_reason and planned.origin.is_blocking:
            key = compute_digest(task_id, task.skip_reason)
            message = f"The task {task_id} cannot run: {task.skip_reason}"
            yield Finding(task_id, key, Outcome.NOT_TESTED, Reason.TASK_NOT_RUNNABLE, message)


def _check_unreplayed_additions(skill: SkillChange) -> Iterator[Note]:
    extended_tasks = [diff.base for diff in skill.suite_diff.task_diffs if diff.added_assertions]
    replayed_ids = {planned.task.id for planned in skill.affected_tasks}
    task_ids = [task.id for task in (*skill.suite_diff.added_tasks, *extended_tasks) if task.id not in replayed_ids]
    if task_ids:
        yield Note(
            f"Adds or extends the tasks {format_list(task_ids)} of {skill.label}. They were not replayed, because "
            "both sides would be the same. `referee calibrate` runs them."
        )
