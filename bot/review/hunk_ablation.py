"""Finds the hunks behind the pairs that moved, after the verdict."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from bot.domain.changes import ChangeKind
from bot.domain.plan import Pair, Plan
from bot.domain.report import AblationEffect, Report
from bot.domain.skills import Hunk, Variant
from bot.gate.ablation import AblationTarget, ablate_hunks, has_moved
from bot.planning.ablation_variants import list_visible_hunks, revert_hunks
from bot.planning.changeset import Changeset
from bot.review.probes import ChangeTest
from bot.review.sampler import Sampler
from bot.review.suggestions import build_suggestions
from bot.text.phrases import format_list


async def add_ablation(
    report: Report, changeset: Changeset, plan: Plan, change_tests: Sequence[ChangeTest], sampler: Sampler
) -> Report:
    """Return `report` with its ablation rows, and a suggestion for each hunk that lowers a pass rate."""
    pair_by_key = {pair.key: pair for pair in plan.pairs}
    analyzed_changes = [test.change for test in change_tests if test.change.category]
    suspected_changes = [change for change in analyzed_changes if change.kind is not ChangeKind.EDITORIAL]
    suspected_hunks = dict.fromkeys(change.edited_hunk.hunk for change in suspected_changes)
    targets = []
    for result in filter(has_moved, report.pairs):
        pair = pair_by_key[result.key]
        hunks = await asyncio.to_thread(list_visible_hunks, changeset, [pair])
        targets.append(AblationTarget(pair, result, hunks, tuple(hunk for hunk in suspected_hunks if hunk in hunks)))

    async def build_variant(pair: Pair, hunks: Sequence[Hunk]) -> Variant:
        return await asyncio.to_thread(revert_hunks, changeset, pair, hunks)

    rows = await ablate_hunks(targets, build_variant, sampler.sample_variant_replay)
    message_by_hunk = {
        row.hunk: f"Replays of {format_list(row.pair_ids)} do worse with this hunk."
        for row in rows
        if row.observed_change is AblationEffect.LOWER_WITH_EDIT
    }
    suggestions = {
        each.location: each for each in (*build_suggestions(changeset, message_by_hunk), *report.suggestions)
    }
    return replace(report, ablation=rows, suggestions=tuple(suggestions.values()))
