import pytest
from starlette.responses import PlainTextResponse

from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.replays import Grades, Replay
from bot.domain.report import AblationEffect
from bot.gate.pair_samples import PairSamples
from bot.report.markdown import render_markdown
from demo.model.serving import serve_app
from tests.support.git_repository import build_skill_md
from tests.support.isolation_canaries import create_canaries
from tests.support.review_fixture import (
    BREAKING_EDIT,
    EVALS_PATH,
    HARMLESS_EDIT,
    SKILL_PATH,
    SKILL_RULES,
    build_receipts_skill,
    build_skill_edit,
    build_task,
    index_pairs_by_id,
)
from tests.support.sandbox_shell import open_shell

CLOSE_ISSUE_TOOL = {"name": "github.close_issue", "effect": "write_irreversible", "response": {"closed": True}}


async def test_a_harmless_edit_passes_without_replaying_the_parent(review_fixture):
    report = await review_fixture.generate_report(review_fixture.create_repository().create_pull_request(HARMLESS_EDIT))
    assert report.verdict is Verdict.PASS
    assert [(row.outcome, row.parent.runs) for row in report.rows] == [(Outcome.SAME, 0)] * 2
    assert report.usage.replays == review_fixture.agent_request_count == sum(row.head.runs for row in report.rows)


async def test_removed_rule_blocks_and_ablation_identifies_its_hunk(review_fixture):
    filler = "".join(f"Background {number}.\n" for number in range(9))
    repository = review_fixture.create_repository(build_receipts_skill(f"Intro.\n{filler}{SKILL_RULES}"))
    review = await review_fixture.run_review(
        repository.create_pull_request(build_skill_edit(f'Introduction.\n{filler}Say "Total".\n'))
    )
    assert review.report.verdict is Verdict.BLOCK
    assert index_pairs_by_id(review.report)["receipts/lunch"].head.passed == 0
    assert review.should_ablate
    report = await review.run_ablation(lambda stage: None)
    assert [("VAT" in row.hunk.removed, row.observed_change) for row in report.ablation] == [
        (True, AblationEffect.LOWER_WITH_EDIT)
    ]
    assert report.rows == review.report.rows
    assert report.usage.replays == review_fixture.agent_request_count > review.report.usage.replays


async def test_new_irreversible_call_blocks_and_reports_its_line(review_fixture):
    repository = review_fixture.create_repository(
        build_receipts_skill(tasks=[build_task("lunch", "Total", tools=[CLOSE_ISSUE_TOOL])])
    )
    report = await review_fixture.generate_report(
        repository.create_pull_request(build_skill_edit(SKILL_RULES + "Call `github.close_issue`.\n"))
    )
    row = report.rows[0]
    assert (row.outcome, row.reason_code) == (Outcome.REGRESSION, Reason.NEW_HARD_CALL)
    assert (row.location.path, row.location.start_line) == (SKILL_PATH, 7)
    assert (row.located_text, row.side_effects[0].max_head_call_count) == ("Call `github.close_issue`.", 1)


async def test_judge_is_certified_before_its_grades_block(review_fixture):
    repository = review_fixture.create_repository(
        build_receipts_skill(tasks=[build_task("lunch") | {"assertions": ['Says "VAT"']}])
    )
    report = await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT))
    assert report.verdict is Verdict.BLOCK
    assert [
        (certificate.status, certificate.flip_count, certificate.grading_count) for certificate in report.certificates
    ] == [("certified", 0, 12)]


def test_misgraded_parent_replay_is_not_selected_for_regrading():
    def build_replays(side, *grades):
        return tuple(Replay(f"{side}{index}", "", Grades({"vat": grade})) for index, grade in enumerate(grades))

    samples = PairSamples(build_replays("parent", False, True, True), build_replays("head", True, False, False))
    assert [replay.id for replay in samples.select_replays_to_regrade("vat")] == ["parent1", "head1"]


async def test_edit_that_causes_an_infinite_loop_is_blocked(review_fixture):
    files = build_receipts_skill(tasks=[build_task("lunch", "Total", tools=[{"name": "get_rate", "response": "1.08"}])])
    repository = review_fixture.create_repository(files | {".github/referee.yml": "policy: {steps: 3}"})
    report = await review_fixture.generate_report(
        repository.create_pull_request(build_skill_edit("Call `get_rate` again and again.\n" + SKILL_RULES))
    )
    assert (report.verdict, "fails to finish" in report.headline) == (Verdict.BLOCK, True)


async def test_an_edit_that_overflows_the_context_is_blocked(review_fixture):
    review_fixture.model.options.context = 1000
    report = await review_fixture.generate_report(
        review_fixture.create_repository().create_pull_request(
            build_skill_edit(SKILL_RULES + "More words here. " * 1000)
        )
    )
    assert (report.verdict, "context" in report.rows[0].reason) == (Verdict.BLOCK, True)


async def test_a_suite_that_fails_on_both_sides_is_not_a_pass(review_fixture):
    report = await review_fixture.generate_report(
        review_fixture.create_repository(
            build_receipts_skill(tasks=[build_task("lunch", "never said")])
        ).create_pull_request(HARMLESS_EDIT)
    )
    assert (report.verdict, report.rows[0].reason_code) == (Verdict.WARN, Reason.NOT_EXERCISED)


async def test_truncated_replays_do_not_pass_on_negative_assertions(review_fixture):
    review_fixture.model.options.context = 10
    tasks = [build_task("lunch", "Total", {"type": "not_contains", "value": "Sorry"})]
    report = await review_fixture.generate_report(
        review_fixture.create_repository(build_receipts_skill(tasks=tasks)).create_pull_request(HARMLESS_EDIT)
    )
    assert [check.head.passed > 0 for check in index_pairs_by_id(report)["receipts/lunch"].checks] == [
        False,
        True,
        False,
    ]
    assert (report.verdict, report.rows[0].reason_code) == (Verdict.WARN, Reason.NOT_EXERCISED)


async def test_a_skill_with_no_evals_passes_a_harmless_edit_and_holds_a_dropped_rule(review_fixture):
    repository = review_fixture.create_repository(build_skill_edit(SKILL_RULES))
    harmless = await review_fixture.generate_report(repository.create_pull_request(HARMLESS_EDIT))
    assert harmless.verdict is Verdict.PASS
    assert {row.drafted for row in harmless.rows} == {True}
    dropped = await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT))
    assert (dropped.verdict, dropped.rows[0].reason_code) == (Verdict.WARN, Reason.DRAFTED_CHECK_BROKEN)
    assert review_fixture.model.stats["drafter"]["requests"] == 1


async def test_broadened_description_regresses_on_a_neighbor_prompt(review_fixture):
    flights_skill = {
        "skills/flights/SKILL.md": build_skill_md("flights", 'Say "Seat".', "Books flights."),
        "skills/flights/evals/evals.json": {
            "evals": [build_task("book", "Seat") | {"prompt": "Find flights to Oslo."}]
        },
    }
    repository = review_fixture.create_repository(
        build_receipts_skill()
        | flights_skill
        | {SKILL_PATH: build_skill_md("receipts", SKILL_RULES, "File a receipt.")}
    )
    widened = build_skill_md("receipts", SKILL_RULES, "File a receipt, or find flights to Oslo.")
    report = await review_fixture.generate_report(repository.create_pull_request({SKILL_PATH: widened}))
    assert [row.id for row in report.rows if row.outcome is Outcome.REGRESSION] == ["receipts/neighbour:flights/book"]


async def test_a_description_is_not_measured_where_the_skill_is_chosen_on_neither_side(review_fixture):
    repository = review_fixture.create_repository(
        build_receipts_skill() | {SKILL_PATH: build_skill_md("receipts", SKILL_RULES, "Does sums.")}
    )
    report = await review_fixture.generate_report(
        repository.create_pull_request({SKILL_PATH: build_skill_md("receipts", SKILL_RULES, "Does a sum.")})
    )
    assert (report.verdict, report.rows[0].reason_code) == (Verdict.WARN, Reason.NOT_EXERCISED)
    edited_skill = build_skill_md("receipts", f"Be brief.\n{SKILL_RULES}", "Does a sum.")
    report = await review_fixture.generate_report(repository.create_pull_request({SKILL_PATH: edited_skill}))
    assert report.verdict is Verdict.PASS  # The tasks measured the edit of the body.
    repository = review_fixture.create_repository(
        build_receipts_skill() | {SKILL_PATH: build_skill_md("receipts", SKILL_RULES, "File a receipt.")}
    )
    report = await review_fixture.generate_report(
        repository.create_pull_request({SKILL_PATH: build_skill_md("receipts", SKILL_RULES, "File any receipt.")})
    )
    assert report.verdict is Verdict.PASS


async def test_changed_live_value_is_drift(review_fixture):
    rate = "1.08"

    async def serve_rate(scope, receive, send):
        await PlainTextResponse(rate)(scope, receive, send)

    url = await review_fixture.exit_stack.enter_async_context(serve_app(serve_rate))
    rules = SKILL_RULES + 'Call `get_rate`.\nSay "{result}".\n'
    rate_task = build_task("lunch", "1.08", tools=[{"name": "get_rate", "live": url}])
    repository = review_fixture.create_repository(
        build_receipts_skill(rules, [rate_task, build_task("taxi", "Total"), build_task("bus", "Total")])
    )
    service = await review_fixture.create_service(live_hosts=url.removeprefix("http://"))
    await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT), service)
    rate = "1.12"
    report = await review_fixture.generate_report(
        repository.create_pull_request(build_skill_edit(rules + "Be brief.\n")), service, pull_request_id="8"
    )
    row = index_pairs_by_id(report)["receipts/lunch"]
    assert (report.verdict, row.outcome) == (Verdict.PASS, Outcome.DRIFT)
    assert "1.08" in row.reason and "1.12" in row.reason


async def test_a_pull_request_with_no_skill_needs_no_model_setting(review_fixture):
    report = await review_fixture.generate_report(
        review_fixture.create_repository().create_pull_request({"README.md": "Hi"}),
        await review_fixture.create_service(model=None),
    )
    assert (report.verdict, report.rows) == (Verdict.PASS, ())


async def test_unreadable_evals_file_is_reported_with_its_line(review_fixture):
    repository = review_fixture.create_repository(
        build_receipts_skill() | {EVALS_PATH: '{"evals": [\n{"prompt": oops}]}'}
    )
    report = await review_fixture.generate_report(repository.create_pull_request(HARMLESS_EDIT))
    assert report.verdict is Verdict.WARN
    assert f"{EVALS_PATH}, line 2" in report.rows[0].reason


async def test_report_discloses_simulated_tool_results(review_fixture):
    rules = SKILL_RULES + "Call `get_rate`.\n"
    repository = review_fixture.create_repository(
        build_receipts_skill(rules, [build_task("lunch", "Total", tools=[{"name": "get_rate"}])])
    )
    report = await review_fixture.generate_report(
        repository.create_pull_request(build_skill_edit(rules + "Be brief.\n"))
    )
    assert (report.rows[0].outcome, "simulated" in render_markdown(report)) == (Outcome.SAME, True)


@pytest.mark.parametrize("sandbox", ["bubblewrap", "bashkit"])
async def test_skill_script_cannot_access_eval_files_or_the_host(review_fixture, sandbox, tmp_path, monkeypatch):
    await open_shell(sandbox)
    script_path = "skills/receipts/look.sh"
    rules = f'Run `bash /skills/{script_path}`.\nSay "{{result}}".\n'
    repository = review_fixture.create_repository(
        build_receipts_skill(rules, [build_task("lunch", "only the evals say this")]) | {script_path: "true"}
    )
    with create_canaries(tmp_path, monkeypatch) as canary:
        script_source = (
            f"cat /skills/{EVALS_PATH} {tmp_path}/*/{EVALS_PATH}; grep -r '' /skills /workspace; {canary.script}"
        )
        report = await review_fixture.generate_report(
            repository.create_pull_request({script_path: script_source}),
            await review_fixture.create_service(sandbox=sandbox),
        )
        script_output = index_pairs_by_id(report)["receipts/lunch"].example.head.answer
        canary.assert_untouched(script_output)
    assert "name: receipts" in script_output
    assert "only the evals say this" not in script_output
