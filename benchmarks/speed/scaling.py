"""Measure how CPU time scales when the input is ten times larger."""

import asyncio
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from random import Random

from benchmarks.baselines import decide_by_gate
from benchmarks.gate import EditScenario, run_trial
from benchmarks.report import LARGE_PAIR_COUNT, RENDERERS, SMALL_PAIR_COUNT, generate_report
from benchmarks.speed.measurements import Measurement
from bot.domain.report import Report

MAX_TIME_RATIO = 15  # A linear algorithm gives 10, and a quadratic one 100.


def measure_scaling(_directory: Path) -> Iterator[Measurement]:
    yield _compare_cpu_times(
        f"Every output of a report: {LARGE_PAIR_COUNT} pairs over {SMALL_PAIR_COUNT}",
        _measure_cpu_seconds(partial(_render_all_outputs, generate_report(SMALL_PAIR_COUNT))),
        _measure_cpu_seconds(partial(_render_all_outputs, generate_report(LARGE_PAIR_COUNT))),
    )
    yield _compare_cpu_times(
        "`compare`: 1,000 tasks over 100",
        _measure_cpu_seconds(partial(_run_comparison, 100)),
        _measure_cpu_seconds(partial(_run_comparison, 1000)),
    )


def _compare_cpu_times(label: str, small_seconds: float, large_seconds: float) -> Measurement:
    details = f"{large_seconds:.3f} s and {small_seconds:.3f} s of CPU"
    return Measurement.with_maximum(label, large_seconds / small_seconds, MAX_TIME_RATIO, "x", details)


def _render_all_outputs(report: Report) -> None:
    for render_report in RENDERERS.values():
        render_report(report)


def _run_comparison(task_count: int) -> None:
    scenario = EditScenario("one broken", task_count, regressed_task_count=1)
    asyncio.run(run_trial(decide_by_gate, scenario, Random(0)))


def _measure_cpu_seconds(function: Callable[[], None]) -> float:
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=3))
