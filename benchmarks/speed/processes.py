"""Measure the time and the memory of a command's whole process tree. Memory is read from /proc."""

import os
import resource
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.speed.measurements import require_condition
from benchmarks.speed.recording_model import RecordingModelProcess
from demo.stack import REFEREE_EXECUTABLE

MEMORY_POLL_INTERVAL_SECONDS = 0.02
COMMAND_TIMEOUT_SECONDS = 300


@dataclass(frozen=True, order=True)
class ProcessResult:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float  # Of the sum of the resident set sizes.
    stdout: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s of CPU, {self.peak_megabytes:.0f} MB"


def measure_command(
    command: Sequence[str], working_directory: Path, variables: Mapping[str, str], expected_status: int = 0
) -> ProcessResult:
    """Run `command` with only `variables`, PATH and HOME in its environment.

    Raises RuntimeError unless it exits with `expected_status`.
    """
    environment = {"PATH": os.environ["PATH"], "HOME": str(working_directory), **variables}
    peak_page_count = 0
    initial_cpu_seconds = _get_children_cpu_seconds()
    start_time = time.perf_counter()
    with (
        subprocess.Popen(
            command,
            cwd=working_directory,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
        ThreadPoolExecutor(1) as executor,
    ):
        try:
            output_future = executor.submit(process.communicate, timeout=COMMAND_TIMEOUT_SECONDS)
            while wait([output_future], MEMORY_POLL_INTERVAL_SECONDS).not_done:
                peak_page_count = max(peak_page_count, _count_resident_pages(process.pid))
            seconds = time.perf_counter() - start_time
            stdout, stderr = output_future.result()
        finally:
            process.kill()
    require_condition(
        process.returncode == expected_status,
        f"{command} exited with {process.returncode}, expected {expected_status}:\n{stdout[-2000:]}{stderr}",
    )
    cpu_seconds = _get_children_cpu_seconds() - initial_cpu_seconds
    return ProcessResult(seconds, cpu_seconds, peak_page_count * resource.getpagesize() / 1e6, stdout)


def measure_median_run(measure_run: Callable[[], ProcessResult]) -> ProcessResult:
    """Return the median of three calls to `measure_run`, which discards a first run that fills caches."""
    return sorted(measure_run() for _ in range(3))[1]


def measure_review_command(
    checkout: Path, model: RecordingModelProcess, data_directory: str | None = None, expected_status: int = 0
) -> ProcessResult:
    """Run `referee review` in `checkout`. `data_directory` defaults to a new, empty directory."""
    variables = model.app_variables | {"REFEREE_DATA_DIR": data_directory or mkdtemp(dir=checkout.parent)}
    return measure_command([REFEREE_EXECUTABLE, "review", "--base", "main"], checkout, variables, expected_status)


def _get_children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _count_resident_pages(root_pid: int) -> int:
    # Until it calls exec, a child of vfork reports its parent's memory. The set counts that memory once.
    statm_lines = set(_read_statm_recursively(root_pid))
    return sum(int(line.split()[1]) for line in statm_lines)


def _read_statm_recursively(pid: int) -> Iterator[str]:
    """Yield the content of /proc/PID/statm for `pid` and each of its descendants."""
    with suppress(FileNotFoundError, ProcessLookupError):  # The process has exited.
        yield Path(f"/proc/{pid}/statm").read_text()
        for children_path in Path(f"/proc/{pid}/task").glob("*/children"):
            for child_pid in children_path.read_text().split():
                yield from _read_statm_recursively(int(child_pid))
