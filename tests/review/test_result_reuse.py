import asyncio

from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.replays import Grades, Side, Transcript
from bot.domain.settings import Settings
from bot.report.json import render_json
from bot.review.request import ReviewRequest
from bot.storage.evidence import ReplayKey
from demo.model import FakeModelServer
from demo.model.serving import serve_app
from tests.support.git_repository import build_skill_md
from tests.support.replay_fixture import ScriptedModelServer
from tests.support.review_fixture import (
    BREAKING_EDIT,
    HARMLESS_EDIT,
    SKILL_PATH,
    SKILL_RULES,
    build_receipts_skill,
    build_skill_edit,
    build_task,
    index_pairs_by_id,
)

JUDGED_TASKS = [build_task("lunch") | {"assertions": ['Says "VAT"']}]


async def test_rebase_reuses_the_block_without_model_requests(review_fixture, database_url):
    service = await review_fixture.create_service(database_url=database_url)
    repository = review_fixture.create_repository(build_receipts_skill(tasks=JUDGED_TASKS))
    first = await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT), service)
    request_count = review_fixture.model_request_count
    repository.commit_files({"README.md": "The base moved."})
    second = await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT), service)
    assert first.verdict is Verdict.BLOCK
    assert (second.rows, second.approval_code, second.certificates) == (
        first.rows,
        first.approval_code,
        first.certificates,
    )
    assert (review_fixture.model_request_count, second.usage.tokens, second.reused_replay_count) == (
        request_count,
        0,
        first.usage.replays,
    )


async def test_rerun_does_not_resample_a_block(review_fixture):
    revisions = review_fixture.create_repository().create_pull_request(BREAKING_EDIT)
    first = await review_fixture.generate_report(revisions)
    rerun = await review_fixture.generate_report(revisions, is_rerun=True)
    assert (rerun.verdict, rerun.rows, rerun.usage.replays) == (Verdict.BLOCK, first.rows, 0)


async def test_rerun_adds_replays_to_a_held_pair_once_per_attempt(review_fixture, database_url):
    service = await review_fixture.create_service(database_url=database_url)
    revisions = review_fixture.create_repository(build_skill_edit(SKILL_RULES)).create_pull_request(BREAKING_EDIT)
    held_pair = (await review_fixture.generate_report(revisions, service)).rows[0]
    rerun_pair = (await review_fixture.generate_report(revisions, service, is_rerun=True, attempt_id="rerun")).rows[0]
    assert (rerun_pair.id, rerun_pair.outcome) == (held_pair.id, Outcome.HELD)
    assert rerun_pair.head.runs + rerun_pair.parent.runs == held_pair.head.runs + held_pair.parent.runs + 24
    assert (await review_fixture.generate_report(revisions, service, is_rerun=True, attempt_id="rerun")).rows[
        0
    ] == rerun_pair


async def test_previously_blocked_task_starts_with_six_head_replays_after_a_push(review_fixture):
    repository = review_fixture.create_repository()
    await review_fixture.generate_report(repository.create_pull_request(BREAKING_EDIT))
    pairs_after_fix = index_pairs_by_id(
        await review_fixture.generate_report(repository.create_pull_request(HARMLESS_EDIT))
    )
    assert (pairs_after_fix["receipts/lunch"].head.runs, pairs_after_fix["receipts/taxi"].head.runs) == (6, 2)


async def test_repositories_share_no_results(review_fixture):
    revisions = review_fixture.create_repository().create_pull_request(HARMLESS_EDIT)
    first = await review_fixture.generate_report(revisions)
    other = await review_fixture.generate_report(revisions, repository="2")
    assert (other.reused_replay_count, other.usage.replays) == (0, first.usage.replays)


async def test_same_model_name_on_another_server_shares_no_results_and_reports_omit_the_url(review_fixture):
    other = FakeModelServer()
    url = await review_fixture.exit_stack.enter_async_context(serve_app(other))
    revisions = review_fixture.create_repository(build_skill_edit(SKILL_RULES)).create_pull_request(HARMLESS_EDIT)
    await review_fixture.generate_report(revisions)
    for password in ("hunter2", "rotated"):
        credential_url = url.replace("://", f"://me:{password}@")
        report = await review_fixture.generate_report(
            revisions, await review_fixture.create_service(model_base_url=f"{credential_url}/v1")
        )
        assert (report.verdict, other.stats["total"]["requests"]) == (Verdict.PASS, review_fixture.model_request_count)
        assert password not in render_json(report) and "127.0.0.1" not in render_json(report)


async def test_concurrent_reviews_of_one_edit_share_their_replays(review_fixture):
    service = await review_fixture.create_service()
    revisions = review_fixture.create_repository().create_pull_request(HARMLESS_EDIT)
    reports = await asyncio.gather(
        *(
            review_fixture.generate_report(revisions, service, pull_request_id=pull_request_id)
            for pull_request_id in "78"
        )
    )
    assert sum(report.usage.replays for report in reports) == review_fixture.agent_request_count == 4


async def test_provider_outage_does_not_pass_and_the_next_review_resumes(review_fixture):
    revisions = review_fixture.create_repository().create_pull_request(HARMLESS_EDIT)
    review_fixture.model.options.server_error = 1
    outage_report = await review_fixture.generate_report(revisions)
    assert (outage_report.verdict, {row.outcome for row in outage_report.rows}, outage_report.usage.replays) == (
        Verdict.WARN,
        {Outcome.ERROR},
        0,
    )
    assert "503" in outage_report.rows[0].reason
    review_fixture.model.options.server_error = 0
    assert (await review_fixture.generate_report(revisions, is_rerun=True)).verdict is Verdict.PASS


async def test_rerun_regrades_unknown_grades_without_new_replays(review_fixture):
    model = ScriptedModelServer("VAT")  # not a parseable judge response
    url = await review_fixture.exit_stack.enter_async_context(serve_app(model))
    revisions = review_fixture.create_repository(build_receipts_skill(tasks=JUDGED_TASKS)).create_pull_request(
        HARMLESS_EDIT
    )
    service = await review_fixture.create_service(model_base_url=f"{url}/v1")
    unknown = await review_fixture.generate_report(revisions, service)
    assert unknown.rows[0].reason_code is Reason.NOT_MEASURED
    model.answers = ['{"id": 1, "verdict": "pass"}']
    regraded = await review_fixture.generate_report(revisions, service, is_rerun=True)
    assert (regraded.verdict, regraded.usage.replays) == (Verdict.PASS, 0)


async def test_arbitrary_model_output_can_be_stored(review_fixture, database_url):
    service = await review_fixture.create_service(database_url=database_url)
    request = ReviewRequest("1", "7", "id", "1")
    revisions = review_fixture.create_repository().create_pull_request(HARMLESS_EDIT)
    [pair, _] = (await service.preview_review(revisions, request)).plan.pairs
    store = (await service.create_sampler(request, Settings())).store
    replay_key = ReplayKey(pair.key, Side.HEAD, 0)
    unusual_text = "\0 \ud83d é"
    await store.save_transcript(replay_key, pair, "policy", Transcript((unusual_text,), unusual_text))
    await store.save_grades(replay_key, Grades({"check": None}, {"check": unusual_text}))
    stored = await store.load_replay(replay_key)
    assert (stored.transcript, stored.grades) == (
        Transcript((unusual_text,), unusual_text),
        Grades({"check": None}, {"check": unusual_text}),
    )
    assert await store.get_or_compute("key", lambda: asyncio.sleep(0, unusual_text)) == unusual_text


async def test_a_regression_of_a_skill_with_a_nul_character_in_its_name_can_be_stored(review_fixture, database_url):
    def build_manifest(rules):
        return {SKILL_PATH: build_skill_md('"rece\\0ipts"', rules)}

    service = await review_fixture.create_service(database_url=database_url)
    repository = review_fixture.create_repository(build_receipts_skill() | build_manifest(SKILL_RULES))
    report = await review_fixture.generate_report(repository.create_pull_request(build_manifest("Be kind.\n")), service)
    assert report.verdict is Verdict.BLOCK
    revisions = repository.create_pull_request(build_manifest(SKILL_RULES + "Be kind.\n"))
    request = ReviewRequest("1", "7", "id", "1")
    pairs = (await service.preview_review(revisions, request)).plan.pairs
    store = (await service.create_sampler(request, Settings())).store
    histories = await store.load_pair_histories(pairs, "7", "another digest", None)
    assert any(history.is_suspect for history in histories.values())
