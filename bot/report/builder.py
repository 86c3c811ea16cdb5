"""Builds the report from the gate's decision."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bot.domain.certificates import Certificate
from bot.domain.outcomes import Verdict
from bot.domain.plan import Note, Origin, Plan
from bot.domain.report import Report
from bot.domain.rows import sort_rows
from bot.gate.coverage import measure_coverage
from bot.gate.decision import decide_review
from bot.gate.pair_analysis import PairAnalysis
from bot.gate.pair_samples import SamplesByPair
from bot.gate.side_effect_checks import list_hard_calls
from bot.gate.verdict import compute_verdict, is_allowed_untested
from bot.report.coverage_messages import build_coverage_finding, describe_coverage
from bot.report.headline import write_headline
from bot.report.pair_results import build_pair_result
from bot.report.reason_messages import describe_call
from bot.text.phrases import format_list, quote_text


def build_report(plan: Plan, samples_by_pair: SamplesByPair, certificates: Sequence[Certificate] = ()) -> Report:
    decision = decide_review(plan, samples_by_pair, certificates)
    coverage = measure_coverage(decision.pairs)
    notes = list(plan.notes)
    for pair_decision in decision.pairs:
        notes += _build_notes(pair_decision.analysis)
    report = Report(
        verdict=Verdict.WARN,
        headline="",
        pairs=tuple(build_pair_result(plan, pair_decision) for pair_decision in decision.pairs),
        findings=(*map(build_coverage_finding, decision.coverage_holds), *plan.findings),
        approval_code=plan.content_digest,
        coverage=describe_coverage(coverage),
        always_failing_task_count=coverage.always_failing_task_count,
        notes=tuple(notes),
        certificates=tuple(certificates),
        policy=plan.policy,
        settings=plan.settings,
    )
    return update_verdict(report)


def update_verdict(report: Report) -> Report:
    """Return `report` with its rows sorted, and with the verdict and headline that they imply."""
    rows = report.rows
    updated = replace(
        report,
        verdict=compute_verdict(rows),
        pairs=sort_rows(report.pairs),
        findings=sort_rows(report.findings),
        untested=is_allowed_untested(rows, report.settings),
    )
    return replace(updated, headline=write_headline(updated))


def _build_notes(analysis: PairAnalysis) -> Iterator[Note]:
    pair = analysis.pair
    if pair.is_new_skill and (calls := list_hard_calls(analysis.samples.head)):
        yield Note(f"{pair.id}: the new skill calls {format_list(map(describe_call, calls))}.")
    for check in analysis.checks:
        if check.origin is Origin.SUPERSEDED and check.table.head_passed and not check.table.head_failed:
            yield Note(f"{pair.id}: the check {quote_text(check.label)} was altered; its old version still passes.")
