"""`referee draft`: have the model write evals/evals.json for skills that have no tasks."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bot.domain.tasks import CoverageGap, Task
from bot.evals.evals_json_writer import render_evals_json
from bot.planning.local_inventory import Inventory
from bot.report.conclusion import ExitStatus
from bot.text.phrases import format_count
from handlers.cli.local_service import create_local_request, open_review_service
from handlers.cli.output import display_progress, print_error, print_line
from handlers.cli.skill_selection import select_skills


@dataclass(frozen=True)
class _DraftTarget:
    skill_name: str
    coverage_gap: CoverageGap
    evals_path: Path


def run_command(path: Path, skill_names: Sequence[str]) -> ExitStatus:
    inventory = select_skills(path, skill_names)
    targets = _select_targets(inventory)
    if not targets:
        return ExitStatus.PASS

    drafts = asyncio.run(_draft_tasks(inventory, targets))
    for target, tasks in zip(targets, drafts, strict=True):
        if not tasks:
            print_error(f"{target.skill_name}: the model returned no usable task.")
            continue
        target.evals_path.parent.mkdir(exist_ok=True)
        target.evals_path.write_text(render_evals_json(target.skill_name, tasks), encoding="utf-8")
        relative_path = target.evals_path.relative_to(inventory.root)
        print_line(f"{relative_path}: {format_count(len(tasks), 'model-written task')}")
    if any(drafts):
        print_line("Read them before you commit them: once on the base branch, they can block.")
    return ExitStatus.PASS if all(drafts) else ExitStatus.COULD_NOT_RUN


def _select_targets(inventory: Inventory) -> list[_DraftTarget]:
    """Return the skills of `inventory` that need tasks, and print one line that counts the others.

    A skill is skipped if writing its evals file would overwrite a file or follow a symlink.
    """
    targets = []
    skipped_names = []
    for skill in inventory.skills:
        evals_path = inventory.root / skill.path / "evals/evals.json"
        if skill.coverage_gap and not evals_path.exists() and evals_path.resolve() == evals_path:
            targets.append(_DraftTarget(skill.name, skill.coverage_gap, evals_path))
        else:
            skipped_names.append(skill.name)
    if len(skipped_names) == 1:
        print_line(f"{skipped_names[0]}: skipped, as it has tasks or an evals file, or cannot be read")
    elif skipped_names:
        print_line(f"{len(skipped_names):,} skills skipped, as they have tasks or an evals file, or cannot be read")
    return targets


async def _draft_tasks(inventory: Inventory, targets: Sequence[_DraftTarget]) -> list[tuple[Task, ...]]:
    async with open_review_service() as service:
        sampler = await service.create_sampler(create_local_request(inventory.root), inventory.settings)
        with display_progress() as report_progress:
            report_progress("Drafting tasks")
            return await asyncio.gather(*(sampler.draft_tasks(target.coverage_gap) for target in targets))
