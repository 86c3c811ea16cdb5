"""The output of `referee review --dry-run`."""

from dataclasses import asdict

from bot.domain.plan import Pair
from bot.review.cost_estimate import format_estimate
from bot.review.service import ReviewPreview
from bot.text.phrases import format_count
from handlers.cli.output import print_json, print_line


def print_preview(preview: ReviewPreview, output_format: str) -> None:
    if output_format == "json":
        print_json(_encode_preview(preview))
        return
    _print_plan(preview)
    print_line()
    _print_estimate(preview)


def _print_plan(preview: ReviewPreview) -> None:
    print_line(f"{format_count(len(preview.plan.pairs), 'pair')} to replay")
    for pair in preview.plan.pairs:
        blocking_count = sum(check.origin.is_blocking for check in pair.checks)
        print_line(f"- {pair.id}: {format_count(len(pair.checks), 'check')}, {blocking_count} blocking")
    for label in preview.analyzed_skills:
        print_line(f"- {label}: a change analysis, and hold-only probes of the rules that it finds")
    for gap in preview.gaps:
        print_line(f"- {gap.skill}: tasks that the model drafts, hold-only")
    for finding in preview.plan.findings:
        print_line(f"- {finding.id}: {finding.outcome}. {finding.reason}")
    for note in preview.plan.notes:
        print_line(f"- Note: {note.text}")


def _print_estimate(preview: ReviewPreview) -> None:
    if preview.estimate.tokens:
        cost = format_estimate(preview.estimate)
        print_line(f"The first round would cost {cost}. Probes, drafted tasks and contested pairs cost more.")
    else:
        print_line("The first round needs no model call.")
    if preview.exceeded_limit:
        print_line(f"That would exceed {preview.exceeded_limit}, so part of the edit would go untested.")


def _encode_preview(preview: ReviewPreview) -> dict[str, object]:
    findings = [
        {"id": finding.id, "outcome": finding.outcome, "reason": finding.reason} for finding in preview.plan.findings
    ]
    return {
        "pairs": [_encode_pair(pair) for pair in preview.plan.pairs],
        "findings": findings,
        "drafts": [gap.skill for gap in preview.gaps],
        "analyses": list(preview.analyzed_skills),
        "notes": [note.text for note in preview.plan.notes],
        "estimate": asdict(preview.estimate),
        "over_budget": preview.exceeded_limit,
    }


def _encode_pair(pair: Pair) -> dict[str, object]:
    checks = [{"label": check.label, "blocking": check.origin.is_blocking} for check in pair.checks]
    return {"id": pair.id, "checks": checks}
