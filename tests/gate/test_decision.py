from dataclasses import replace

import pytest

from bot.domain.certificates import Certificate
from bot.domain.files import File
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Origin, PairHistory, Plan
from bot.domain.replays import Call, OutOfBudget, ReplayError, StopReason
from bot.domain.rows import Approval, Finding
from bot.domain.settings import Settings
from bot.domain.tasks import FINISHED, Assertion, AssertionType
from bot.report.builder import build_report, update_verdict
from tests.gate.scripted_reviews import (
    CLOCK,
    POLITE,
    TOTAL,
    VAT,
    ScriptedReview,
    build_certificate,
    build_pair,
    build_review,
    get_codes,
    get_row,
    script_replay,
    script_replays,
)

LUNCH = build_pair("lunch")


async def test_a_clean_edit_passes_on_one_replay_a_task_and_says_what_it_could_miss():
    script = build_review(LUNCH)
    report = await script.run_review()
    assert (report.verdict, report.headline) == ("pass", "Passed: no regression found in 7 tasks")
    assert len(script.requests) == 7
    assert get_codes(report) == ("same", "passed", "screen")
    assert (get_row(report).policy_digest, get_row(report).control_outcome) == (report.policy.digest, None)
    assert report.coverage == (
        "Covered 7 tasks and 7 assertions. Each task ran at least once. "
        "A task that became flaky may not have been noticed."
    )


async def test_a_broken_check_blocks_and_its_row_shows_the_evidence():
    failing = script_replay(fails=[VAT], written_files=(File("report.md", b"x"),))
    report = await build_review(build_pair("lunch", VAT, TOTAL), head=[failing]).run_review()
    assert report.headline == "Blocked: expenses/lunch now fails “shows the VAT line” (1 of 7 tasks)"
    assert (report.verdict, *get_codes(report)) == ("block", "regression", "check_broken", "control")
    result = report.pairs[0]
    assert (result.parent_strip, result.head_strip) == ((True,) * result.parent.runs, (False,) * result.head.runs)
    assert f"in 0 of {result.head.runs} replays with this edit, and {result.parent.runs} of" in result.reason
    assert [check.label for check in result.checks if check.moved] == [VAT.label]
    assert result.control_ids == tuple(f"parent-{index}" for index in range(result.parent.runs))
    assert result.control_outcome == "agrees"
    assert (result.example.quotation, result.example.parent.answer) == ("quoted from head-0", "parent-0")
    assert result.example.head.written_files == ()


@pytest.mark.parametrize(
    ("parent", "head", "outcome", "code", "control", "words"),
    [
        ("10", "01", "noisy", "parent_varies", "diverges", "The unchanged skill varies too"),
        ("1", "0" + "1" * 40, "noisy", "rare_failure", "agrees", "too rarely to tie to the edit"),
        ("0", "0", "already_failing", "already_failing", "diverges", "fails without this edit too"),
        ("0", "1", "improved", "improved", "diverges", "failed 3 of 3 before, and passes 3 of 3 now"),
    ],
)
async def test_differences_that_are_not_harm_pass(parent, head, outcome, code, control, words):
    report = await build_review(build_pair("lunch", screen_parent=True), parent, head).run_review()
    assert (report.verdict, *get_codes(report)) == ("pass", outcome, code, "control")
    assert get_row(report).control_outcome == control
    assert words in get_row(report).reason


async def test_a_drop_too_small_to_prove_is_held():
    report = await build_review(LUNCH, head="011").run_review()
    assert (report.verdict, *get_codes(report)) == ("warn", "held", "suspect", "control")


async def test_every_broken_task_is_named_when_many_break_at_once():
    script = ScriptedReview()
    for index in range(12):
        script.add_pair(build_pair(f"task-{index}"), head="0")
    assert {(r.outcome, r.reason_code) for r in (await script.run_review()).pairs} == {("regression", "check_broken")}


async def test_small_drops_in_many_tasks_block_together():
    script = ScriptedReview()
    for index in range(15):
        script.add_pair(build_pair(f"task-{index}"), head="01")
    report = await script.run_review()
    assert report.headline.startswith("Blocked: the skill got less reliable overall, in expenses/task-0")


async def test_a_pair_left_open_by_a_block_does_not_pass():
    report = await build_review(LUNCH, head="0").add_pair(build_pair("travel"), head="011").run_review()
    assert (report.verdict, get_row(report, "travel").outcome) == ("block", "held")


@pytest.mark.parametrize("ending", [StopReason.OUT_OF_STEPS, StopReason.OUT_OF_CONTEXT, StopReason.OUT_OF_TIME])
async def test_an_edit_that_stops_the_agent_finishing_blocks(ending):
    report = await build_review(LUNCH, head=[script_replay(fails=[VAT, FINISHED], stop_reason=ending)]).run_review()
    assert report.headline == "Blocked: expenses/lunch now fails to finish (1 of 7 tasks)"
    assert f"It ran {ending.replace('_', ' ')}." in get_row(report).reason


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        (ReplayError("The model returned 503."), ("error", "not_measured", "error")),
        (ReplayError("rates.example is down", is_live_read=True), ("held", "drift_unavailable", "drift")),
        (OutOfBudget("The review's budget is spent."), ("held", "out_of_budget", "budget")),
    ],
)
@pytest.mark.parametrize("side", ["parent", "head"])
async def test_a_missing_replay_never_passes(stop, expected, side):
    report = await build_review(LUNCH, **{"head": "01", side: [stop]}).run_review()
    assert (report.verdict, *get_codes(report)) == ("warn", *expected)
    assert get_row(report).reason.startswith(stop.message)
    assert (VAT.label in get_row(report).reason) == (side == "parent")


def test_a_pair_with_no_evidence_is_an_error():
    assert get_codes(build_report(ScriptedReview().add_pair(LUNCH).build_plan(), {})) == (
        "error",
        "not_measured",
        "error",
    )


@pytest.mark.parametrize(
    ("parent", "head", "outcome"),
    [
        ("1", [script_replay(unknown=[VAT])], "error"),
        ([script_replay(unknown=[VAT])], "0", "error"),
        ("1", [script_replay(unknown=[VAT]), script_replay()], "same"),
    ],
)
async def test_an_unknown_grade_is_neither_a_pass_nor_a_failure(parent, head, outcome):
    assert get_row(await build_review(LUNCH, parent, head).run_review()).outcome == outcome


@pytest.mark.parametrize(
    ("origin", "parent", "code"),
    [
        (Origin.ADDED, "0", "added_check_fails"),
        (Origin.ADDED, "1", "added_check_fails"),
        (Origin.SUPERSEDED, "1", "intended_change"),
        (Origin.DRAFTED, "1", "drafted_check_broken"),
    ],
)
async def test_hold_only_checks_hold_and_never_block(origin, parent, code):
    script = ScriptedReview()
    for index in range(10):
        script.add_pair(build_pair(f"task-{index}", VAT, TOTAL, origins={VAT: origin}), parent, "0")
    report = await script.run_review()
    assert {(r.outcome, r.reason_code) for r in report.pairs} == {("held", code)}


async def test_an_altered_check_whose_old_version_still_passes_is_a_note():
    report = await build_review(
        build_pair("lunch", VAT, TOTAL, origins={VAT: Origin.SUPERSEDED, TOTAL: Origin.ADDED})
    ).run_review()
    assert report.verdict == "pass"
    assert "old version still passes" in report.notes[0].text


async def test_without_controls_a_contested_pair_is_held():
    script = build_review(build_pair("lunch", screen_parent=True), head="0")
    report = await script.run_review(settings=Settings(controls=False))
    assert (report.verdict, *get_codes(report)) == ("warn", "held", "controls_off", "screen")
    assert {side for _, side, _ in script.requests} == {"head"}


async def test_only_the_grader_that_carries_a_block_is_certified():
    script = build_review(build_pair("lunch", POLITE, CLOCK), head=script_replays("0", POLITE)).add_pair(
        build_pair("travel", POLITE)
    )
    report = await script.run_review()
    assert (report.verdict, script.certified, len(report.certificates)) == ("block", [POLITE], 1)


def build_incomplete_certificate(pair, assertion):
    return Certificate(pair.task.digest, assertion.id, assertion.label, "judge", "inert", (), skip_reason="503")


@pytest.mark.parametrize(
    ("assertion", "certify", "code", "words"),
    [
        (POLITE, lambda *on: build_certificate(*on, flips=4), "grader_nondeterministic", "itself in 4 of 12"),
        (CLOCK, lambda *on: build_certificate(*on, flips=1), "grader_nondeterministic", "itself in 1 of 12"),
        (POLITE, build_incomplete_certificate, "grader_uncertified", "could not be checked (503)"),
        (POLITE, None, "grader_uncertified", "could not be checked"),
    ],
)
async def test_a_refused_grader_holds_its_pair(assertion, certify, code, words):
    report = await build_review(build_pair("lunch", assertion), head=script_replays("0", assertion)).run_review(
        certify=certify
    )
    assert (report.verdict, *get_codes(report)) == ("warn", "held", code, "grader")
    assert words in get_row(report).reason
    assert get_row(report).is_outage == (certify is build_incomplete_certificate)


@pytest.mark.parametrize("sound", [VAT, POLITE])
async def test_a_refused_grader_does_not_excuse_another_broken_task(sound):
    script = build_review(build_pair("lunch", CLOCK), head=script_replays("0", CLOCK)).add_pair(
        build_pair("travel", sound), head=script_replays("0", sound)
    )
    report = await script.run_review(certify=lambda pair, a: build_certificate(pair, a, flips=int(a is CLOCK)))
    assert (report.verdict, get_row(report).outcome, get_row(report, "travel").outcome) == (
        "block",
        "held",
        "regression",
    )


def build_goldens(pair, *steps):
    return {pair.id: PairHistory(goldens=(script_replay(*steps)(pair, "golden"),))}


async def test_a_check_that_the_goldens_passed_and_both_sides_fail_is_drift():
    now = [script_replay(Call("rate", "{}", "x" * 500 + " 1.12", live=True), fails=[VAT])]
    report = await build_review(LUNCH, now, now).run_review(
        build_goldens(LUNCH, Call("rate", "{}", "x" * 500 + " 1.08", live=True))
    )
    assert (report.verdict, *get_codes(report)) == ("pass", "drift", "drift", "drift")
    assert "x 1.08” to “…x" in get_row(report).reason
    assert get_row(report).reason.endswith("1.12”.")


async def test_drift_in_most_tasks_is_held():
    travel = build_pair("travel")
    script = ScriptedReview().add_pair(LUNCH, "0", "0").add_pair(travel, "0", "0").add_passing_pairs(1)
    report = await script.run_review(build_goldens(LUNCH) | build_goldens(travel))
    assert (report.verdict, *get_codes(report)) == ("warn", "held", "mass_drift", "drift")


async def test_a_suite_in_which_nothing_passes_is_not_a_pass():
    chosen = Assertion(AssertionType.SKILL_CHOSEN, "expenses", label="is chosen")
    script = ScriptedReview().add_pair(LUNCH, "0", "0").add_pair(build_pair("trigger", chosen, trigger=True))
    report = await script.run_review()
    cause = "expenses was not exercised (1 of 2 tasks cannot detect anything)"
    assert (report.verdict, report.headline, report.untested) == ("warn", f"Held: {cause}", False)
    allowed = await script.run_review(settings=Settings(allow_untested=True))
    assert (allowed.headline, allowed.untested) == (f"Not tested: {cause}", True)


async def test_allowing_untested_skills_does_not_hide_another_hold():
    script = ScriptedReview().add_pair(LUNCH, "0", "0").add_pair(build_pair("travel"), head=[ReplayError("503")])
    assert not (await script.run_review(settings=Settings(allow_untested=True))).untested


NO_APOLOGY = Assertion(AssertionType.CONTAINS, "sorry", negated=True, label="does not apologize")
NO_GUESS = Assertion(AssertionType.PROSE, "The response does not guess a rate", label="does not guess")


@pytest.mark.parametrize("negative", [NO_APOLOGY, NO_GUESS])
async def test_a_skill_that_passes_only_negative_assertions_is_held(negative):
    report = await ScriptedReview().add_pair(build_pair("lunch", VAT, negative), "0", "0").run_review()
    assert (report.verdict, [row.reason_code for row in report.findings]) == ("warn", ["not_exercised"])


async def test_a_block_is_not_also_reported_as_not_exercised():
    report = await ScriptedReview().add_pair(LUNCH, head="0").run_review()
    assert (report.verdict, report.findings) == ("block", ())


async def test_coverage_omits_tasks_and_assertions_that_always_fail():
    script = ScriptedReview().add_pair(build_pair("lunch", VAT, TOTAL), "0", "0")
    for index in range(9):
        script.add_pair(build_pair(f"failing-{index}"), "0", "0")
    report = await script.run_review()
    assert (report.verdict, report.always_failing_task_count) == ("pass", 9)
    assert report.coverage.startswith("Covered 1 task and 1 assertion. 9 other tasks passed no assertion")


@pytest.mark.parametrize("fails", [(), (VAT,)])
async def test_what_the_sandbox_could_not_run_neither_passes_nor_blocks(fails):
    report = await build_review(LUNCH, head=[script_replay(fails=fails, missing_dependencies=("node",))]).run_review()
    assert (report.verdict, get_row(report).reason_code) == ("warn", "not_exercised")
    assert "cannot run: node" in get_row(report).reason


@pytest.mark.parametrize(
    ("parent_dependency", "head_fails", "outcome"),
    [("node", (), "not_tested"), ("node", (VAT,), "regression"), ("ffmpeg", (), "held")],
)
async def test_a_missing_dependency_holds_only_if_the_edit_introduces_it(parent_dependency, head_fails, outcome):
    script = build_review(
        LUNCH,
        parent=[script_replay(missing_dependencies=(parent_dependency,))],
        head=[script_replay(fails=head_fails, missing_dependencies=("node",))],
    )
    report = await script.add_pair(build_pair("taxi"), "1", "1").run_review()
    assert (get_row(report).outcome, report.findings) == (outcome, ())


async def test_a_dependency_that_both_sides_reach_by_chance_does_not_hold_after_three_unlucky_replays():
    missing, complete = script_replay(missing_dependencies=("node",)), script_replay()
    script = build_review(LUNCH, parent=[complete] * 3 + [missing], head=[missing] * 3 + [complete])
    assert (await script.run_review()).verdict == "pass"


async def test_a_skill_that_runs_on_neither_side_is_held():
    replays = [script_replay(missing_dependencies=("node",))]
    report = await ScriptedReview().add_pair(LUNCH, replays, replays).run_review()
    assert (report.verdict, report.findings[0].reason_code) == ("warn", "not_exercised")


def test_findings_become_rows_worst_first():
    removed = Finding("a/old", "1", Outcome.HELD, Reason.TASK_REMOVED, "The task was removed.")
    unloadable = Finding("b", "2", Outcome.REGRESSION, Reason.UNLOADABLE, "b/SKILL.md has no name. Add one.")
    report = build_report(Plan(findings=(removed, unloadable)), {})
    assert (report.verdict, report.headline) == ("block", "Blocked: b/SKILL.md has no name")
    assert [(r.id, r.decided_by) for r in report.findings] == [
        ("b", "plan"),
        ("a/old", "plan"),
    ]


def test_an_empty_plan_passes():
    assert build_report(Plan(), {}).verdict == "pass"


async def test_an_approved_row_counts_as_a_pass_and_the_headline_says_so():
    report = await build_review(LUNCH, head="011").run_review()
    held, *rest = report.pairs
    approved = update_verdict(
        replace(report, pairs=(replace(held, approval=Approval(held.subject, "maintainer")), *rest))
    )
    assert (approved.verdict, approved.headline) == ("pass", "Passed with 1 hold approved")
