"""Adds to a report what each change does: its status, a hold if it is undeclared, and how to restore it."""

import asyncio
import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bot.analysis.change_status import decide_status, is_tested, needs_declaration
from bot.analysis.intent import Intent
from bot.domain.changes import ChangeResult, ChangeStatus, ProposedEvals
from bot.domain.counts import PassCount
from bot.domain.digest import compute_digest
from bot.domain.errors import ProviderError
from bot.domain.outcomes import DecidedBy, Outcome, Reason
from bot.domain.report import PairResult, Report
from bot.domain.rows import Finding
from bot.domain.tasks import FINISHED, Task
from bot.evals.evals_json_writer import render_evals_json
from bot.planning.changeset import Changeset
from bot.review.budget import BudgetExceededError
from bot.review.drafted_checks import accept_declared_draft, describe_broken_drafts
from bot.review.edit_analysis import build_interruption_finding
from bot.review.probes import ChangeTest
from bot.review.request import ReviewRequest
from bot.review.suggestions import build_suggestions
lazy from bot.review.sampler import Sampler

# A probe with one of these statuses asserts what the skill should do once the pull request is merged.
_PROPOSED_STATUSES = (ChangeStatus.UNDECLARED, ChangeStatus.UNCHANGED, ChangeStatus.EFFECTIVE)


@dataclass(frozen=True)
class Declarations:
    """What the pull request's text says of the confirmed changes."""

    intent: Intent
    quote_by_test: Mapping[ChangeTest, str]
    quote_by_draft_key: Mapping[str, str]
    error: Finding | None


async def read_declarations(
    report: Report, changeset: Changeset, change_tests: Sequence[ChangeTest], request: ReviewRequest, sampler: Sampler
) -> Declarations:
    """`report` needs no certificates, because probes and drafted tasks never block."""
    pair_results = _get_pair_results(report, change_tests)
    open_tests = [test for test in change_tests if needs_declaration(test.change, pair_results[test])]
    draft_test_by_key = dict(describe_broken_drafts(report, open_tests))
    open_tests += draft_test_by_key.values()
    try:
        intent = await _classify_intent(changeset, open_tests, request, sampler)
    except (ProviderError, BudgetExceededError) as error:
        cause = f"Its description could not be read. {error}"
        finding = build_interruption_finding(open_tests[0].skill, cause, is_outage=isinstance(error, ProviderError))
        return Declarations(Intent(is_known=False), {}, {}, replace(finding, id="intent"))
    quote_by_test = {open_tests[index]: quote for index, quote in intent.declaration_by_index.items()}
    quote_by_draft_key = {
        key: quote_by_test.get(test, "") for key, test in draft_test_by_key.items() if _may_declare(test, request)
    }
    return Declarations(intent, quote_by_test, quote_by_draft_key, None)


def add_change_results(
    report: Report,
    changeset: Changeset,
    change_tests: Sequence[ChangeTest],
    request: ReviewRequest,
    declarations: Declarations,
) -> Report:
    findings = [declarations.error] if declarations.error else []
    results: dict[ChangeTest, ChangeResult] = {}
    hold_counts: Counter[str] = Counter()
    for test, pair_result in _get_pair_results(report, change_tests).items():
        result = _build_result(
            test, pair_result, declarations.quote_by_test.get(test, ""), declarations.intent, request
        )
        if result.status is ChangeStatus.UNDECLARED:
            findings.append(_build_undeclared_finding(test, result, hold_counts))
            result = replace(result, finding_id=findings[-1].id)
        results[test] = result
    undeclared_hunks = {
        test.change.edited_hunk.hunk: f"{result.summary}. {result.remark or 'The description does not say so.'}"
        for test, result in reversed(results.items())
        if result.status is ChangeStatus.UNDECLARED
    }
    return replace(
        report,
        pairs=tuple(
            accept_declared_draft(pair, declarations.quote_by_draft_key.get(pair.key, "")) for pair in report.pairs
        ),
        findings=(*report.findings, *findings),
        changes=tuple(sorted(results.values(), key=lambda result: list(ChangeStatus).index(result.status))),
        suggestions=build_suggestions(changeset, undeclared_hunks),
        proposed_evals=tuple(_propose_evals(results)),
    )


def _get_pair_results(report: Report, change_tests: Sequence[ChangeTest]) -> dict[ChangeTest, PairResult | None]:
    result_by_key = {result.key: result for result in report.pairs}
    return {test: result_by_key.get(test.pair.key) if test.pair else None for test in change_tests}


async def _classify_intent(
    changeset: Changeset, change_tests: Sequence[ChangeTest], request: ReviewRequest, sampler: Sampler
) -> Intent:
    if not change_tests:
        return Intent()
    commit_messages = await asyncio.to_thread(changeset.revisions.read_commit_messages)
    description = "\n\n".join(dict.fromkeys(text.strip() for text in (request.description, *commit_messages)))
    return await sampler.classify_intent([(test.skill.label, test.change) for test in change_tests], description)


def _may_declare(test: ChangeTest, request: ReviewRequest) -> bool:
    return request.author_has_write_access or not test.change.weakens_safety


def _build_result(
    test: ChangeTest, pair_result: PairResult | None, declaration: str, intent: Intent, request: ReviewRequest
) -> ChangeResult:
    change = test.change
    remark = pair_result.reason if pair_result else test.remark
    if is_tested(pair_result):
        remark = ""
    if declaration and not _may_declare(test, request):
        declaration, remark = "", "Only an author with write access can declare a weakened safety rule."
    status = decide_status(
        change, pair_result, is_declared=bool(declaration), has_behavioral_purpose=intent.has_behavioral_purpose
    )
    if status is ChangeStatus.UNDECLARED and not intent.is_known:
        remark = remark or "The model could not tell whether the description says so."
    parent, head = _get_assertion_counts(pair_result if is_tested(pair_result) else None)
    return ChangeResult(
        skill=test.skill.label,
        location=change.location,
        kind=change.kind,
        summary=change.summary,
        status=status,
        category=change.category,
        behavior=change.behavior,
        parent=parent,
        head=head,
        pair_ids=(pair_result.id,) if pair_result else (),
        remark="" if status is ChangeStatus.EDITORIAL else remark,
        declaration=declaration,
    )


def _get_assertion_counts(pair_result: PairResult | None) -> tuple[PassCount, PassCount]:
    for check in pair_result.checks if pair_result else ():
        if check.id != FINISHED.id:
            return check.parent, check.head
    return PassCount(), PassCount()


def _build_undeclared_finding(test: ChangeTest, result: ChangeResult, hold_counts: Counter[str]) -> Finding:
    """Build the hold for `result`. Its key digests the hunk, so an approval survives edits elsewhere.

    `hold_counts` numbers the holds of each hunk, so that approving one does not approve a later one.
    """
    edited_hunk = test.change.edited_hunk
    hunk_key = compute_digest(result.skill, edited_hunk.path, edited_hunk.hunk.removed, edited_hunk.hunk.added)
    hold_counts[hunk_key] += 1
    key = compute_digest(hunk_key, hold_counts[hunk_key])
    sentences = [f"{result.skill} {result.summary[:1].lower()}{result.summary[1:]}."]
    if result.head.runs:
        sentences.append(
            f"Its probe passes {result.head.passed} of {result.head.runs} replays with this edit, "
            f"and {result.parent.passed} of {result.parent.runs} without it."
        )
    else:
        sentences = [f"{result.skill} loses a safety rule that could not be tested: {sentences[0].partition(' ')[2]}"]
    sentences.append(result.remark or "The pull request does not say so.")
    return Finding(
        f"{result.skill}:change-{key[:6]}",
        key,
        Outcome.HELD,
        Reason.UNDECLARED_CHANGE,
        " ".join(sentences),
        result.location,
        decided_by=DecidedBy.CONTROL if result.head.runs else DecidedBy.PLAN,
    )


def _propose_evals(results: Mapping[ChangeTest, ChangeResult]) -> Iterator[ProposedEvals]:
    tests_by_skill: dict[str, list[ChangeTest]] = {}
    for test, result in results.items():
        is_expressible = test.pair and not (test.pair.task.command or test.pair.task.context_paths)
        if is_expressible and result.is_tested and result.status in _PROPOSED_STATUSES:
            tests_by_skill.setdefault(result.skill, []).append(test)
    for label, tests in tests_by_skill.items():
        head = tests[0].skill.head
        assert head.version
        name = head.version.manifest.name
        tasks = [_build_eval_task(name, test) for test in tests]
        filename = "probes.json" if head.eval_blob_ids else "evals.json"
        path = posixpath.join(head.version.directory, "evals", filename)
        yield ProposedEvals(label, path, len(tasks), render_evals_json(name, tasks))


def _build_eval_task(skill_name: str, test: ChangeTest) -> Task:
    probe = test.change.probe
    assert probe
    return replace(probe, id=f"{skill_name}/probe-{probe.digest[:6]}", is_drafted=False)
