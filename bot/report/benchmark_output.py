"""A benchmark as plain-text lines and as JSON. The page is in templates/benchmark.html."""

from bot.domain.benchmarks import Benchmark, Lift, SkillBenchmark
from bot.domain.outcomes import Outcome
from bot.domain.report import PairResult
from bot.report.json import JsonObject, encode_usage
from bot.report.labels import format_side_counts

_LABEL_BY_OUTCOME = {
    Outcome.REGRESSION: "Broken",
    Outcome.HELD: "Suspect",
    Outcome.ERROR: "Not measured",
    Outcome.IMPROVED: "Improved",
}


def describe_lift(lift: Lift | None) -> str:
    if lift is None:
        return "not measured"
    extra_tokens = lift.tokens_with_skill - lift.tokens_without_skill
    interval = f"{100 * lift.lower_bound:+.0f} to {100 * lift.upper_bound:+.0f}"
    return (
        f"{100 * lift.difference:+.0f} points (95% interval {interval}): passes {lift.rate_with_skill:.0%} with the "
        f"skill, {lift.rate_without_skill:.0%} without; {extra_tokens:+,} tokens a replay"
    )


def list_differences(skill: SkillBenchmark) -> list[tuple[str, str]]:
    """Return a label and a description for each task on which the two configurations differ or were not measured."""
    pairs = [pair for pair in skill.comparison if pair.outcome in _LABEL_BY_OUTCOME]
    return [(_LABEL_BY_OUTCOME[pair.outcome], _describe_pair(pair)) for pair in pairs]


def encode_benchmark(benchmark: Benchmark) -> JsonObject:
    return {
        "configurations": benchmark.configurations,
        "runs": benchmark.run_count,
        "skills": [_encode_skill(skill) for skill in benchmark.skills],
        "usage": encode_usage(benchmark.usage),
    }


def _describe_pair(pair: PairResult) -> str:
    check = f" “{pair.example.check}”" if pair.example and pair.example.check else ""
    return "{}:{} {} under the first, {} under the second".format(pair.id, check, *format_side_counts(pair))


def _encode_skill(skill: SkillBenchmark) -> JsonObject:
    comparison = [
        {
            "id": pair.id,
            "outcome": pair.outcome,
            "reason_code": pair.reason_code,
            "first": {"passed": pair.parent.passed, "runs": pair.parent.runs},
            "second": {"passed": pair.head.passed, "runs": pair.head.runs},
        }
        for pair in skill.comparison
    ]
    lifts = [_encode_lift(lift) if lift else None for lift in skill.lifts]
    return {"name": skill.skill, "lifts": lifts, "comparison": comparison, "error": skill.error or None}


def _encode_lift(lift: Lift) -> JsonObject:
    return {
        "lift": lift.difference,
        "interval": [lift.lower_bound, lift.upper_bound],
        "with_skill": {"pass_rate": lift.rate_with_skill, "tokens": lift.tokens_with_skill},
        "without_skill": {"pass_rate": lift.rate_without_skill, "tokens": lift.tokens_without_skill},
        "tasks": lift.task_count,
    }
