import asyncio
from collections import Counter
from pathlib import Path

import httpx
import pytest
from anthropic import AsyncAnthropic

from bot.domain.tasks import Task
from bot.planning.local_inventory import load_inventory
from demo.model import FakeModelOptions, FakeModelServer
from demo.model.agent import generate_agent_reply
from demo.model.chat import ChatRequest
from tests.support.git_repository import Repository


@pytest.mark.parametrize(
    ("text", "expected_answer"),
    [
        (
            '# Title\n\n- Always **start** here.\n1. Start with "A. B". Then add "{amount} for {email}".',
            "A. B\n9.50 for a@b.io",
        ),
        ("Show the VAT line.", "the VAT line"),
        ('Never say "A". Do not say "B".', "Done."),
        ('If the request mentions "taxi" or "LUNCH", say "A". Unless it mentions "lunch", say "B".', "A"),
        ('Say "sometimes, usually".', "sometimes, usually"),
        ('Say "A" 0% of the time.', "Done."),
    ],
)
def test_agent_follows_the_rules_in_the_request(text, expected_answer):
    assert generate_agent_reply(ChatRequest(text, ["Lunch, 9.50, for a@b.io"]), "seed", noise=0).text == expected_answer


def test_probabilistic_rules_are_followed_at_their_rates():
    chat = ChatRequest('Usually say "A". Say "B" where useful. Rarely say "C". Say "D".', ["Go."])
    line_counts = Counter()
    for seed in range(1000):
        line_counts.update(generate_agent_reply(chat, str(seed), noise=0.1).text.split())
    assert [line_counts[line] / 900 for line in "ABCD"] == pytest.approx([0.8, 0.5, 0.15, 1], abs=0.05)


async def test_noise_depends_on_the_seed_and_not_on_other_tasks(replay_fixture):
    async def collect_answers(seed, other_prompts):
        await replay_fixture.start_model_server(FakeModelServer(FakeModelOptions(seed=seed)))
        body = 'Read `none.md`. Sometimes say "A". Sometimes say "B".'
        replay_answers = []
        for _ in range(5):
            prompts = [*other_prompts, "Mine."]
            replays = [replay_fixture.run_replay(body, Task("t", prompt)) for prompt in prompts]
            transcripts = await asyncio.gather(*replays)
            replay_answers.append(transcripts[-1].answer)
        return replay_answers

    assert await collect_answers(1, []) == await collect_answers(1, ["Other."]) != await collect_answers(2, [])


async def test_skill_call_is_streamed_in_anthropic_format(replay_fixture):
    url = await replay_fixture.serve_app(FakeModelServer())
    catalog = "The following skills are available for use with the Skill tool:\n\n- triage: Triage issues.\n"
    texts = [f"<system-reminder>\n{catalog}</system-reminder>", "Triage issue 3."]
    messages = [{"role": "user", "content": [{"type": "text", "text": text} for text in texts]}]
    tools = [{"name": "Skill", "input_schema": {"type": "object"}}]
    async with (
        AsyncAnthropic(api_key="none", base_url=url) as client,
        client.messages.stream(model="fake", max_tokens=100, messages=messages, tools=tools) as stream,
    ):
        (call,) = (await stream.get_final_message()).content
    assert (call.name, call.input) == ("Skill", {"skill": "triage"})


async def test_options_and_stats_are_served_over_http(replay_fixture):
    await replay_fixture.start_model_server()
    async with httpx.AsyncClient(base_url=replay_fixture.url) as client:
        await client.patch("/options", json={"noise": 1})
        assert (await replay_fixture.run_replay('Say "A".')).answer == "Done."
        assert (await client.get("/stats")).json()["agent"]["tokens"] == replay_fixture.usage.tokens
        assert (await client.delete("/stats")).json()["total"]["requests"] == 0


async def test_example_skills_pass_all_tasks_except_the_noisy_one(replay_fixture, tmp_path):
    await replay_fixture.start_model_server()
    demo_directory = Path(__file__).parents[2] / "demo"
    Repository(
        tmp_path,
        {str(path.relative_to(demo_directory)): path.read_text() for path in demo_directory.glob("skills/**/*.*")},
    )
    results = {}
    for entry in load_inventory(tmp_path).skills:
        for pair in entry.build_pairs(replay_fixture.policy) * 5:
            grades = await replay_fixture.grader.grade_transcript(
                pair.task, await replay_fixture.runner.run_replay(pair, pair.head)
            )
            results.setdefault(pair.id, set()).add(all(grades.checks.values()))
    assert results.pop("expense-report/travel") == {True, False}
    assert list(results.values()) == [{True}] * 6
