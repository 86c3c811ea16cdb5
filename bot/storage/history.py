"""Reads a repository's history from the summary tables."""

import asyncio
from collections import defaultdict
from typing import Any

from sqlalchemy import ColumnElement, Connection, Integer, and_, case, cast, exists, func, select

from bot.domain.history import (
    HoldRecord,
    MonthlySpend,
    RepositoryHistory,
    ReviewSummary,
    SkillPoint,
    TaskRecord,
    UntestedChange,
)
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.storage.attempts import IS_CURRENT
from bot.storage.database import Database
from bot.storage.tables import (
    approvals,
    attempts,
    hold_summaries,
    review_summaries,
    skill_summaries,
    task_summaries,
    untested_changes,
)

REVIEWS_PER_PAGE = 15
MAX_POINTS_PER_SKILL = 40
TASK_WINDOW_REVIEW_COUNT = 500  # Task statistics cover the newest reviews only, so that fixed tasks drop out.
MIN_FAILING_STREAK = 3  # in pairs, for a task that has passed before to count as always failing
MAX_LISTED_TASKS = 10
MAX_LISTED_CHANGES = 20

_later_attempts = attempts.alias("later_attempts")
_IS_SUPERSEDED = exists().where(
    _later_attempts.c.repository == attempts.c.repository,
    _later_attempts.c.number == attempts.c.number,
    _later_attempts.c.merge_group == attempts.c.merge_group,
    _later_attempts.c.created > attempts.c.created,
)


async def load_history(database: Database, repository_id: str, page_index: int = 0) -> RepositoryHistory:
    """Return the history with the page `page_index` of reviews.

    The queries use a connection of their own, so that they do not delay the transactions of webhooks and jobs.
    """

    def read_history() -> RepositoryHistory:
        with database.engine.connect() as connection:
            return _HistoryReader(connection, repository_id).read_history(page_index)

    return await asyncio.to_thread(read_history)


class _HistoryReader:
    def __init__(self, connection: Connection, repository_id: str) -> None:
        self._connection = connection
        self._repository_id = repository_id

    def read_history(self, page_index: int) -> RepositoryHistory:
        count_query = select(func.count()).where(review_summaries.c.repository == self._repository_id)
        tasks = self._list_tasks()
        flaky_tasks = [task for task in tasks if task.flaky_count]
        # The constant keeps a task with one flaky pair of one below a task with nine of ten.
        flaky_tasks.sort(key=lambda task: -task.flaky_count / (task.pair_count + 2))
        failing_tasks = [
            task for task in tasks if task.failing_count >= (MIN_FAILING_STREAK if task.last_passed_at else 1)
        ]
        failing_tasks.sort(key=lambda task: -task.failing_count)
        return RepositoryHistory(
            review_count=self._connection.scalar(count_query) or 0,
            reviews=self._list_reviews(page_index),
            points_by_skill=self._list_skill_points(),
            flaky_tasks=tuple(flaky_tasks[:MAX_LISTED_TASKS]),
            failing_tasks=tuple(failing_tasks[:MAX_LISTED_TASKS]),
            untested_changes=self._list_untested_changes(),
            monthly_spend=self._list_monthly_spend(),
            holds=self._list_holds(),
        )

    def _list_reviews(self, page_index: int) -> tuple[ReviewSummary, ...]:
        page = (
            select(review_summaries)
            .filter_by(repository=self._repository_id)
            .order_by(review_summaries.c.created.desc())
            .limit(REVIEWS_PER_PAGE)
            .offset(page_index * REVIEWS_PER_PAGE)
            .subquery()
        )
        has_approvals = exists().where(approvals.c.repository == page.c.repository, approvals.c.number == page.c.number)
        query = (
            select(
                page,
                *attempts.c["head", "page", "merge_group"],
                _IS_SUPERSEDED.label("is_superseded"),
                has_approvals.label("has_approvals"),
            )
            .join_from(
                page, attempts, and_(attempts.c.repository == page.c.repository, attempts.c.id == page.c.attempt)
            )
            .order_by(page.c.created.desc())
        )
        return tuple(
            ReviewSummary(
                pull_number=row.number,
                title=row.title,
                headline=row.headline,
                verdict=Verdict(row.verdict),
                outcome=Outcome(row.outcome) if row.outcome else None,
                head_sha=row.head,
                report_token=row.page,
                is_merge_group=bool(row.merge_group),
                is_superseded=row.is_superseded,
                has_approvals=row.has_approvals,
                created_at=row.created,
            )
            for row in self._connection.execute(query)
        )

    def _list_skill_points(self) -> frozendict[str, tuple[SkillPoint, ...]]:
        """Divide each skill's reviews into at most MAX_POINTS_PER_SKILL consecutive groups, and average each group."""
        columns = skill_summaries.c
        group_number = func.ntile(MAX_POINTS_PER_SKILL).over(partition_by=columns.skill, order_by=columns.created)
        rows = (
            select(*columns["skill", "created", "pass_rate", "tokens"], group_number.label("group_number"))
            .where(columns.repository == self._repository_id)
            .subquery()
        )
        query = (
            select(
                rows.c.skill,
                func.max(rows.c.created),
                func.count(),
                func.avg(rows.c.pass_rate),
                func.avg(rows.c.tokens),
            )
            .group_by(rows.c.skill, rows.c.group_number)
            .order_by(rows.c.skill, rows.c.group_number)
        )
        points_by_skill = defaultdict(list)
        for skill, time, review_count, pass_rate, token_count in self._connection.execute(query):
            points_by_skill[skill].append(SkillPoint(time, review_count, pass_rate, token_count and float(token_count)))
        return frozendict({skill: tuple(points) for skill, points in points_by_skill.items()})

    def _list_tasks(self) -> list[TaskRecord]:
        cutoff_query = (
            select(review_summaries.c.created)
            .filter_by(repository=self._repository_id)
            .order_by(review_summaries.c.created.desc())
            .offset(TASK_WINDOW_REVIEW_COUNT - 1)
            .limit(1)
        )
        columns = task_summaries.c
        last_passed_at = func.max(case((columns.passed, columns.created))).over(partition_by=columns.task)
        rows = (
            select(*columns["task", "flaky", "failing", "created"], last_passed_at.label("last_passed_at"))
            .where(columns.repository == self._repository_id)
            .where(columns.created >= (self._connection.scalar(cutoff_query) or 0))
            .subquery()
        )
        query = (
            select(
                rows.c.task,
                func.count(),
                _count_true(rows.c.flaky),
                _count_true(and_(rows.c.failing, rows.c.created > func.coalesce(rows.c.last_passed_at, 0))),
                func.max(rows.c.created),
                func.max(rows.c.last_passed_at),
            )
            .group_by(rows.c.task)
            .order_by(rows.c.task)
        )
        return [TaskRecord(*row) for row in self._connection.execute(query)]

    def _list_untested_changes(self) -> tuple[UntestedChange, ...]:
        """Return the newest untested changes of reviews that are the last of their pull request."""
        columns = untested_changes.c
        query = (
            select(*attempts.c["number", "page"], *columns["location", "summary", "remark"])
            .join_from(
                untested_changes,
                attempts,
                and_(attempts.c.repository == columns.repository, attempts.c.id == columns.attempt),
            )
            .where(columns.repository == self._repository_id, attempts.c.merge_group == "", ~_IS_SUPERSEDED)
            .order_by(columns.created.desc(), columns.change_index)
            .limit(MAX_LISTED_CHANGES)
        )
        return tuple(UntestedChange(*row) for row in self._connection.execute(query))

    def _list_monthly_spend(self) -> tuple[MonthlySpend, ...]:
        """A report's usage is the running total of its budget, so each budget counts once, in its first month."""
        columns = review_summaries.c
        usage_names = ("replays", "tokens", "unpriced_tokens", "usd")
        budgets = (
            select(
                func.min(columns.month).label("month"),
                func.count().label("reviews"),
                *(func.max(columns[name]).label(name) for name in usage_names),
            )
            .where(columns.repository == self._repository_id)
            .group_by(columns.budget)
            .subquery()
        )
        totals = (func.sum(budgets.c[name]) for name in ("reviews", *usage_names))
        query = select(budgets.c.month, *totals).group_by(budgets.c.month).order_by(budgets.c.month.desc())
        return tuple(
            MonthlySpend(month, int(reviews), int(replays), int(tokens), int(unpriced_tokens), usd)
            for month, reviews, replays, tokens, unpriced_tokens, usd in self._connection.execute(query)
        )

    def _list_holds(self) -> tuple[HoldRecord, ...]:
        columns = hold_summaries.c
        is_approved = exists().where(
            approvals.c.repository == columns.repository,
            approvals.c.number == columns.number,
            approvals.c.subject == columns.subject,
            approvals.c.revoked_by.is_(None),
        )
        is_current = exists().where(
            attempts.c.repository == columns.repository, attempts.c.id == columns.attempt, IS_CURRENT
        )
        holds = (
            select(columns.reason, _count_true(is_approved).label("approved"), _count_true(is_current).label("current"))
            .where(columns.repository == self._repository_id)
            .group_by(columns.number, columns.row_id, columns.reason)
            .subquery()
        )
        query = (
            select(
                holds.c.reason,
                func.count(),
                _count_true(holds.c.approved > 0),
                _count_true(and_(holds.c.approved == 0, holds.c.current > 0)),
            )
            .group_by(holds.c.reason)
            .order_by(func.count().desc(), holds.c.reason)
        )
        return tuple(HoldRecord(Reason(reason), *counts) for reason, *counts in self._connection.execute(query))


def _count_true(condition: ColumnElement[Any]) -> ColumnElement[int]:
    return func.sum(cast(condition, Integer))
