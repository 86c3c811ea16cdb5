"""Measure the tokens that prefix caching and cached gradings save. Anthropic's protocol requires cache points."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from unittest.mock import patch

from benchmarks.speed.measurements import Measurement
from benchmarks.speed.recording_model import MODEL_NAME, start_recording_model
from benchmarks.speed.rounds import run_review_in_process
from benchmarks.speed.workload import TASK_COUNTS, Workload
from bot.domain.usage import Usage
from bot.grading.grader import Grader
from bot.replay import agent_model

MODEL_LATENCY_SECONDS = 0.15  # Long enough that concurrent calls cannot read each other's cache entries.


def measure_token_savings(directory: Path) -> Iterator[Measurement]:
    for task_count in TASK_COUNTS:
        workload = Workload(task_count, is_breaking=True)
        baseline_usage = _measure_usage(directory, workload)
        baseline_tokens = _count_uncached_tokens(baseline_usage)
        yield Measurement(f"Uncached tokens: {workload}", f"{baseline_tokens:,}", _describe_usage(baseline_usage))

        usage_by_variant = {"with the task before the skill": _measure_usage(directory, workload, ["--task-first"])}
        with patch.object(agent_model, "build_model_settings", return_value={}):
            usage_by_variant["with no cache points"] = _measure_usage(directory, workload)
        with patch.object(Grader, "_judge_with_cache", lambda grader, case: grader._judge.grade_statements(case)):
            usage_by_variant["with identical transcripts each judged"] = _measure_usage(directory, workload)
        for variant, usage in usage_by_variant.items():
            ratio = _count_uncached_tokens(usage) / baseline_tokens
            yield Measurement(f"… {variant}", f"{ratio:.2f}x", _describe_usage(usage))


def _measure_usage(directory: Path, workload: Workload, model_flags: Sequence[str] = ()) -> Usage:
    """Review `workload` with a model that repeats responses exactly, which is the best case for cached gradings."""
    with start_recording_model(directory, MODEL_LATENCY_SECONDS, ["--repeats", *model_flags]) as model:
        report, _ = run_review_in_process(directory, workload, model, f"anthropic:{MODEL_NAME}")
    return report.usage


def _count_uncached_tokens(usage: Usage) -> int:
    return usage.tokens - usage.cached_tokens


def _describe_usage(usage: Usage) -> str:
    token_counts = f"{usage.tokens:,} tokens, {usage.cached_tokens:,} cached"
    return f"{usage.replays} replays, {token_counts}, {usage.judge_calls} judge calls"
