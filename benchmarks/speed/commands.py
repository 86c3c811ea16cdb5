"""Measure the command line, from process start to exit."""

import json
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.generated_repositories import generate_repository_files
from benchmarks.speed.measurements import Measurement, require_condition
from benchmarks.speed.processes import ProcessResult, measure_command, measure_median_run, measure_review_command
from benchmarks.speed.recording_model import start_recording_model
from benchmarks.speed.workload import TASK_COUNTS, Workload
from bot.report.conclusion import ExitStatus
from demo.stack import REFEREE_EXECUTABLE

IMPORT_MODEL_CLIENT_CODE = "import gc, os; gc.disable(); import pydantic_ai.models.openai; os._exit(0)"


def measure_startup(directory: Path) -> Iterator[Measurement]:
    result = measure_median_run(partial(measure_command, [REFEREE_EXECUTABLE, "--help"], directory, {}))
    yield Measurement.with_maximum("`referee --help`", result.seconds, 0.3, " s", str(result))

    command = [sys.executable, "-c", IMPORT_MODEL_CLIENT_CODE]
    result = measure_median_run(partial(measure_command, command, directory, {}))
    yield _build_measurement("Importing pydantic-ai and OpenAI's SDK, which a first model call waits for", result)

    with start_recording_model(directory) as model:
        for task_count in TASK_COUNTS:
            checkout = Workload(task_count).create_checkout(directory / str(task_count))
            data_directory = mkdtemp(dir=directory)
            measure_review_command(checkout, model, data_directory)
            model.pop_calls()
            result = measure_median_run(partial(measure_review_command, checkout, model, data_directory))
            require_condition(not model.pop_calls(), "A repeated review called the model.")
            yield _build_measurement(f"`referee review` again, {task_count} tasks: no model call", result)

    command = [REFEREE_EXECUTABLE, "review", "--base", "edit"]
    result = measure_median_run(partial(measure_command, command, checkout, {"REFEREE_DATA_DIR": data_directory}))
    yield _build_measurement("`referee review` with no skill edited", result)


def measure_many_skills(directory: Path) -> Iterator[Measurement]:
    workload = Workload(TASK_COUNTS[0], is_breaking=True)
    checkout = workload.create_checkout(directory / "single")
    result, baseline_replay_count = _measure_blocking_review(directory, checkout)
    yield _build_measurement(f"`referee review` of the only skill, at an instant model: {workload}", result)

    for skill_count in (200, 2000):
        checkout = workload.create_checkout(directory / str(skill_count), generate_repository_files(skill_count - 1, 0))
        command = [REFEREE_EXECUTABLE, "tasks", "--format", "json"]
        result = measure_median_run(partial(measure_command, command, checkout, {}))
        listed_count = len(json.loads(result.stdout)["skills"])
        require_condition(
            listed_count == skill_count, f"`referee tasks` listed {listed_count} of {skill_count} skills."
        )
        yield Measurement.with_maximum(f"`referee tasks`, {skill_count:,} skills", result.seconds, 3, " s", str(result))

        result, replay_count = _measure_blocking_review(directory, checkout)
        yield Measurement.with_maximum(
            f"Replays for one skill of {skill_count:,}, over those for it alone",
            replay_count / baseline_replay_count,
            maximum=1,
            unit="x",
            details=f"{replay_count} replays; {result}",
        )


def _measure_blocking_review(log_directory: Path, checkout: Path) -> tuple[ProcessResult, int]:
    """Return the result of reviewing `checkout` with a new model process, and the replay count."""
    with start_recording_model(log_directory) as model:
        result = measure_review_command(checkout, model, expected_status=ExitStatus.BLOCK)
        return result, sum(call.role == "agent" for call in model.pop_calls())


def _build_measurement(label: str, result: ProcessResult) -> Measurement:
    return Measurement(label, f"{result.seconds:.2f} s", str(result))
