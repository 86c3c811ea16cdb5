"""Measure how often ablation identifies the harmful hunk, over seeded edits with simulated replays.

python -m benchmarks.ablation [--edits N] [--noise P] [--seed N]
"""

import argparse
import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import DecidedBy, Outcome, Reason
from bot.domain.plan import Origin, Pair
from bot.domain.replays import Grades, Replay
from bot.domain.report import AblationEffect, CheckCounts, PairResult
from bot.domain.skills import Hunk, SkillSet, Variant
from bot.domain.tasks import Task
from bot.gate.ablation import AblationTarget, ablate_hunks


@dataclass(frozen=True)
class AblationScore:
    exact_match_rate: float  # The fraction of edits in which the harmful hunk, and no other, was reported.
    false_positive_rate: float  # The fraction of edits in which a harmless hunk was reported.
    mean_replay_count: float


def build_regression_target(hunk_count: int) -> AblationTarget:
    """Return a pair whose only check regressed, with `hunk_count` hunks of one line each."""
    pair = Pair("key", "skill", Task("skill/task", ""), (), SkillSet("parent"), SkillSet(""))
    check = CheckCounts("check", "check", Origin.BASE, PassCount(7, 7), PassCount(0, 7), moved=True)
    result = PairResult(
        pair.id,
        pair.key,
        Outcome.REGRESSION,
        Reason.CHECK_BROKEN,
        "",
        decided_by=DecidedBy.CONTROL,
        policy_digest="policy",
        parent=check.parent,
        head=check.head,
        checks=(check,),
    )
    hunks = tuple(Hunk(Location("SKILL.md", line, line), "old", "new") for line in range(hunk_count))
    return AblationTarget(pair, result, hunks)


async def build_simulated_variant(_pair: Pair, reverted_hunks: Sequence[Hunk]) -> Variant:
    """Return a variant whose digest lists the line numbers of `reverted_hunks`."""
    return Variant(SkillSet(" ".join(str(hunk.location.start_line) for hunk in reverted_hunks)))


async def score_ablation(edit_count: int, noise_rate: float, seed: int) -> AblationScore:
    """Ablate `edit_count` edits of 2 to 20 hunks, one of which breaks the check.

    Each replay's result is inverted with probability `noise_rate`.
    """
    rng = Random(seed)
    exact_match_count = false_positive_count = replay_count = 0
    harmful_line = 0

    async def sample_replay(_pair: Pair, skills: SkillSet, _index: int) -> Replay:
        nonlocal replay_count
        replay_count += 1
        passed = str(harmful_line) in skills.digest.split()
        if rng.random() < noise_rate:
            passed = not passed
        return Replay("", "", Grades({"check": passed}))

    for _ in range(edit_count):
        target = build_regression_target(rng.randint(2, 20))
        harmful_line = rng.randrange(len(target.hunks))
        rows = await ablate_hunks([target], build_simulated_variant, sample_replay)
        reported_lines = {
            row.hunk.location.start_line for row in rows if row.observed_change is not AblationEffect.NO_CHANGE
        }
        if reported_lines == {harmful_line}:
            exact_match_count += 1
        elif reported_lines:
            false_positive_count += 1
    return AblationScore(exact_match_count / edit_count, false_positive_count / edit_count, replay_count / edit_count)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=200)
    parser.add_argument("--noise", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    score = asyncio.run(score_ablation(options.edits, options.noise, options.seed))
    print(
        f"harmful hunk alone {score.exact_match_rate:.1%}, a harmless hunk {score.false_positive_rate:.1%}, "
        f"{score.mean_replay_count:.0f} replays"
    )


if __name__ == "__main__":
    main()
