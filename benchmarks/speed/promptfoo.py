"""Compare `referee review` with `promptfoo eval`: the same skill, tasks, checks and model, and 16 concurrent calls.

"Same calls": the model has no latency and every task passes, so each tool runs and judges each task once, and the
time is overhead. "Trustworthy": a fifth of the tasks are noisy and the edit breaks another. promptfoo reports pass
rates for a person to compare, so it runs both sides 10 times. Neither tool has a cached response to reuse.

promptfoo makes external requests even with telemetry disabled, so this runs in a loopback-only network namespace.
"""

import json
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from functools import partial
from pathlib import Path

from benchmarks.speed.measurements import Measurement, require_condition
from benchmarks.speed.processes import ProcessResult, measure_command, measure_median_run, measure_review_command
from benchmarks.speed.recording_model import MODEL_NAME, RecordingModelProcess, start_recording_model
from benchmarks.speed.rounds import MAX_CONCURRENT_CALLS
from benchmarks.speed.workload import TASK_COUNTS, TEXT_IN_EVERY_RESPONSE, Workload
from bot.report.conclusion import ExitStatus
from demo.stack import PROJECT_ROOT

MODEL_LATENCY_SECONDS = 0.2  # A real model is slower, which would penalize promptfoo's larger call count.
PROMPTFOO_REPEAT_COUNT = 10
PROMPTFOO_TEST_FAILED_STATUS = 100
PROMPTFOO_VARIABLES = {
    f"PROMPTFOO_DISABLE_{name}": "1" for name in ("TELEMETRY", "UPDATE", "SHARING", "REMOTE_GENERATION", "DEBUG_LOG")
}
# An empty /run hides the sockets of name resolvers. The PID namespace terminates every descendant on exit.
BWRAP_COMMAND = "bwrap --dev-bind / / --tmpfs /run --unshare-net --unshare-pid --proc /proc --die-with-parent".split()


def compare_with_promptfoo(executable: Path | None, directory: Path) -> Iterator[Measurement]:
    """Run this module's `main` in a network namespace, and yield the measurements that it prints."""
    if executable is None:
        yield Measurement("Comparison with promptfoo", "skipped", "pass --promptfoo PROGRAM, with Node.js on PATH")
        return
    if not shutil.which("bwrap") or subprocess.run([*BWRAP_COMMAND, "true"]).returncode:
        yield Measurement("Comparison with promptfoo", "skipped", "bubblewrap cannot create a network namespace here")
        return
    command = [*BWRAP_COMMAND, sys.executable, "-m", __name__, str(executable.absolute()), str(directory)]
    with subprocess.Popen(command, cwd=PROJECT_ROOT, stdout=subprocess.PIPE) as process:
        for line in process.stdout or ():
            yield Measurement(*json.loads(line))
    require_condition(process.returncode == 0, f"The comparison with promptfoo exited with {process.returncode}.")


def _compare_overhead(executable: str, directory: Path, task_count: int) -> Iterator[Measurement]:
    workload = Workload(task_count)
    checkout = workload.create_checkout(directory / f"same-{task_count}")
    with start_recording_model(directory) as model:
        referee_result = measure_median_run(partial(measure_review_command, checkout, model))
        # Skill Referee's time also includes the change analysis, which promptfoo does not do.
        referee_call_count = sum(call.role != "analyzer" for call in model.pop_calls())
        promptfoo_result = measure_median_run(
            partial(_measure_promptfoo, executable, directory, model, workload, [workload.head_body])
        )
        promptfoo_call_count = len(model.pop_calls())
    require_condition(
        promptfoo_call_count == referee_call_count,
        f"promptfoo made {promptfoo_call_count} model calls, but `referee review` made {referee_call_count}.",
    )
    yield from _build_ratios(f"same {2 * task_count} calls, {task_count} tasks", promptfoo_result, referee_result)


def _compare_noisy_review(executable: str, directory: Path, task_count: int) -> Iterator[Measurement]:
    workload = Workload(task_count, is_breaking=True)
    checkout = workload.create_checkout(directory / f"trustworthy-{task_count}")
    skill_bodies = [workload.parent_body, workload.head_body]
    with start_recording_model(directory, MODEL_LATENCY_SECONDS) as model:
        referee_result = measure_review_command(checkout, model, expected_status=ExitStatus.BLOCK)
        referee_call_count = len(model.pop_calls())
        promptfoo_result = _measure_promptfoo(
            executable, directory, model, workload, skill_bodies, PROMPTFOO_REPEAT_COUNT
        )
        promptfoo_call_count = len(model.pop_calls())
    label = f"trustworthy, {task_count} tasks, {promptfoo_call_count:,} calls to {referee_call_count}"
    yield from _build_ratios(label, promptfoo_result, referee_result)


def _measure_promptfoo(
    executable: str,
    directory: Path,
    model: RecordingModelProcess,
    workload: Workload,
    skill_bodies: Sequence[str],
    repeat_count: int = 1,
) -> ProcessResult:
    config = _build_promptfoo_config(model, workload, skill_bodies)
    (directory / "promptfooconfig.json").write_text(json.dumps(config))
    command = [executable, "eval", "--no-cache", "--no-table", "--no-progress-bar"]
    command += ["--max-concurrency", str(MAX_CONCURRENT_CALLS), "--repeat", str(repeat_count)]
    expected_status = PROMPTFOO_TEST_FAILED_STATUS if workload.is_breaking else 0
    return measure_command(command, directory, PROMPTFOO_VARIABLES, expected_status)


def _build_promptfoo_config(
    model: RecordingModelProcess, workload: Workload, skill_bodies: Sequence[str]
) -> dict[str, object]:
    provider = {"id": f"openai:chat:{MODEL_NAME}", "config": {"apiBaseUrl": f"{model.url}/v1", "apiKey": "none"}}
    prompts = []
    for index, body in enumerate(skill_bodies):
        messages = [{"role": "system", "content": body}, {"role": "user", "content": "{{task}}"}]
        prompts.append({"label": f"side {index}", "raw": json.dumps(messages)})
    tests = []
    for prompt, statement in workload.statement_by_prompt.items():
        assertions = [{"type": "llm-rubric", "value": statement}, {"type": "contains", "value": TEXT_IN_EVERY_RESPONSE}]
        tests.append({"vars": {"task": prompt}, "assert": assertions})
    return {
        "prompts": prompts,
        "providers": [provider],
        "defaultTest": {"options": {"provider": provider}},
        "tests": tests,
    }


def _build_ratios(label: str, promptfoo: ProcessResult, referee: ProcessResult) -> Iterator[Measurement]:
    yield Measurement.with_minimum(
        f"promptfoo's time over Skill Referee's: {label}",
        promptfoo.seconds / referee.seconds,
        minimum=2,
        unit="x",
        details=f"{promptfoo.seconds:.2f} s ({promptfoo.cpu_seconds:.2f} s of CPU) "
        f"to {referee.seconds:.2f} s ({referee.cpu_seconds:.2f} s)",
    )
    yield Measurement.with_minimum(
        "… and its peak memory",
        promptfoo.peak_megabytes / referee.peak_megabytes,
        minimum=2,
        unit="x",
        details=f"{promptfoo.peak_megabytes:.0f} MB to {referee.peak_megabytes:.0f} MB",
    )


def main() -> None:
    executable, directory = sys.argv[1], Path(sys.argv[2])
    interfaces = [name for _, name in socket.if_nameindex()]
    require_condition(interfaces == ["lo"], f"promptfoo must have only the loopback interface; found {interfaces}.")
    for compare_tools in (_compare_overhead, _compare_noisy_review):
        for task_count in TASK_COUNTS:
            for measurement in compare_tools(executable, directory, task_count):
                print(json.dumps(astuple(measurement)), flush=True)


if __name__ == "__main__":
    main()
