"""`python -m benchmarks.soak memory`."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.soak.invariants import Invariant
from benchmarks.soak.postgres import create_temporary_database
from benchmarks.soak.workload import UNLIMITED_BUDGET_VARIABLES, Workload
from demo.stack import AppStack, ServerProcess

MAX_PEAK_MEGABYTES = 300
MAX_GROWTH_FRACTION = 0.03  # From the second fifth of the run to the last. The first fifth fills the caches.
MAX_UNFINISHED_HEADS = 20
BREAKING_EDIT_INTERVAL = 10


@dataclass(frozen=True)
class MemoryTest:
    """Run many reviews: the worker's resident memory, read from /proc, must stay under 300 MB and stop growing."""

    reviews: int = 1000
    postgres: str = ""
    timeout: float = 1800

    def check_invariants(self, directory: Path) -> Iterator[Invariant]:
        with (
            create_temporary_database(self.postgres) as database_variables,
            AppStack(directory, UNLIMITED_BUDGET_VARIABLES | database_variables) as stack,
        ):
            workload = Workload(stack.github, repository_count=10)
            deadline = time.monotonic() + self.timeout
            rss_samples = []
            with suppress(TimeoutError):
                for index in range(self.reviews):
                    workload.wait_for_capacity(MAX_UNFINISHED_HEADS, deadline)
                    workload.open_pull_request(is_breaking=index % BREAKING_EDIT_INTERVAL == 0)
                    rss_samples.append(_read_megabytes(stack.app, "VmRSS"))
            workload.wait_until_finished(deadline - time.monotonic())

            started_count = len(rss_samples)
            measurement = f"{started_count} of {self.reviews}"
            yield Invariant("Reviews started in time", started_count == self.reviews, measurement)
            yield from workload.check_invariants()
            peak = _read_megabytes(stack.app, "VmHWM")
            yield Invariant(f"Peak memory under {MAX_PEAK_MEGABYTES} MB", peak < MAX_PEAK_MEGABYTES, f"{peak:.0f} MB")
            yield _check_memory_growth(rss_samples)


def _check_memory_growth(rss_samples: Sequence[float]) -> Invariant:
    medians = []
    for index in range(5):
        start = index * len(rss_samples) // 5
        end = (index + 1) * len(rss_samples) // 5
        medians.append(median(rss_samples[start:end]))
    growth = medians[-1] / medians[1] - 1
    formatted_medians = ", ".join(f"{megabytes:.0f}" for megabytes in medians)
    return Invariant(
        f"Growth under {MAX_GROWTH_FRACTION:.0%} after the first fifth",
        growth < MAX_GROWTH_FRACTION,
        f"{growth:+.1%} (median of each fifth: {formatted_medians} MB)",
    )


def _read_megabytes(server: ServerProcess, field_name: str) -> float:
    """Return the value of `field_name` in /proc/PID/status for `server`."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(rf"{field_name}:\s+(\d+) kB", status)[0]) * 1024 / 1e6
