# ruff: noqa: F811  (tests take the imported fixtures as parameters)
import json

import pytest

from bot.domain.files import File
from bot.domain.tasks import CoverageGap
from bot.review.task_drafting import draft_tasks
from tests.support.replay_fixture import MODELS_FOR_EACH_PROTOCOL, ScriptedModelServer
from tests.support.replay_setup import any_sandbox, no_real_provider, replay_fixture  # noqa: F401

RULES = ['Start with "Report".', 'If the request mentions "hotel", add "Lodging {amount}".', "Show the VAT line."]
GAP = CoverageGap("notes", "Takes notes.", "\n".join([*RULES, 'Sometimes say "Bye".']))


async def count_failed_checks(replay_fixture, tasks, skills):
    failure_count = 0
    for task in tasks:
        transcript = await replay_fixture.run_replay(skills, task)
        grades = await replay_fixture.grader.grade_transcript(task, transcript)
        failure_count += sum(not passed for passed in grades.checks.values())
    return failure_count


@pytest.mark.parametrize("model", MODELS_FOR_EACH_PROTOCOL)
async def test_drafts_pass_on_their_skill_and_fail_if_any_rule_is_removed(replay_fixture, model):
    await replay_fixture.start_model_server(model=model)
    tasks = await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage)
    assert [(task.id, task.is_drafted) for task in tasks] == [(f"notes/draft-{n}", True) for n in (1, 2, 3, 4)]
    assert await count_failed_checks(replay_fixture, tasks, GAP.body) == 0
    for rule in RULES:
        assert await count_failed_checks(replay_fixture, tasks, GAP.body.replace(rule, ""))


async def test_drafts_are_cached_by_skill_text(replay_fixture):
    await replay_fixture.start_model_server()
    gaps = [GAP, GAP, CoverageGap("notes", "Takes notes.", RULES[0])]
    first, repeated, other = [
        await draft_tasks(replay_fixture.models, gap, replay_fixture.get_or_compute, replay_fixture.record_usage)
        for gap in gaps
    ]
    assert first == repeated != other
    assert replay_fixture.server.stats["drafter"]["requests"] == 2


async def test_an_unusable_response_is_retried_and_never_cached(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer("Sure!", '{"prompt": "...", "assertions": ["...", "..."]}', '{"prompt": "Hi"}')
    )
    assert (
        await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage) == ()
    )
    assert (len(replay_fixture.server.requests), replay_fixture.cached_values) == (3, {})


async def test_complete_tasks_are_parsed_from_a_truncated_response(replay_fixture):
    complete_task_json = json.dumps(
        {"prompt": "Claim lunch.", "assertions": [{"text": "Shows VAT"}, "Shows VAT", 3]}, indent=2
    )
    await replay_fixture.start_model_server(
        ScriptedModelServer(f'Here:\n```json\n{{"tasks": [{complete_task_json}, {{"prompt": "Claim a ta')
    )
    (task,) = await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage)
    assert (task.prompt, [assertion.value for assertion in task.assertions]) == ("Claim lunch.", ["Shows VAT"])


async def test_a_model_that_returns_one_task_per_call_is_called_again(replay_fixture):
    await replay_fixture.start_model_server(
        ScriptedModelServer(*(json.dumps({"prompt": f"Claim {n}.", "assertions": "Shows VAT"}) for n in range(9)))
    )
    assert (
        len(await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage))
        == 3
    )


@pytest.mark.parametrize("checks", [{"Expectations": ["Shows VAT"]}, {"assertions": [{"statement": "Shows VAT"}]}])
async def test_alternative_assertion_keys_are_parsed(replay_fixture, checks):
    await replay_fixture.start_model_server(ScriptedModelServer(json.dumps({"Prompt": "Claim lunch."} | checks)))
    (task,) = await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage)
    assert (task.prompt, task.assertions[0].value) == ("Claim lunch.", "Shows VAT")


async def draft_one_task(replay_fixture, **inputs):
    response = json.dumps({"prompt": "Start a feature.", "assertions": ["Adds a worktree"]} | inputs)
    await replay_fixture.start_model_server(ScriptedModelServer(response))
    (task,) = await draft_tasks(replay_fixture.models, GAP, replay_fixture.get_or_compute, replay_fixture.record_usage)
    return task


@pytest.mark.parametrize("setup", ["git init\ngit add .", ["git init", "git add ."]])
async def test_a_draft_has_files_a_set_up_script_and_user_facts(replay_fixture, setup):
    task = await draft_one_task(replay_fixture, files={"./src/a.js": "1"}, setup=setup, user_facts="Option 2.")
    assert (task.files, task.setup_commands) == ((File("src/a.js", b"1"),), ("git init\ngit add .",))
    assert task.user_facts == "Option 2."


@pytest.mark.parametrize(
    "inputs",
    [
        {"files": {"../a": "1"}},
        {"files": ["a"]},
        {"files": None, "setup": 3},
        {"files": {"PATH": "TEXT"}, "setup": "...", "user_facts": "..."},
    ],
)
async def test_a_draft_with_invalid_inputs_keeps_its_prompt_and_assertions(replay_fixture, inputs):
    task = await draft_one_task(replay_fixture, **inputs)
    assert (task.prompt, task.files, task.setup_commands, task.user_facts) == ("Start a feature.", (), (), "")
