import asyncio

import pytest

from bot.domain.outcomes import Reason, Verdict
from bot.domain.report import AblationEffect
from bot.report.approvals import find_approvable_rows
from tests.support.review_fixture import (
    BREAKING_EDIT,
    HARMLESS_EDIT,
    SKILL_RULES,
    build_receipts_skill,
    build_skill_edit,
    build_task,
)

FILLER = "".join(f"Background {number}.\n" for number in range(9))


async def test_a_committed_task_that_the_budget_leaves_out_is_held(review_fixture):
    report = await review_fixture.generate_report(
        review_fixture.create_repository().create_pull_request(HARMLESS_EDIT),
        await review_fixture.create_service(review_replays=1),
    )
    assert (report.verdict, report.usage.replays) == (Verdict.WARN, 1)
    assert [row.reason_code for row in report.pairs if not row.head.runs] == [Reason.OUT_OF_BUDGET]


async def test_a_spent_daily_budget_says_what_was_spent_and_when_it_resets(review_fixture):
    service = await review_fixture.create_service(daily_replays=3)
    report = await review_fixture.generate_report(
        review_fixture.create_repository().create_pull_request(BREAKING_EDIT), service
    )
    assert (report.verdict, report.rows[0].reason_code) == (Verdict.WARN, Reason.OUT_OF_BUDGET)
    assert "3 replays and" in report.rows[0].reason and "resets at 00:00 UTC" in report.rows[0].reason


async def test_a_repository_can_lower_the_budget_and_cannot_raise_it(review_fixture):
    for operator_limit, repository_limit in ((600, 1), (1, 600)):
        files = build_receipts_skill() | {".github/referee.yml": f"budget: {{replays: {repository_limit}}}"}
        service = await review_fixture.create_service(review_replays=operator_limit)
        report = await review_fixture.generate_report(
            review_fixture.create_repository(files).create_pull_request(HARMLESS_EDIT), service
        )
        assert "budget of 1 replay" in report.rows[0].reason


@pytest.mark.parametrize("limit", [{"review_replays": 6}, {"review_usd": 0.016}, {"review_tokens": 6000}])
async def test_exhausted_budget_does_not_pass_and_is_not_exceeded(review_fixture, limit):
    padded_rules = SKILL_RULES + "Background words. " * 120
    service = await review_fixture.create_service(model="anthropic:claude-haiku-4-5", **limit)
    repository = review_fixture.create_repository(build_receipts_skill(padded_rules))
    report = await review_fixture.generate_report(
        repository.create_pull_request(build_skill_edit(padded_rules.replace('"VAT"', '"tax"'))), service
    )
    [(name, amount)] = limit.items()
    assert report.verdict is not Verdict.PASS
    assert getattr(report.usage, name.removeprefix("review_")) <= amount


async def test_looping_replay_is_stopped_at_the_budget(review_fixture):
    tasks = [build_task("lunch", "Total", tools=[{"name": "get_rate", "response": "Rates. " * 500}])]
    revisions = review_fixture.create_repository(build_receipts_skill(tasks=tasks)).create_pull_request(
        build_skill_edit("Call `get_rate` again and again.\n" + SKILL_RULES)
    )
    report = await review_fixture.generate_report(revisions, await review_fixture.create_service(review_tokens=20_000))
    assert (report.verdict, report.rows[0].reason_code) == (Verdict.WARN, Reason.OUT_OF_BUDGET)
    assert (
        report.usage.tokens == review_fixture.model.stats["total"]["tokens"] < 30_000
    )  # two replays may each overrun by one request


async def test_workers_share_one_daily_budget(review_fixture, database_url):
    workers = [await review_fixture.create_service(database_url=database_url, daily_replays=20) for _ in range(3)]
    revisions = review_fixture.create_repository().create_pull_request(BREAKING_EDIT)
    reports = await asyncio.gather(
        *(
            review_fixture.generate_report(revisions, worker, repository=str(index))
            for index, worker in enumerate(workers)
        )
    )
    assert (
        sum(report.usage.replays for report in reports) == review_fixture.agent_request_count == 18
    )  # 10% is reserved for ablation
    assert Verdict.PASS not in {report.verdict for report in reports}
    assert (await review_fixture.generate_report(revisions, workers[0], account="2")).verdict is Verdict.BLOCK


@pytest.mark.parametrize("files", [build_receipts_skill(), build_skill_edit(SKILL_RULES)], ids=["tasks", "drafts"])
async def test_user_without_write_access_causes_no_model_requests(review_fixture, files):
    revisions = review_fixture.create_repository(files).create_pull_request(HARMLESS_EDIT)
    unauthorized = await review_fixture.generate_report(revisions, may_spend=False)
    assert (
        unauthorized.rows[0].reason_code,
        find_approvable_rows(unauthorized),
        review_fixture.model_request_count,
    ) == (
        Reason.AWAITING_MAINTAINER,
        (),
        0,
    )
    authorized = await review_fixture.generate_report(revisions)
    request_count = review_fixture.model_request_count
    rebased = await review_fixture.generate_report(revisions, may_spend=False)
    assert (rebased.verdict, rebased.approval_code, authorized.approval_code, review_fixture.model_request_count) == (
        Verdict.PASS,
        unauthorized.approval_code,
        unauthorized.approval_code,
        request_count,
    )


async def test_verdicts_are_the_same_with_and_without_ablation_at_every_budget(review_fixture):
    repository = review_fixture.create_repository(build_receipts_skill(f"Intro.\n{FILLER}{SKILL_RULES}"))
    revisions = repository.create_pull_request(build_skill_edit(f'Introduction.\n{FILLER}Say "Total".\n'))
    verdicts, changes = set(), set()
    for budget in (0, 5, 12, 18, 24, 30, 36, 60, 400):
        results = []
        for with_ablation in (False, True):
            service = await review_fixture.create_service(daily_replays=budget)
            for name in "ab":
                review = await review_fixture.run_review(
                    revisions, service, repository=f"{name}{budget}{with_ablation}", account=f"{budget}{with_ablation}"
                )
                report = await review.run_ablation(lambda stage: None) if with_ablation else review.report
                results.append((report.verdict, [row.outcome for row in report.rows]))
                changes |= {row.observed_change for row in report.ablation}
        assert results[:2] == results[2:]
        verdicts.add((results[0][0], results[1][0]))
    assert verdicts == {("warn", "warn"), ("block", "warn"), ("block", "block")}
    assert changes == {AblationEffect.UNMEASURED, AblationEffect.LOWER_WITH_EDIT}


async def test_a_busy_account_does_not_starve_another(review_fixture):
    service = await review_fixture.create_service(concurrency=2)
    resources = await service.preload_models()
    acquisition_order = []

    async def run_replay(account):
        async with resources.acquire_slot(account):
            acquisition_order.append(account)
            await asyncio.sleep(0)

    await asyncio.gather(*map(run_replay, ["busy"] * 50 + ["quiet"]))
    assert acquisition_order.index("quiet") <= 4
