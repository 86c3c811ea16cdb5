"""`referee tasks`: list the skills and tasks of a checkout, and everything that was skipped."""

from collections.abc import Iterable
from pathlib import Path

from bot.domain.tasks import Task
from bot.planning.local_inventory import Inventory, SkillSummary, load_inventory
from bot.report.conclusion import ExitStatus
from bot.text.phrases import format_count
from handlers.cli.output import print_error, print_json, print_line


def run_command(path: Path, output_format: str) -> ExitStatus:
    inventory = load_inventory(path)
    if output_format == "json":
        print_json({"skills": [_encode_skill(skill) for skill in inventory.skills], "skipped": inventory.skip_reasons})
    else:
        _print_inventory(inventory)
    errors = [skill.evals_error for skill in inventory.skills if skill.evals_error]
    for error in errors:
        print_error(error)
    return ExitStatus.COULD_NOT_RUN if errors else ExitStatus.PASS


def _encode_skill(skill: SkillSummary) -> dict[str, object]:
    return {
        "name": skill.name,
        "path": skill.path,
        "tasks": [_encode_task(task) for task in skill.tasks],
        "skipped": skill.skip_reasons,
    }


def _encode_task(task: Task) -> dict[str, object]:
    return {
        "id": task.id,
        "prompt": task.prompt,
        "checks": [{"type": assertion.type, "label": assertion.label} for assertion in task.assertions],
        "trigger": task.is_trigger,
        "tools": [tool.name for tool in task.tools],
        "files": [file.path for file in task.files],
        "source": task.source_path,
        "skipped": task.skipped_checks,
        "skip_reason": task.skip_reason or None,
        "follow_ups": task.follow_ups,
        "setup": task.setup_commands,
    }


def _print_inventory(inventory: Inventory) -> None:
    task_count = 0
    skipped_count = len(inventory.skip_reasons)
    for skill in inventory.skills:
        _print_skill(skill)
        task_count += len(skill.tasks)
        skipped_count += len(skill.skip_reasons) + sum(len(task.skipped_checks) for task in skill.tasks)
    _print_skip_reasons(inventory.skip_reasons, indent=0)
    skill_count = len(inventory.skills)
    print_line(f"{format_count(skill_count, 'skill')}, {format_count(task_count, 'task')}, {skipped_count:,} skipped")


def _print_skill(skill: SkillSummary) -> None:
    if skill.tasks or skill.skip_reasons:
        summary = format_count(len(skill.tasks), "task")
    else:
        summary = "no tasks; a review drafts some"
    print_line(f"{skill.name} ({skill.path or '.'}): {summary}")
    for task in skill.tasks:
        suffix = ", trigger" if task.is_trigger else ""
        if task.follow_ups:
            suffix += f", {len(task.follow_ups) + 1} turns"
        if task.skip_reason:
            suffix += ", cannot run"
        print_line(f"{task.id}: {format_count(len(task.assertions), 'check')}{suffix}", indent=1)
        _print_skip_reasons(task.skipped_checks, indent=2)
    _print_skip_reasons(skill.skip_reasons, indent=1)


def _print_skip_reasons(reasons: Iterable[str], indent: int) -> None:
    for reason in reasons:
        print_line(f"skipped: {reason}", indent)
