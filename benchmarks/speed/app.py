"""Measure the time from a webhook's delivery to the completed check run, through a real `referee serve`."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from benchmarks.generated_repositories import generate_repository_files
from benchmarks.speed.measurements import Measurement, require_condition
from benchmarks.speed.recording_model import ModelCall, RecordingModelProcess, start_recording_model
from benchmarks.speed.rounds import count_critical_path_calls, run_review_in_process
from benchmarks.speed.workload import SKILL_PATH, TASK_COUNTS, Workload
from bot.text.phrases import format_count
from demo.github import FakePullRequest, FakeRepository
from demo.github.git import FileChanges
from demo.stack import AppStack

MODEL_LATENCY_SECONDS = 2.0
REPEAT_COUNT = 5


@dataclass(frozen=True)
class _EventTiming:
    delivery_time: float
    completion_time: float
    model_calls: list[ModelCall]

    @property
    def seconds(self) -> float:
        return self.completion_time - self.delivery_time


@dataclass(frozen=True)
class _AppDriver:
    """Triggers events in `repository`, and times the App's response to each."""

    stack: AppStack
    model: RecordingModelProcess
    repository: FakeRepository

    @property
    def latest_pull_request(self) -> FakePullRequest:
        return self.repository.pulls[len(self.repository.pulls)]

    def time_pull_request(self, edit: FileChanges, expected_conclusion: str = "success") -> _EventTiming:
        return self._time_event(partial(self.repository.open_pull_request, edit), expected_conclusion)

    def time_edit_without_skill(self) -> _EventTiming:
        return self.time_pull_request({"a.py": ""})

    def time_rebase(self) -> _EventTiming:
        self.repository.commit_to_branch({"NEWS": str(time.time())})
        return self._time_event(self.latest_pull_request.force_push)

    def time_approval(self) -> _EventTiming:
        """Open a pull request with the latest edit and a settings change, and time the approval of that change."""
        edit = {**self.latest_pull_request.changes, ".github/referee.yml": "ablation: false\n"}
        self.time_pull_request(edit, "action_required")
        return self._time_event(partial(self.latest_pull_request.add_issue_comment, "/referee approve"))

    def _time_event(self, trigger_event: Callable[[], object], expected_conclusion: str = "success") -> _EventTiming:
        """Call `trigger_event` and wait for a check run. The fake GitHub's work before delivery is not timed."""
        previous_check = next(reversed(self.repository.checks.values()), None)
        webhooks = self.stack.github.webhooks
        with webhooks.capture_events() as events:
            trigger_event()
        delivery_time = time.time()
        for event in events:
            webhooks.deliver_event(event)
        check = self.latest_pull_request.wait_for_check(previous_check, timeout=300)
        require_condition(
            check.conclusion == expected_conclusion,
            f"Expected the conclusion {expected_conclusion}, got {check.conclusion}: {check.title}",
        )
        return _EventTiming(delivery_time, check.completed or delivery_time, self.model.pop_calls())


def measure_verdict_latency(directory: Path) -> Iterator[Measurement]:
    """Compare the duration of a new worker's first review, including the clone, with the model's critical path."""
    workloads = [Workload(TASK_COUNTS[0]), *(Workload(task_count, is_breaking=True) for task_count in TASK_COUNTS)]
    for workload in workloads:
        yield from _measure_first_review(directory, workload)


def measure_events_without_replays(directory: Path) -> Iterator[Measurement]:
    for task_count in TASK_COUNTS:
        workload = Workload(task_count)
        with _start_app(directory, workload.base_files) as app:
            app.time_pull_request(workload.edit)
            yield _measure_event(f"A rebase, {task_count} tasks", app.time_rebase)
            yield _measure_event(f"An approval, {task_count} tasks", app.time_approval)
            yield _measure_event(f"A pull request with no skill, {task_count} tasks", app.time_edit_without_skill)


def measure_monorepo(directory: Path) -> Iterator[Measurement]:
    """Measure reviews in large repositories. The model has no latency, so all the time is the App's and git's."""
    workload = Workload(TASK_COUNTS[0])
    edit_by_cache_state = {"cold": workload.edit, "warm": {SKILL_PATH: f"{workload.edit[SKILL_PATH]}Be kind.\n"}}
    for source_file_count in (10_000, 100_000):
        label = f"Monorepo of {source_file_count:,} files"
        with _start_app(directory, generate_repository_files(200, source_file_count) | workload.base_files) as app:
            for cache_state, edit in edit_by_cache_state.items():
                timing = app.time_pull_request(edit)
                details = f"{len(timing.model_calls)} instant calls"
                yield Measurement(f"{label}: one skill, {cache_state}", f"{timing.seconds:.2f} s", details)
            yield _measure_event(f"{label}: no skill, warm", app.time_edit_without_skill)


@contextmanager
def _start_app(parent_directory: Path, files: FileChanges, model_latency: float = 0) -> Iterator[_AppDriver]:
    directory = Path(mkdtemp(dir=parent_directory))
    with start_recording_model(directory, model_latency) as model, AppStack(directory, model.app_variables) as stack:
        yield _AppDriver(stack, model, stack.github.create_repository("example/skills", files))


def _measure_first_review(directory: Path, workload: Workload) -> Iterator[Measurement]:
    # Rounds are observable only in this process, so they come from a separate review with the same noise.
    with start_recording_model(directory) as model:
        report, rounds = run_review_in_process(directory, workload, model)
    with _start_app(directory, workload.base_files, MODEL_LATENCY_SECONDS) as app:
        timing = app.time_pull_request(workload.edit, "failure" if workload.is_breaking else "success")
    calls = timing.model_calls
    call_count = sum(call.role != "intent" for call in calls)  # Only the App has a description to classify.
    expected_call_count = sum(map(len, rounds))
    require_condition(
        call_count == expected_call_count,
        f"The App made {call_count} model calls, but the in-process review made {expected_call_count}.",
    )

    has_probes = any(change.pair_ids for change in report.changes)
    model_seconds = count_critical_path_calls(rounds, has_probes) * MODEL_LATENCY_SECONDS
    yield Measurement.with_maximum(
        f"Webhook to verdict over the model's time: {workload}",
        timing.seconds / model_seconds,
        maximum=1.25,
        unit="x",
        details=f"{timing.seconds:.1f} s; {len(calls)} calls in {format_count(len(rounds), 'round')} "
        f"need {model_seconds:.0f} s",
    )
    first_request_time = calls[0].request_time
    last_response_time = calls[-1].request_time + MODEL_LATENCY_SECONDS
    yield Measurement.with_maximum(
        "… only from the first call to the last response",
        (last_response_time - first_request_time) / model_seconds,
        maximum=1.1,
        unit="x",
        details=f"{first_request_time - timing.delivery_time:.2f} s before the first call, "
        f"{timing.completion_time - last_response_time:.2f} s after the last",
    )


def _measure_event(label: str, time_event: Callable[[], _EventTiming]) -> Measurement:
    """Return the median duration of `time_event`, which must cause no model call."""
    timings = [time_event() for _ in range(REPEAT_COUNT)]
    require_condition(not any(timing.model_calls for timing in timings), f"{label} called the model.")
    durations = [timing.seconds for timing in timings]
    details = f"no model call; slowest of {REPEAT_COUNT}: {max(durations):.2f} s"
    return Measurement.with_maximum(label, median(durations), 1, " s", details)
