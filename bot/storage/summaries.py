"""Writes the summary rows of a decided review, so that the history page reads no report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, Row, Table

from bot.domain.changes import ChangeStatus
from bot.domain.outcomes import Outcome, Reason
from bot.domain.plan import Origin
from bot.domain.report import PairResult, Report
from bot.storage.statements import upsert_rows
from bot.text.sanitization import sanitize_line

type _Values = dict[str, Any]


def save_summaries(
    connection: Connection,
    table_by_name: Mapping[str, Table],
    attempt_row: Row[*tuple[Any, ...]],
    title: str,
    report: Report,
) -> None:
    """Write the summary of `report`, which belongs to the row `attempt_row` of `attempts`. This is idempotent.

    A migration passes the tables of its own revision as `table_by_name`. Columns that they lack are not written.
    """
    common_values = {
        "repository": attempt_row.repository,
        "attempt": attempt_row.id,
        "number": attempt_row.number,
        "created": attempt_row.created,
    }
    rows_by_table_name = {
        "review_summaries": [_summarize_review(attempt_row, title, report)],
        "skill_summaries": _summarize_skills(report),
        "task_summaries": _summarize_tasks(report),
        "hold_summaries": _summarize_holds(report),
        "untested_changes": _summarize_untested_changes(report),
    }
    for table_name, rows in rows_by_table_name.items():
        upsert_rows(connection, table_by_name[table_name], [common_values | row for row in rows])


def _summarize_review(attempt_row: Row[*tuple[Any, ...]], title: str, report: Report) -> _Values:
    return {
        "title": sanitize_line(title),
        "headline": sanitize_line(report.headline),
        "verdict": report.verdict.value,
        "outcome": report.open_outcome,
        "month": datetime.fromtimestamp(attempt_row.created, UTC).strftime("%Y-%m"),
        "budget": attempt_row.budget or attempt_row.id,
        "replays": report.usage.replays,
        "tokens": report.usage.tokens,
        "unpriced_tokens": report.usage.unpriced_tokens,
        "usd": report.usage.usd,
    }


def _summarize_skills(report: Report) -> Iterator[_Values]:
    """Yield each skill's pass rate, in which tasks weigh equally, because a failing task gets more replays."""
    token_count_by_skill = {
        footprint.skill: footprint.head.description_tokens + footprint.head.body_tokens
        for footprint in report.footprint
    }
    pairs_by_skill = defaultdict(list)
    for pair in _iter_task_pairs(report):
        matching_skills = (skill for skill in token_count_by_skill if pair.id.startswith(f"{skill}/"))
        pairs_by_skill[max(matching_skills, key=len, default=pair.id.partition("/")[0])].append(pair)
    for skill in token_count_by_skill.keys() | pairs_by_skill.keys():
        pairs = [pair for pair in pairs_by_skill[skill] if not pair.drafted] or pairs_by_skill[skill]
        yield {
            "skill": sanitize_line(skill),
            "pass_rate": fmean(pair.head.rate for pair in pairs) if pairs else None,
            "tokens": token_count_by_skill.get(skill) or None,
        }


def _summarize_tasks(report: Report) -> Iterator[_Values]:
    for pair in _iter_task_pairs(report):
        if pair.drafted:
            continue
        yield {
            "pair": pair.key,
            "task": sanitize_line(pair.id),
            # Mixed results on the head alone may be an effect of the edit, unless the gate attributed them to noise.
            "flaky": pair.outcome is Outcome.NOISY or 0 < pair.parent.passed < pair.parent.runs,
            "failing": pair.parent.runs > 0 and pair.parent.passed + pair.head.passed == 0,
            "passed": pair.parent.passed + pair.head.passed > 0,
        }


def _summarize_holds(report: Report) -> Iterator[_Values]:
    for row in report.rows:
        if row.outcome is Outcome.HELD and row.reason_code is not Reason.AWAITING_MAINTAINER:
            yield {"subject": row.subject, "row_id": sanitize_line(row.id), "reason": row.reason_code.value}


def _summarize_untested_changes(report: Report) -> Iterator[_Values]:
    for index, change in enumerate(report.changes):
        if change.status is ChangeStatus.UNTESTED:
            yield {
                "change_index": index,
                "location": sanitize_line(f"{change.location.path}:{change.location.start_line}"),
                "summary": sanitize_line(change.summary),
                "remark": sanitize_line(change.remark),
            }


def _iter_task_pairs(report: Report) -> Iterator[PairResult]:
    """Yield the pairs of `report` that have a head result and are not probes."""
    for pair in report.pairs:
        if pair.head.runs and not any(check.origin is Origin.PROBE for check in pair.checks):
            yield pair
