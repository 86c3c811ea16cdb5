import pytest

from bot.config import Config, load_config
from bot.domain.errors import RefereeError
from bot.domain.roles import Role
from bot.domain.usage import Price
from bot.llm.endpoints import resolve_endpoint
from bot.llm.pricing import price_tokens
from bot.llm.registry import ModelRegistry
from tests.support.replay_fixture import ScriptedModelServer

MILLION = 1_000_000


@pytest.mark.parametrize(
    ("text", "expected_price"),
    [("3/15", Price(3, 15, 3)), (" $0.80 / $4 / .08 ", Price(0.8, 4, 0.08)), ("0/0", Price(0, 0, 0))],
)
def test_a_price_is_parsed(monkeypatch, text, expected_price):
    monkeypatch.setenv("REFEREE_MODEL_PRICE", text)
    assert Config(_env_file=None).model_price == expected_price


@pytest.mark.parametrize("text", ["3", "3,15", "0,5/1,5", "-1/2", "nan/1", "1/2/3/4", "1//2"])
def test_an_invalid_price_is_named(monkeypatch, tmp_path, text):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("REFEREE_JUDGE_MODEL_PRICE", text)
    with pytest.raises(RefereeError, match=r"REFEREE_JUDGE_MODEL_PRICE: .*INPUT/OUTPUT"):
        load_config()


@pytest.mark.parametrize("model", ["fake", "openai:gpt-4.1"])
async def test_metering_and_estimates_use_the_price_setting(replay_fixture, model):
    await replay_fixture.start_model_server(ScriptedModelServer("Hello"), model=model, model_price="1000/3000")
    await replay_fixture.run_replay("Go.")
    assert replay_fixture.usage == replay_fixture.models.price_tokens(Role.AGENT, 10, 1)
    assert (replay_fixture.usage.usd, replay_fixture.usage.unpriced_tokens) == (0.013, 0)


def test_cached_input_has_its_own_price():
    config = Config(_env_file=None, model="openai:new-model", model_price="10/20/1")
    usage = price_tokens(resolve_endpoint(config, config.model), 3 * MILLION, MILLION, cache_read_tokens=2 * MILLION)
    assert usage.usd == 10 + 2 + 20


def test_a_price_applies_only_to_its_model():
    settings = {"model": "openai:new-model", "model_price": "1/1", "judge_model": "openai:other-model"}
    models = ModelRegistry(Config(_env_file=None, **settings))
    assert models.price_tokens(Role.DRAFTER, MILLION, 0).usd == 1
    assert models.price_tokens(Role.JUDGE, MILLION, 0).unpriced_tokens == MILLION


@pytest.mark.parametrize(
    "model",
    [
        "anthropic:claude-haiku-4-5",
        "bedrock:us.anthropic.claude-haiku-4-5-20251001-v1:0",
        "gateway/anthropic:claude-haiku-4-5",
        "google:gemini-2.5-flash",
        "google-cloud:gemini-2.5-flash",
        "openai-chat:gpt-4.1",
        "openrouter:anthropic/claude-haiku-4.5",
    ],
)
def test_a_known_model_has_a_list_price(model):
    assert ModelRegistry(Config(_env_file=None, model=model)).price_tokens(Role.AGENT, 1000, 100).usd > 0
