"""`referee benchmark`: each skill with and without itself, and across two models or harnesses."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

from bot.config import Config, load_config
from bot.domain.benchmarks import Benchmark
from bot.domain.errors import RefereeError
from bot.domain.outcomes import Verdict
from bot.domain.usage import Usage
from bot.gate.verdict import compute_verdict
from bot.planning.local_inventory import Inventory
from bot.report.benchmark_output import describe_lift, encode_benchmark, list_differences
from bot.report.conclusion import ExitStatus
from bot.review.benchmark import SkillBenchmarkRun
from bot.review.cost_estimate import format_estimate
from handlers.cli.local_service import create_local_request, open_review_service
from handlers.cli.output import display_progress, print_json, print_line
from handlers.cli.skill_selection import select_skills
lazy from bot.report.html import render_benchmark_page

_STATUS_BY_VERDICT = {Verdict.PASS: ExitStatus.PASS, Verdict.WARN: ExitStatus.WARN, Verdict.BLOCK: ExitStatus.BLOCK}


def run_command(
    path: Path,
    output_format: str,
    run_count: int,
    skill_names: Sequence[str],
    other_model: str | None,
    other_harness: str | None,
    html_path: Path | None,
    dry_run: bool,
) -> ExitStatus:
    if html_path and not html_path.parent.is_dir():
        raise RefereeError(f"--html: there is no directory {html_path.parent}.")
    configs = [load_config()]
    if other_model or other_harness:
        configs.append(_derive_config(configs[0], other_model, other_harness))
    benchmark = asyncio.run(_run_benchmark(select_skills(path, skill_names), configs, run_count, dry_run))
    if benchmark is None:
        return ExitStatus.PASS
    if output_format == "json":
        print_json(encode_benchmark(benchmark))
    else:
        _print_benchmark(benchmark)
    if html_path:
        html_path.write_text(render_benchmark_page(benchmark), encoding="utf-8")
    if error := next((skill.error for skill in benchmark.skills if skill.error), None):
        raise RefereeError(f"The results are incomplete; run the command again to continue. {error}")
    return _STATUS_BY_VERDICT[compute_verdict(pair for skill in benchmark.skills for pair in skill.comparison)]


def _derive_config(config: Config, model: str | None, harness: str | None) -> Config:
    """Return `config` with another agent `model` or `harness`. The judges stay, so that both are graded alike."""
    changes: dict[str, object] = {}
    if model and model != config.model:
        changes |= {"model": model, "model_price": None}
        if not config.judge_model:
            changes |= {"judge_model": config.model, "judge_model_price": config.model_price}
    if harness and harness != config.harness:
        changes |= {"harness": harness, "harness_command": config.harness_command if harness == "command" else None}
    if not changes:
        raise RefereeError("--against-model or --against-harness must differ from REFEREE_MODEL or REFEREE_HARNESS.")
    return config.model_copy(update=changes)


async def _run_benchmark(
    inventory: Inventory, configs: Sequence[Config], run_count: int, dry_run: bool
) -> Benchmark | None:
    """Print the estimate, and unless `dry_run` is set, measure each skill of `inventory` that has tasks."""
    skills = [skill for skill in inventory.skills if skill.tasks]
    if not skills:
        raise RefereeError("No skill here has tasks. `referee draft` writes some.")
    async with AsyncExitStack() as exit_stack:
        samplers = []
        for config in configs:
            service = await exit_stack.enter_async_context(open_review_service(config))
            request = create_local_request(inventory.root)
            samplers.append(await service.create_sampler(request, inventory.settings, is_preview=dry_run))
        runs = [SkillBenchmarkRun(skill, samplers, run_count) for skill in skills]
        estimate = sum([await run.estimate_usage() for run in runs], Usage())
        remark = " Tasks on which the two differ take more." if len(configs) > 1 else ""
        print(
            f"The benchmark will take {format_estimate(estimate)}.{remark}", file=sys.stdout if dry_run else sys.stderr
        )
        if dry_run:
            return None
        with display_progress() as report_progress:
            results = [await run.measure_skill(report_progress) for run in runs]
        usage = sum([await sampler.budget_tracker.load_usage() for sampler in samplers], Usage())
    names = tuple(f"{config.model} ({config.harness})" for config in configs)
    return Benchmark(names, run_count, tuple(results), usage)


def _print_benchmark(benchmark: Benchmark) -> None:
    for skill in benchmark.skills:
        print_line(skill.skill)
        for configuration, lift in zip(benchmark.configurations, skill.lifts, strict=True):
            print_line(f"{configuration}: {describe_lift(lift)}", indent=1)
        differences = list_differences(skill)
        for label, description in differences:
            print_line(f"{label}: {description}", indent=1)
        if skill.comparison and not differences:
            print_line("No task differs between the two by more than noise.", indent=1)
