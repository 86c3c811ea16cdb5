import json
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.domain.errors import ProviderError
from bot.domain.files import File
from bot.domain.tasks import Command, Task
from bot.replay.simulator import CallResponse, parse_response
from tests.replay.role_server import RoleModelServer

SCENARIO = "The branch old is merged."


async def run_commands(replay_fixture, command, scenario=SCENARIO, **fields):
    return await replay_fixture.run_replay(
        "Secret rule.", Task("t", "Go.", scenario=scenario, command=command, **fields)
    )


async def start_counting_simulator(replay_fixture):
    numbers = count(1)
    await replay_fixture.start_model_server(RoleModelServer(simulator=lambda prompt: f"{next(numbers)} "))


async def test_output_is_exact_and_a_command_can_fail(replay_fixture):
    answers = [{"output": ""}, {"output": "main\n", "exit_code": 0}, {"output": "not found\n", "exit_code": 4}]
    await replay_fixture.start_model_server(RoleModelServer(simulator=list(map(json.dumps, answers))))
    transcript = await run_commands(replay_fixture, "git status --porcelain > a; git branch > b; gh pr view 9")
    assert transcript.written_files == (File("a", b""), File("b", b"main\n"))
    assert transcript.answer == "not found\nExit code 4."


async def test_the_simulator_sees_the_scenario_and_earlier_calls_but_no_skill(replay_fixture):
    await start_counting_simulator(replay_fixture)
    commands = (Command("gh pr list", response="pull request 77"),)
    await run_commands(replay_fixture, "gh pr list; git branch -d old; git branch", commands=commands)
    prompt = replay_fixture.server.get_prompts("simulator")[-1]
    assert all(text in prompt for text in (SCENARIO, "pull request 77", "git branch -d old"))
    assert "Secret" not in json.dumps(replay_fixture.server.requests)


async def test_the_scenario_and_each_response_can_agree_with_the_set_up(replay_fixture):
    await start_counting_simulator(replay_fixture)
    await run_commands(replay_fixture, "gh pr list", scenario="", setup_commands=("echo feature/csv > branch",))
    assert ["feature/csv" in prompt for prompt in replay_fixture.server.get_prompts("simulator")] == [True, True]


async def test_a_task_without_a_scenario_gets_one_for_all_of_its_replays(replay_fixture):
    await replay_fixture.start_model_server(RoleModelServer(simulator=["Issue 41 is open.", "OK"]))
    assert (await run_commands(replay_fixture, "gh issue list", scenario="")).answer == "OK\nExit code 0."
    await run_commands(replay_fixture, "gh pr list", scenario="")
    prompts = replay_fixture.server.get_prompts("simulator")
    assert ["Scenario: Issue 41 is open." in prompt for prompt in prompts] == [False, True, True]


async def test_a_response_depends_on_earlier_writes_and_polls_but_not_on_other_reads(replay_fixture):
    await start_counting_simulator(replay_fixture)

    async def get_results(command):
        return [call.result.strip() for call in (await run_commands(replay_fixture, command)).calls]

    assert await get_results("gh issue list; gh pr list") == ["1", "2"]
    assert await get_results("gh pr list; gh issue list") == ["2", "1"]
    for _ in range(2):
        assert await get_results("gh pr list; gh pr list; gh issue close 1; gh issue list") == ["2", "3", "4", "5"]


async def test_a_truncated_answer_is_an_error_and_is_not_stored(replay_fixture):
    truncated = {"message": {"role": "assistant", "content": '{"output": "ma'}, "finish_reason": "length"}
    await replay_fixture.start_model_server(RoleModelServer(simulator=[truncated]))
    with pytest.raises(ProviderError):
        await run_commands(replay_fixture, "git branch")
    assert replay_fixture.cached_values == {}


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("OK", CallResponse("OK")),
        (" M a.txt\n", CallResponse(" M a.txt\n")),
        ('```json\n{"id": 1}\n```', CallResponse('{"id": 1}')),
        ('```json\n{\n  "output": {"id": 1},\n  "exit_code": 0\n}\n```', CallResponse('{"id": 1}')),
        ('{\n  "output": null\n}', CallResponse("")),
        ('{"job": {"output": "a"}}', CallResponse('{"job": {"output": "a"}}')),
        ('{"output": "a", "id": 1}', CallResponse('{"output": "a", "id": 1}')),
        ('Here it is: {"output": "no", "exit_code": -9}', CallResponse("no", 1)),
    ],
)
def test_an_answer_is_an_envelope_or_the_output_itself(answer, expected):
    assert parse_response(answer) == expected


@settings(derandomize=True, max_examples=100)
@given(st.text(), st.integers(0, 255))
def test_any_output_and_exit_code_survive_the_envelope(output, exit_code):
    assert parse_response(json.dumps({"output": output, "exit_code": exit_code})) == CallResponse(output, exit_code)
