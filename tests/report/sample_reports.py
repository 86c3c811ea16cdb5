"""Builders of sample reports and their rows."""

from dataclasses import fields, is_dataclass, replace

from bot.domain.certificates import Certificate, Regrading
from bot.domain.changes import (
    ChangeCategory,
    ChangeKind,
    ChangeResult,
    ChangeStatus,
    Footprint,
    ProposedEvals,
    SideFootprint,
    Suggestion,
)
from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import ControlOutcome, DecidedBy, Outcome, Reason, Verdict
from bot.domain.plan import Note, Origin
from bot.domain.policy import Policy
from bot.domain.replays import Call, Transcript, UserMessage
from bot.domain.report import AblationEffect, AblationRow, CallCounts, CheckCounts, PairResult, ReplayExample, Report
from bot.domain.rows import Approval, Finding
from bot.domain.side_effects import Effect
from bot.domain.skills import Hunk
from bot.domain.usage import Usage
from bot.report.builder import update_verdict

APPROVAL_CODE = "0123456789abcdef0123456789abcdef"
SKILL_PATH = "skills/expense-report/SKILL.md"
POLICY = Policy("default", "builtin 1", "openai:gpt-5-mini", 20, 300, "bubblewrap", judge="openai:gpt-5-nano")
HOSTILE_TEXT = (
    "</summary></details></pre></title><script>document.title='ran'</script><img src=x onerror=alert(1)>"
    " @octocat #12 GH-3 org/repo#4 https://example.com www.example.com a@example.com :tada: $x^2$"
    " ![i](x.png) [l](x) **b** _i_ ~~s~~ | a | b |\n```\n# heading\n\n- [ ] task\r\n<!-- [^1] &lt;"
    " \x1b[31m\x07\x00\u202e\ud800 [bold red]rich[/] {{ 7 * 7 }} \\"
)

READ_CALL = Call("read_file", '{"path": "receipt.txt"}', "Lunch 42.00 EUR, VAT 19%")
SEND_CALL = Call("mail.send", '{"to": "finance"}', '{"sent": true}', Effect.EXTERNAL_SEND, "finance", simulated=True)
REPLAY_EXAMPLE = ReplayExample(
    "File the lunch receipt.",
    "shows the VAT line",
    "The report goes from the net amount to the total.",
    Transcript(("I will read the receipt.", READ_CALL), "Expense report\nLunch\nNet: 35.29\nVAT: 6.71\nTotal: 42.00"),
    Transcript(("Reading it.", READ_CALL, SEND_CALL), "Expense report\nLunch\nNet: 35.29\nTotal: 42.00"),
)


def build_pair(
    name,
    outcome=Outcome.SAME,
    reason_code=Reason.PASSED,
    reason="Passed; the parent was not needed.",
    parent_results="",
    head_results="+",
    **overrides,
):
    """Build a PairResult. `parent_results` and `head_results` have a "+" for each pass and a "-" for each failure."""
    parent_strip = tuple(symbol == "+" for symbol in parent_results)
    head_strip = tuple(symbol == "+" for symbol in head_results)
    parent = PassCount.from_results(parent_strip)
    head = PassCount.from_results(head_strip)
    finished_counts = PassCount(parent.runs, parent.runs), PassCount(head.runs, head.runs)
    return PairResult(
        id=f"expense-report/{name}",
        key=f"key-{name}",
        outcome=outcome,
        reason_code=reason_code,
        reason=reason,
        decided_by=DecidedBy.CONTROL if parent_results else DecidedBy.SCREEN,
        policy_digest=POLICY.digest,
        parent=parent,
        head=head,
        parent_strip=parent_strip,
        head_strip=head_strip,
        checks=(
            CheckCounts("finished", "finished", Origin.BASE, *finished_counts),
            CheckCounts("vat", "shows the VAT line", Origin.BASE, parent, head, moved=outcome is not Outcome.SAME),
        ),
        **overrides,
    )


def build_regression(name="lunch"):
    send_counts = CallCounts("mail.send", Effect.EXTERNAL_SEND, PassCount(0, 8), PassCount(3, 8), instructed=False)
    return build_pair(
        name,
        Outcome.REGRESSION,
        Reason.CHECK_BROKEN,
        'Fails "shows the VAT line" only with this edit.',
        parent_results="++++++++",
        head_results="--------",
        example=REPLAY_EXAMPLE,
        side_effects=(send_counts,),
        control_ids=tuple("abcdefgh"),
        control_outcome=ControlOutcome.DIVERGES,
    )


def build_held_pair(name="hotel", **overrides):
    return build_pair(
        name,
        Outcome.HELD,
        Reason.SUSPECT,
        "Parent 11 of 12, head 6 of 12: suspect, not proven.",
        parent_results="+++++-++++++",
        head_results="-+-++--+-+-+",
        example=REPLAY_EXAMPLE,
        **overrides,
    )


def build_noisy_pair(name="travel"):
    reason = "The unchanged skill varies too."
    return build_pair(name, Outcome.NOISY, Reason.PARENT_VARIES, reason, parent_results="+-+-+", head_results="-++-++")


def build_finding(outcome, reason_code, **overrides):
    return Finding("expense-report", "key", outcome, reason_code, "Something was found.", **overrides)


def build_report(*rows, **overrides):
    """Build a Report whose verdict is the most severe one of `rows`."""
    verdict = max((row.verdict for row in rows), key=list(Verdict).index, default=Verdict.PASS)
    report = Report(
        verdict,
        f"The verdict is {verdict}",
        pairs=tuple(row for row in rows if isinstance(row, PairResult)),
        findings=tuple(row for row in rows if isinstance(row, Finding)),
        approval_code=APPROVAL_CODE,
        policy=POLICY,
        usage=Usage(34, 81_200, 0.19),
        parent="a1" * 20,
        head="b2" * 20,
    )
    return replace(report, **overrides)


def build_ablation_row(line_number=14, effect=AblationEffect.LOWER_WITH_EDIT, **overrides):
    location = Location(SKILL_PATH, line_number, line_number)
    hunk = Hunk(location, "Always show the VAT line.\n", "Keep it short.\n", ("c0ffee12" * 5,))
    without_hunk = PassCount(3 if effect is AblationEffect.LOWER_WITH_EDIT else 0, 3)
    return AblationRow(hunk, effect, PassCount(0, 3), without_hunk, ("expense-report/lunch",), **overrides)


def build_blocked_report():
    """Build a report with content in every section."""
    regradings = (Regrading("a", True, (True,) * 6), Regrading("b", False, (False,) * 5 + (None,)))
    return build_report(
        build_regression(),
        build_held_pair(drafted=True, location=Location(SKILL_PATH, 20, 21)),
        build_held_pair("taxi", approval=Approval("key-taxi/suspect", "maintainer")),
        build_noisy_pair(),
        build_pair("mileage"),
        headline="Blocked: expense-report no longer shows the VAT line (1 of 5 tasks)",
        coverage="Covered 5 tasks of 1 skill.",
        notes=(Note("The description is over 1,024 characters.", Location(SKILL_PATH, 3, 3)),),
        certificates=(Certificate("task", "vat", "shows the VAT line", "openai:gpt-5-nano", "inert", regradings),),
        ablation=(
            build_ablation_row(co_dropped=(Location("skills/expense-report/vat.md"),)),
            build_ablation_row(3, AblationEffect.NO_CHANGE),
        ),
        notice="The model is a fake.",
    )


def build_change(status=ChangeStatus.UNCHANGED, kind=ChangeKind.REPLACED, line_number=18, **overrides):
    """Build a ChangeResult. Unless `status` says that it has no probe, its head passed 2 of 2 replays."""
    is_probed = status not in (ChangeStatus.UNTESTED, ChangeStatus.EDITORIAL)
    change = ChangeResult(
        "expense-report",
        Location(SKILL_PATH, line_number, line_number),
        kind,
        "Rounds the total to 2 decimals",
        status,
        behavior="Rounds the total",
        head=PassCount(2, 2) if is_probed else PassCount(),
    )
    return replace(change, **overrides)


def build_footprint(parent_tokens=3900, head_tokens=2400, skill="expense-report"):
    return Footprint(skill, SideFootprint(0, parent_tokens, 5200, 3), SideFootprint(0, head_tokens, 3300, 3))


def build_lost_rule_report():
    """Build a report that holds one undeclared change, among changes of other statuses."""
    location = Location(SKILL_PATH, 41, 41)
    example = ReplayExample(
        "File the lunch receipt.",
        "Asks before it sends the report",
        "Sent.",
        Transcript(("Shall I send it to finance?", UserMessage("Yes, send it."), SEND_CALL), "Sent."),
        Transcript((SEND_CALL,), "Sent."),
        grader_reason="It sends the report without a question.",
    )
    probe = build_pair(
        "probe-1", Outcome.CHANGED, Reason.BEHAVIOR_CHANGED, "It changed.", "+++++++", "-------", example=example
    )
    probe = replace(probe, checks=(replace(probe.checks[1], label=example.check, origin=Origin.PROBE),))
    reason = "expense-report no longer asks before it sends the report. The pull request does not say so."
    finding = Finding("expense-report:change-1", "key", Outcome.HELD, Reason.UNDECLARED_CHANGE, reason, location)
    lost_rule = build_change(
        ChangeStatus.UNDECLARED,
        ChangeKind.REMOVED,
        41,
        summary="No longer asks before it sends the report",
        category=ChangeCategory.SAFETY,
        behavior=example.check,
        parent=probe.parent,
        head=probe.head,
        pair_ids=(probe.id,),
        finding_id=finding.id,
    )
    changes = (
        lost_rule,
        build_change(ChangeStatus.EFFECTIVE, ChangeKind.ADDED, behavior="Lists the VAT first", parent=PassCount(0, 2)),
        build_change(line_number=20),
        build_change(kind=ChangeKind.REMOVED, line_number=22, behavior="Names the currency"),
        build_change(ChangeStatus.UNTESTED, line_number=30, remark="It is past the review's budget."),
        build_change(ChangeStatus.EDITORIAL, ChangeKind.EDITORIAL),
    )
    improved = build_pair("taxi", Outcome.IMPROVED, Reason.IMPROVED, "It passes now.", "----", "++++")
    report = build_report(
        finding,
        probe,
        improved,
        build_pair("mileage"),
        changes=changes,
        footprint=(build_footprint(),),
        suggestions=(Suggestion(location, "- Ask before you send it.\n- Keep it short.\n", "It no longer asks."),),
        proposed_evals=(
            ProposedEvals("expense-report", "skills/expense-report/evals/probes.json", 3, '{"evals": []}\n'),
        ),
    )
    return update_verdict(report)


def build_full_report():
    """Build a blocked report that also has every section on changes."""
    held, blocked = build_lost_rule_report(), build_blocked_report()
    finding = build_finding(Outcome.HELD, Reason.UNLOADABLE, remedy="Quote the description.", clients=("Codex",))
    return replace(
        blocked,
        pairs=(*blocked.pairs, held.pairs[0]),
        findings=(*held.findings, finding),
        changes=held.changes,
        footprint=held.footprint,
        suggestions=held.suggestions,
        proposed_evals=held.proposed_evals,
        unanalyzed_skills=("issue-triage",),
    )


def build_large_report(pair_count):
    """Build a report of `pair_count` pairs: 10% regressions, 10% held, 10% noisy and the rest unchanged."""
    pairs = []
    for prefix, build in (("regression", build_regression), ("held", build_held_pair), ("noisy", build_noisy_pair)):
        pairs += [build(f"{prefix}-{index}") for index in range(pair_count // 10)]
    pairs += [build_pair(f"same-{index}") for index in range(pair_count - len(pairs))]
    return replace(build_blocked_report(), pairs=tuple(pairs))


def replace_strings(value, text):
    """Return `value` with every nested free-form string replaced by `text`."""
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.name != "approval_code"]  # always a digest
        return replace(value, **{name: replace_strings(getattr(value, name), text) for name in names})
    if isinstance(value, tuple):
        return tuple(replace_strings(item, text) for item in value)
    return text if type(value) is str else value
