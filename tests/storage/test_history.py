"""The history that is read back from saved reports, on each database."""

from dataclasses import replace

import pytest

from bot.domain.changes import ChangeStatus
from bot.domain.counts import PassCount
from bot.domain.history import HoldRecord, MonthlySpend
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.plan import Origin
from bot.domain.report import CheckCounts, PairResult, Report
from bot.domain.repository import Repository
from bot.domain.rows import Finding
from bot.domain.usage import Usage
from bot.report.approvals import build_approval
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import Attempt, AttemptStore, PullRequestMetadata
from bot.storage.history import MAX_POINTS_PER_SKILL, REVIEWS_PER_PAGE, load_history
from bot.storage.retention import delete_expired_rows
from tests.report.sample_reports import build_change, build_footprint

SECONDS_PER_DAY = 86400


def build_pair(task_id, parent, head, key="", **fields):
    counts = {"parent": PassCount(*parent), "head": PassCount(*head)}
    return PairResult(task_id, task_id + key, Outcome.SAME, Reason.PASSED, "", policy_digest="", **counts, **fields)


def build_hold(row_id, key=""):
    return Finding(row_id, row_id + key, Outcome.HELD, Reason.TASK_REMOVED, "")


@pytest.fixture
def store(database):
    return AttemptStore(database, Repository(1, 1, "example/skills", ""))


@pytest.fixture
def save_review(store):
    async def save_review(day, pull_number, budget_id=None, **report_fields):
        attempt = Attempt("1", f"day {day}", pull_number, "sha", "main", "", created_at=day * SECONDS_PER_DAY)
        attempt = replace(attempt, budget_id=budget_id, metadata=PullRequestMetadata(description="Title\0\n\nBody"))
        await store.create_attempt(attempt)
        await store.save_report(attempt, Report(Verdict.PASS, "Passed", **report_fields), "", should_ablate=False)
        return attempt

    return save_review


async def test_the_pass_rate_weighs_committed_tasks_equally_and_ignores_probes(database, save_review):
    probe_check = CheckCounts("check", "", Origin.PROBE, PassCount(), PassCount())
    pairs = (
        build_pair("plugin/mail/good", (0, 0), (1, 1)),
        build_pair("plugin/mail/broken", (7, 7), (0, 7)),
        build_pair("plugin/mail/draft", (0, 0), (1, 1), drafted=True),
        build_pair("plugin/mail/probe", (7, 7), (0, 7), checks=(probe_check,)),
    )
    footprint = build_footprint(skill="plugin/mail")
    await save_review(1, 1, pairs=pairs, footprint=(footprint,))
    ((skill, (point,)),) = (await load_history(database, "1")).points_by_skill.items()
    assert (skill, point.pass_rate) == ("plugin/mail", 0.5)
    assert point.token_count == footprint.head.description_tokens + footprint.head.body_tokens
    assert (await load_history(database, "2")).review_count == 0


async def test_reviews_are_paginated_and_averaged_into_a_bounded_number_of_points(database, save_review):
    review_count = 2 * MAX_POINTS_PER_SKILL
    for day in range(review_count):
        await save_review(day, day, pairs=(build_pair("mail/task", (0, 0), (day % 2, 1)),))
    history = await load_history(database, "1", page_index=1)
    assert history.reviews[0].pull_number == review_count - 1 - REVIEWS_PER_PAGE
    assert [point.pass_rate for point in history.points_by_skill["mail"]] == [0.5] * MAX_POINTS_PER_SKILL


async def test_flaky_and_failing_tasks_count_each_pair_once(database, save_review):
    for day, key, repaired_count in [(1, "a", 0), (2, "a", 0), (3, "b", 2)]:
        pairs = (
            build_pair("mail/flaky", (2, 4), (3, 4), key),
            build_pair("mail/failing", (0, 2), (0, 2), key),
            build_pair("mail/repaired", (0, 2), (repaired_count, 2), key),
            build_pair("mail/failed once", (0, 2), (2 - repaired_count, 2), key),
            build_pair("mail/weakened", (7, 7), (3, 7), key),
        )
        await save_review(day, 1, pairs=pairs)
    history = await load_history(database, "1")
    assert [(task.task_id, task.flaky_count) for task in history.flaky_tasks] == [("mail/flaky", 2)]
    assert [(task.task_id, task.failing_count) for task in history.failing_tasks] == [("mail/failing", 2)]


async def test_spend_counts_a_shared_budget_once_and_includes_ablation(database, store, save_review):
    await save_review(1, 1, usage=Usage(10, 100, 1.0))
    await save_review(2, 1, budget_id="day 1", usage=Usage(12, 120, 1.5))
    attempt = await save_review(40, 2, usage=Usage(1, 10, 0.25))
    await store.save_ablated_report(attempt, Report(Verdict.PASS, "Passed", usage=Usage(3, 30, 0.75)))
    assert (await load_history(database, "1")).monthly_spend == (
        MonthlySpend("1970-02", 1, 3, 30, 0, 0.75),
        MonthlySpend("1970-01", 2, 12, 120, 0, 1.5),
    )


async def test_a_hold_counts_once_as_approved_fixed_or_open(database, save_review):
    await save_review(1, 1, findings=tuple(map(build_hold, ("approved", "fixed", "open", "revoked"))))
    await save_review(2, 1, findings=tuple(build_hold(row_id, "edited") for row_id in ("approved", "open", "revoked")))
    approval_store = ApprovalStore(database, "1", 1)
    approvals = [build_approval(build_hold(row_id), "maintainer") for row_id in ("approved", "revoked")]
    await approval_store.save_approvals(approvals)
    await approval_store.revoke_approvals(approvals[1:], "maintainer", "job")
    assert (await load_history(database, "1")).holds == (HoldRecord(Reason.TASK_REMOVED, 4, 1, 2),)


async def test_a_retired_attempt_writes_no_summary(database, store):
    attempt = Attempt("1", "retired", 1, "sha", "main", "", retired_by_job_id="job")
    await store.create_attempt(attempt)
    await store.save_report(attempt, Report(Verdict.PASS, "Passed"), "", should_ablate=False)
    assert (await load_history(database, "1")).review_count == 0


async def test_text_expires_with_its_report_and_counts_remain(database, store, save_review):
    changes = (build_change(ChangeStatus.UNTESTED), build_change(ChangeStatus.UNCHANGED))
    for day, pull_number in [(1, 1), (2, 1), (3, 2)]:
        await save_review(day, pull_number, changes=changes)
    await store.retire_current_attempt("close", 2)
    history = await load_history(database, "1")
    assert [change.pull_number for change in history.untested_changes] == [2, 1]
    assert [review.is_superseded for review in history.reviews] == [False, False, True]

    await delete_expired_rows(database, 4 * SECONDS_PER_DAY)
    history = await load_history(database, "1")
    assert [change.pull_number for change in history.untested_changes] == [1]
    assert [(review.title, review.headline) for review in history.reviews] == [
        ("", ""),
        ("Title<U+0000>", "Passed"),
        ("", ""),
    ]
