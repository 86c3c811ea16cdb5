import sys

import pytest

from benchmarks.speed.measurements import Measurement
from benchmarks.speed.processes import measure_command
from benchmarks.speed.recording_model import ModelCall, start_recording_model
from benchmarks.speed.rounds import count_critical_path_calls, run_review_in_process
from benchmarks.speed.workload import Workload


def build_round(agent_call_count, judge_call_count):
    return [ModelCall(0, "agent")] * agent_call_count + [ModelCall(0, "judge")] * judge_call_count


@pytest.mark.parametrize(
    ("rounds", "expected_count"),
    [
        ([build_round(1, 1)], 2),
        ([build_round(16, 16)], 2),
        ([build_round(17, 17)], 3),
        ([build_round(150, 150)], 19),
        ([build_round(15, 15), build_round(2, 2), build_round(0, 12)], 5),
    ],
)
def test_the_critical_path_depends_on_rounds_judge_calls_and_concurrency(rounds, expected_count):
    assert count_critical_path_calls(rounds) == expected_count


def test_model_calls_are_grouped_by_round(tmp_path):
    with start_recording_model(tmp_path) as model:
        report, rounds = run_review_in_process(tmp_path, Workload(6, is_breaking=True), model)
    replay_counts = [sum(call.role == "agent" for call in calls) for calls in rounds]
    assert report.verdict == "block"
    # The first round has 6 tasks, 2 more replays of the task at risk, and a probe with its validation.
    assert (replay_counts[0], replay_counts[-1], sum(replay_counts)) == (10, 0, report.usage.replays)
    assert len(rounds) > 3


def test_a_value_beyond_its_bound_misses_the_target():
    assert [Measurement.with_maximum("", value, 1, "x").misses_target for value in (1, 1.01)] == [False, True]
    assert [Measurement.with_minimum("", value, 2, "x").misses_target for value in (2, 1.99)] == [False, True]


def test_peak_memory_includes_child_processes(tmp_path):
    child_command = f"{sys.executable} -c 'import time; data = b\"x\" * 100_000_000; time.sleep(1)'"
    assert measure_command(["sh", "-c", f"{child_command}; true"], tmp_path, {}).peak_megabytes > 100


def test_an_unexpected_exit_status_raises_an_error(tmp_path):
    with pytest.raises(RuntimeError, match="exited with 1"):
        measure_command(["false"], tmp_path, {})


def test_a_review_from_stored_replays_imports_no_model_library(tmp_path):
    code = "import sys, handlers.cli; handlers.cli.main(['review']); print('pydantic_ai' in sys.modules)"
    checkout = Workload(2).create_checkout(tmp_path / "checkout")
    with start_recording_model(tmp_path) as model:
        variables = model.app_variables | {"REFEREE_DATA_DIR": str(tmp_path / "data")}
        outputs = [measure_command([sys.executable, "-c", code], checkout, variables).stdout for _ in range(2)]
    assert [output.split()[-1] for output in outputs] == ["True", "False"]
