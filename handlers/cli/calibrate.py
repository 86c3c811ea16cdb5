"""`referee calibrate`: replay skills against themselves to measure their noise."""

import asyncio
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bot.domain.digest import compute_digest
from bot.domain.errors import RefereeError
from bot.domain.plan import Plan
from bot.domain.replays import Side
from bot.domain.settings import Settings
from bot.domain.usage import Usage
from bot.gate.calibration import Calibration, CheckNoise, calibrate_plan
from bot.planning.local_inventory import Inventory, SkillSummary
from bot.report.conclusion import ExitStatus
from bot.review.cost_estimate import format_estimate
from bot.review.sampler import Sampler
from bot.text.phrases import format_count
from handlers.cli.local_service import create_local_request, open_review_service
from handlers.cli.output import display_progress, print_json, print_line
from handlers.cli.skill_selection import select_skills


@dataclass(frozen=True)
class _SkillResult:
    skill_name: str
    calibration: Calibration
    review_cost: Usage | None  # The expected cost of reviewing a harmless edit.


def run_command(path: Path, output_format: str, run_count: int, skill_names: Sequence[str]) -> ExitStatus:
    results = asyncio.run(_calibrate_skills(select_skills(path, skill_names), run_count))
    if output_format == "json":
        print_json({"skills": [_encode_result(result) for result in results]})
    else:
        for result in results:
            _print_result(result)
    for result in results:
        if result.calibration.error:
            raise RefereeError(f"The results are incomplete. {result.calibration.error}")
    return ExitStatus.PASS


async def _calibrate_skills(inventory: Inventory, run_count: int) -> list[_SkillResult]:
    """Calibrate each skill of `inventory` that has tasks. Raises RefereeError if none has."""
    request = create_local_request(inventory.root)
    skills = [skill for skill in inventory.skills if skill.tasks]
    if not skills:
        raise RefereeError("No skill here has tasks. `referee draft` writes some.")
    async with open_review_service() as service:
        sampler = await service.create_sampler(request, inventory.settings)
        plans = [_build_calibration_plan(skill, sampler, inventory.settings, request.attempt_id) for skill in skills]
        await _print_estimate(plans, sampler, run_count)
        results = []
        for skill, plan in zip(skills, plans, strict=True):
            results.append(await _calibrate_skill(skill.name, plan, sampler, run_count))
            if results[-1].calibration.error and not results[-1].calibration.replay_count:
                break  # The budget is spent or the provider is down.
    return results


async def _print_estimate(plans: Sequence[Plan], sampler: Sampler, run_count: int) -> None:
    requests = [(pair, Side.HEAD, index) for plan in plans for pair in plan.pairs for index in range(run_count)]
    estimate = await sampler.estimate_unstored_replays(requests)
    message = f"Calibration will take {format_estimate(estimate)}."
    if exceeded_limit := await sampler.budget_tracker.find_exceeded_limit(estimate):
        message += f" That exceeds {exceeded_limit}, so it may stop early: lower --runs or select a --skill."
    print(message, file=sys.stderr)


def _build_calibration_plan(skill: SkillSummary, sampler: Sampler, settings: Settings, attempt_id: str) -> Plan:
    """Build a plan whose pair keys include `attempt_id`, because stored replays would hide a change in the model."""
    pairs = tuple(replace(pair, key=compute_digest(pair.key, attempt_id)) for pair in skill.build_pairs(sampler.policy))
    instructions = tuple({pair.head.loaded.body for pair in pairs if pair.head.loaded})
    return Plan(sampler.policy, settings, pairs, instructions=instructions)


async def _calibrate_skill(skill_name: str, plan: Plan, sampler: Sampler, run_count: int) -> _SkillResult:
    usage_before = await sampler.budget_tracker.load_usage()
    with display_progress() as report_progress:
        calibration = await calibrate_plan(plan, sampler.sample_replay, run_count, report_progress)
    usage_after = await sampler.budget_tracker.load_usage()
    if calibration.review_replays is None:
        return _SkillResult(skill_name, calibration, None)

    scale_factor = calibration.review_replays / calibration.replay_count
    review_cost = Usage(
        replays=round(calibration.review_replays),
        tokens=round(scale_factor * (usage_after.tokens - usage_before.tokens)),
        usd=scale_factor * (usage_after.usd - usage_before.usd),
    )
    return _SkillResult(skill_name, calibration, review_cost)


def _print_result(result: _SkillResult) -> None:
    print_line(result.skill_name)
    for noise in result.calibration.checks:
        pass_ratio = f"{noise.count.passed}/{noise.count.runs}"
        print_line(f"{pass_ratio} {noise.task}: {noise.check} ({_describe_noise(noise)})", indent=1)
    if result.calibration.error:
        print_line(f"Stopped after {format_count(result.calibration.replay_count, 'replay')}.", indent=1)
    if result.review_cost is None:
        return
    print_line(
        f"Reviews of harmless edits would cost {format_estimate(result.review_cost)} each; "
        f"{result.calibration.stop_rate:.0%} of them would not pass.",
        indent=1,
    )


def _describe_noise(noise: CheckNoise) -> str:
    if noise.never_passes:
        return "never passes"
    if noise.flip_rate:
        return f"noisy: two replays disagree {noise.flip_rate:.0%} of the time"
    if not noise.count.runs:
        return "could not be graded"
    return "stable"


def _encode_result(result: _SkillResult) -> dict[str, object]:
    review = None
    if cost := result.review_cost:
        stop_rate = result.calibration.stop_rate
        review = {"replays": cost.replays, "tokens": cost.tokens, "usd": cost.usd, "stopped": stop_rate}
    return {
        "name": result.skill_name,
        "checks": [_encode_noise(noise) for noise in result.calibration.checks],
        "review": review,
        "error": result.calibration.error or None,
    }


def _encode_noise(noise: CheckNoise) -> dict[str, object]:
    return {
        "task": noise.task,
        "check": noise.check,
        "passed": noise.count.passed,
        "runs": noise.count.runs,
        "flip_rate": noise.flip_rate,
        "never_passes": noise.never_passes,
    }
