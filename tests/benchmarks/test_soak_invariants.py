"""Each invariant of the soak tests fails on a record that violates it."""

import pytest

from benchmarks.soak.replays import ModelResponse, ReplayRecord, check_repeated_replays, check_replay_attribution
from benchmarks.soak.workload import Workload
from demo.github import CheckRun, FakeGitHubServer

RESPONSES = [
    ModelResponse(10, 11, "parent", "Task 0"),
    ModelResponse(10, 11, "v0", "Task 0"),
    ModelResponse(10, 11, "v0", "Task 1"),
    ModelResponse(10, 11, "v1", "Task 0"),
]
PAIR = ("repository", "key")


@pytest.mark.parametrize(
    ("sides_and_indexes", "expected"),
    [
        ([("parent", 0), ("head", 1)], True),
        ([("head", 0)], False),
        ([("parent", 1)], False),
        ([("head", 1), ("head", 1)], False),
        ([("head", 1), ("head", 2)], False),
        ([("head", 1), ("head", 3)], False),
        ([], False),
    ],
)
def test_a_response_from_another_side_replay_task_or_edit_is_detected(sides_and_indexes, expected):
    records = [ReplayRecord(PAIR, side, response_index) for side, response_index in sides_and_indexes]
    assert check_replay_attribution(RESPONSES, records).holds is expected


@pytest.mark.parametrize(("kill_time", "expected"), [(10.5, True), (5, False), (15, False)])
def test_an_unstored_response_must_have_been_in_flight_at_a_kill(kill_time, expected):
    assert check_repeated_replays(RESPONSES[:2], [ReplayRecord(PAIR, "parent", 0)], [kill_time]).holds is expected


@pytest.mark.parametrize(
    ("conclusions", "has_expected_verdict", "none_running", "never_passed"),
    [
        (["cancelled", "failure"], True, True, True),
        (["neutral", "failure"], True, True, False),
        ([None, "failure"], True, False, True),
        (["failure", "action_required"], False, True, True),
        ([], False, True, True),
    ],
)
def test_an_incorrect_running_or_previously_passing_check_is_detected(
    tmp_path, conclusions, has_expected_verdict, none_running, never_passed
):
    with FakeGitHubServer(tmp_path) as github:
        workload = Workload(github)
        head = workload.open_pull_request(is_breaking=True)
    for conclusion in conclusions:
        run = CheckRun("Skill Referee", head.sha)
        run.apply_update({"conclusion": conclusion} if conclusion else {})
        head.pull_request.repository.checks[run.id] = run
    results = [invariant.holds for invariant in workload.check_invariants()]
    assert results == [has_expected_verdict, none_running, never_passed]
