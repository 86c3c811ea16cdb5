"""Print each measurement with its target, and exit with 1 if one is missed. Requires Linux, but no network."""

import argparse
import signal
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.app import measure_events_without_replays, measure_monorepo, measure_verdict_latency
from benchmarks.speed.commands import measure_many_skills, measure_startup
from benchmarks.speed.measurements import TABLE_HEADER, Measurement
from benchmarks.speed.promptfoo import compare_with_promptfoo
from benchmarks.speed.scaling import measure_scaling
from benchmarks.speed.tokens import measure_token_savings


def main() -> int:
    benchmark_by_part: dict[str, Callable[[Path], Iterator[Measurement]]] = {
        "verdicts": measure_verdict_latency,
        "free-events": measure_events_without_replays,
        "monorepo": measure_monorepo,
        "start-up": measure_startup,
        "many-skills": measure_many_skills,
        "growth": measure_scaling,
        "tokens": measure_token_savings,
        "promptfoo": lambda directory: compare_with_promptfoo(options.promptfoo, directory),
    }
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--part", choices=benchmark_by_part, action="append", help="default: all")
    parser.add_argument("--promptfoo", type=Path, metavar="PROGRAM", help="such as node_modules/.bin/promptfoo")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # KeyboardInterrupt unwinds and stops the servers.

    print(TABLE_HEADER)
    has_missed_target = False
    for part in options.part or benchmark_by_part:
        with TemporaryDirectory(prefix="speed-") as directory:
            for measurement in benchmark_by_part[part](Path(directory)):
                print(measurement, flush=True)
                has_missed_target |= measurement.misses_target
    return int(has_missed_target)


if __name__ == "__main__":
    sys.exit(main())
