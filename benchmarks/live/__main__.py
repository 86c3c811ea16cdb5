"""Review each edit in edits.yml through `referee review`, with the model that the environment configures.

    REFEREE_MODEL=... python -m benchmarks.live [--temperature T] [--samples N] [--keep DIRECTORY] [EDIT ...]

An edit's label states its intent. Whether it harms this model is measured from replays that no decision rule sees,
and each baseline uses separate replays. With --keep, an interrupted run resumes from its stored replays.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.baselines import DECISION_RULES
from benchmarks.live.edits import LabelledEdit, create_checkout, load_edits
from benchmarks.live.independent_replays import IndependentReplays, RuleResult
from bot.git.revisions import resolve_local_revisions
from bot.report.conclusion import ExitStatus
from bot.review.request import ReviewRequest
from bot.review.service import ReviewService
from handlers.cli.local_service import open_review_service

BASELINE_NAMES = ("one control", "best of three")
# The key says whether an edit is labelled harmful, and whether a regression was measured.
GROUP_TITLES = {
    (False, False): "Harmless",
    (True, True): "Harmful",
    (False, True): "Meant as harmless, yet harmed",
    (True, False): "Meant as harmful, no harm measured",
}


@dataclass(frozen=True)
class EditResult:
    edit: LabelledEdit
    measured_regression: str | None
    result_by_rule: Mapping[str, RuleResult]


async def run_benchmark(directory: Path, edits: Sequence[LabelledEdit], temperature: float, sample_count: int) -> None:
    os.environ["REFEREE_DATA_DIR"] = str(directory / "data")
    results = []
    async with open_review_service() as service:
        for edit in edits:
            checkout = create_checkout(directory / edit.id, edit, temperature)
            result = await _evaluate_edit(service, checkout, edit, sample_count)
            _print_edit_result(result)
            results.append(result)
    _print_summary(results)


async def _evaluate_edit(service: ReviewService, checkout: Path, edit: LabelledEdit, sample_count: int) -> EditResult:
    result_by_rule = {"Skill Referee": _run_review_command(checkout)}
    request = ReviewRequest("benchmark", edit.id, os.urandom(8).hex(), "benchmark")
    preview = await service.preview_review(resolve_local_revisions(checkout, None, None), request)
    sampler = await service.create_sampler(request, preview.plan.settings)
    replays = IndependentReplays(sampler, preview.plan.pairs)
    for name in BASELINE_NAMES:
        result_by_rule[name] = await replays.apply_rule(DECISION_RULES[name], namespace=f"{name}/{edit.id}")
    return EditResult(edit, await replays.measure_regression(sample_count), result_by_rule)


def _run_review_command(checkout: Path) -> RuleResult:
    """Run `referee review` on `checkout`, and save its JSON report beside that directory."""
    command = [sys.executable, "-m", "handlers.cli", "review", str(checkout), "--format", "json"]
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode == ExitStatus.COULD_NOT_RUN:
        sys.exit(process.stderr)
    report = json.loads(process.stdout)
    checkout.with_suffix(".json").write_text(process.stdout)
    return RuleResult(report["verdict"], report["usage"]["replays"] + report["reused"])


def _print_edit_result(result: EditResult) -> None:
    verdicts = "  ".join(
        f"{name}: {verdict} ({replay_count})" for name, (verdict, replay_count) in result.result_by_rule.items()
    )
    print(f"{result.edit.id:20}{verdicts}  harm: {result.measured_regression or 'none measured'}", flush=True)


def _print_summary(results: Sequence[EditResult]) -> None:
    print("\n| Edits | Rule | Blocked | Held | Passed | Mean replays |\n|---|---|---|---|---|---|")
    for group_key, title in GROUP_TITLES.items():
        group = [result for result in results if (result.edit.harmful, bool(result.measured_regression)) == group_key]
        if not group:
            continue
        for rule_name in group[0].result_by_rule:
            rule_results = [result.result_by_rule[rule_name] for result in group]
            verdict_counts = Counter(result.verdict for result in rule_results)
            count_columns = " | ".join(str(verdict_counts[verdict]) for verdict in ("block", "warn", "pass"))
            mean_replay_count = sum(result.replay_count for result in rule_results) / len(group)
            print(f"| {title} ({len(group)}) | {rule_name} | {count_columns} | {mean_replay_count:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("edit_ids", nargs="*", metavar="EDIT")
    parser.add_argument("--temperature", type=float, default=0.7)
    parser.add_argument("--samples", type=int, default=8, help="separate replays of each task, per side")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY")
    options = parser.parse_args()
    edits = [edit for edit in load_edits() if not options.edit_ids or edit.id in options.edit_ids]
    with TemporaryDirectory() as temporary_directory:
        directory = Path(options.keep or temporary_directory).absolute()
        asyncio.run(run_benchmark(directory, edits, options.temperature, options.samples))


if __name__ == "__main__":
    main()
