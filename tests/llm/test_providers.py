"""Each provider's real SDK, against a loopback server. A provider whose extra is missing is skipped."""

import json
import os
import socket
import subprocess
import tomllib
from contextlib import aclosing
from pathlib import Path

import pytest
from pydantic_ai.models import known_model_names
from pydantic_ai.providers import infer_provider_class
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from bot.config import Config
from bot.domain.errors import ProviderError, RefereeError
from bot.domain.roles import Role
from bot.domain.tasks import Task, Tool
from bot.llm import endpoints
from bot.llm.endpoints import compute_server_digest, resolve_endpoint
from bot.llm.providers import GATEWAY_PREFIX, REPLACEMENT_BY_LOGIN_PROVIDER, SPEC_BY_PROVIDER
from bot.llm.registry import ModelRegistry
from demo.model import protocols
from demo.model.chat import ChatReply, TokenCounts
from tests.support.replay_fixture import ScriptedModelServer, build_tool_call_choice

API_KEY = "dummy-key-0123456789"
ENVIRONMENT_KEY = "dummy-environment-key"
ANSWER = "Hello."
HTTP_PROVIDERS = [name for name in SPEC_BY_PROVIDER if name != "xai"]  # xAI's SDK uses gRPC.
PROVIDERS_WITHOUT_HEADERS = ("cohere", "huggingface")  # pydantic-ai passes no extra headers to their SDKs.
MODEL_BY_PROVIDER = {
    "anthropic": "claude-haiku-4-5",
    "bedrock": "us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "bedrock-mantle": "openai.gpt-oss-120b",
    "cloudflare": "@cf/openai/gpt-oss-120b",
    "google": "gemini-3.8-flash",
    "google-cloud": "gemini-3.8-flash",
    "google-interactions": "gemini-3.8-flash",
    "huggingface": "Qwen/Qwen3-32B",
    "openrouter": "anthropic/claude-haiku-4.5",
}


@pytest.fixture(autouse=True)
def isolate_sdks(monkeypatch):
    """Give the clouds' SDKs dummy credentials, and fail any connection that leaves the loopback interface."""
    for spec in SPEC_BY_PROVIDER.values():
        for name in (*spec.key_variables, *spec.url_variables):
            monkeypatch.delenv(name, raising=False)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "dummy-access-key-id",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
        "OPENAI_API_VERSION": "2024-10-21",
    }.items():
        monkeypatch.setenv(name, value)
    connect = socket.socket.connect

    def connect_to_loopback(connection, address):
        assert connection.family == socket.AF_UNIX or address[0] == "127.0.0.1", address
        return connect(connection, address)

    monkeypatch.setattr(socket.socket, "connect", connect_to_loopback)


@pytest.fixture(scope="module")
def certificate_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "loopback.pem"
    options = "-x509 -nodes -newkey rsa:2048 -subj /CN=loopback -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", "req", *options.split(), "-keyout", path, "-out", path], check=True, capture_output=True)
    return str(path)


@pytest.fixture
async def provider_server(replay_fixture, provider, certificate_path, monkeypatch):
    """Return a MultiProtocolServer with a `url`. Bedrock's uses TLS, without which boto3 sends no bearer token."""
    monkeypatch.setenv("AWS_CA_BUNDLE", certificate_path)
    server = MultiProtocolServer()
    server.url = await replay_fixture.serve_app(server, certificate_path if provider.endswith("bedrock") else None)
    return server


class MultiProtocolServer(Starlette):
    """Records each request, and answers in the protocol that its path implies."""

    def __init__(self):
        self.requests = []
        super().__init__(routes=[Route("/{path:path}", self.respond, methods=["POST"])])

    async def respond(self, request):
        body = await request.json()
        self.requests.append((request, body))
        return JSONResponse(build_response_body(request.url.path, body.get("model", "model")))


def build_response_body(path, model):
    encoder_arguments = (model, ChatReply(ANSWER), TokenCounts(10, 0, 2))
    text_blocks = [{"type": "text", "text": ANSWER}]
    if path.endswith("/chat/completions"):
        return protocols.encode_chat_completion(*encoder_arguments) | {"provider": "Test", "system_fingerprint": ""}
    if path.endswith("/responses"):
        return protocols.encode_openai_response(*encoder_arguments)
    if path.endswith("/v1/messages"):
        return protocols.encode_anthropic_message(*encoder_arguments)
    if path.endswith("/converse"):
        message = {"role": "assistant", "content": [{"text": ANSWER}]}
        usage = {"inputTokens": 10, "outputTokens": 2, "totalTokens": 12}
        return {"output": {"message": message}, "stopReason": "end_turn", "usage": usage}
    if path.endswith(":generateContent"):
        candidate = {"content": {"role": "model", "parts": [{"text": ANSWER}]}, "finishReason": "STOP"}
        return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 2}}
    if path.endswith("/interactions"):
        usage = {"total_input_tokens": 10, "total_output_tokens": 2, "total_tokens": 12}
        steps = [{"type": "model_output", "content": text_blocks}]
        return {"id": "1", "model": model, "status": "completed", "steps": steps, "usage": usage}
    assert path.endswith("/v2/chat"), path
    message = {"role": "assistant", "content": text_blocks}
    usage = {"tokens": {"input_tokens": 10, "output_tokens": 2}}
    return {"id": "1", "finish_reason": "COMPLETE", "message": message, "usage": usage}


def build_model_name(provider):
    if extra := SPEC_BY_PROVIDER[provider].extra:
        pytest.importorskip(extra.module)
    return f"{provider}:{MODEL_BY_PROVIDER.get(provider.removeprefix(GATEWAY_PREFIX), 'gpt-4.1')}"


async def send_prompt(replay_fixture, **settings):
    async with aclosing(ModelRegistry(Config(_env_file=None, model_patience=0, **settings))) as models:
        return await models.complete_prompt(Role.JUDGE, "Grade.", "The text.", replay_fixture.record_usage)


@pytest.mark.filterwarnings("error::pydantic_ai.UnsupportedSettingWarning")
@pytest.mark.parametrize("provider", HTTP_PROVIDERS)
async def test_a_provider_receives_the_prompt_key_and_role_and_its_answer_is_metered(
    replay_fixture, provider_server, provider
):
    model, url = build_model_name(provider), provider_server.url
    assert await send_prompt(replay_fixture, model=model, model_base_url=url, model_api_key=API_KEY) == ANSWER
    ((request, body),) = provider_server.requests
    assert "Grade." in json.dumps(body) and "The text." in json.dumps(body)
    assert API_KEY in repr(request.headers)
    assert request.headers.get("x-referee-role") == (None if provider in PROVIDERS_WITHOUT_HEADERS else "judge")
    if request.url.path.endswith(("/responses", "/interactions")):
        assert body["store"] is False
    assert replay_fixture.usage.tokens == 12


@pytest.mark.parametrize("provider", HTTP_PROVIDERS)
async def test_a_providers_own_credentials_never_reach_the_base_url(
    replay_fixture, provider_server, monkeypatch, provider
):
    for spec in SPEC_BY_PROVIDER.values():
        for name in spec.key_variables:
            monkeypatch.setenv(name, ENVIRONMENT_KEY)
    await send_prompt(replay_fixture, model=build_model_name(provider), model_base_url=provider_server.url)
    ((request, _),) = provider_server.requests
    assert "dummy" not in f"{request.url} {request.headers}"


@pytest.mark.parametrize(
    "provider", [name for name, spec in SPEC_BY_PROVIDER.items() if spec.url_variables and spec.key_variables]
)
async def test_a_providers_own_variables_select_the_server_and_the_policy(
    replay_fixture, provider_server, monkeypatch, provider
):
    spec, model = SPEC_BY_PROVIDER[provider], build_model_name(provider)
    monkeypatch.setenv(spec.key_variables[-1], ENVIRONMENT_KEY)
    monkeypatch.setenv(spec.url_variables[-1], provider_server.url)
    await send_prompt(replay_fixture, model=model)
    assert ENVIRONMENT_KEY in repr(provider_server.requests[0][0].headers)
    first_digest = compute_server_digest(Config(_env_file=None, model=model))
    monkeypatch.setenv(spec.url_variables[-1], "http://127.0.0.1:1")
    assert compute_server_digest(Config(_env_file=None, model=model)) not in ("", first_digest)


async def test_bedrock_signs_a_request_with_iam_credentials(replay_fixture, monkeypatch):
    server = MultiProtocolServer()
    monkeypatch.setenv("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", await replay_fixture.serve_app(server))
    await send_prompt(replay_fixture, model=build_model_name("bedrock"))
    assert "Credential=dummy-access-key-id/" in server.requests[0][0].headers["authorization"]
    assert replay_fixture.usage.usd > 0


def test_moving_only_the_judges_server_changes_the_policy(monkeypatch):
    config = Config(_env_file=None, model="openai:gpt", judge_model="anthropic:claude")
    assert compute_server_digest(config) == ""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "http://127.0.0.1:1")
    assert compute_server_digest(config) != ""


@pytest.mark.parametrize(
    ("model", "path"),
    [
        ("d", "/openai/deployments/d"),
        ("d", "/openai/deployments/d/chat/completions"),
        ("openai:d", "/openai/deployments/d/"),
        ("azure:d", "/"),
        ("azure:d", "/openai/deployments/d/chat/completions"),
    ],
)
async def test_the_query_of_a_base_url_follows_the_route(replay_fixture, model, path):
    server = MultiProtocolServer()
    url = await replay_fixture.serve_app(server)
    await send_prompt(replay_fixture, model=model, model_base_url=f"{url}{path}?api-version=2025-04-01-preview")
    assert server.requests[0][0].url == f"{url}/openai/deployments/d/chat/completions?api-version=2025-04-01-preview"


async def test_openrouter_gets_cache_points_and_its_reasoning_back_and_its_cost_is_used(replay_fixture):
    reasoning = {"type": "reasoning.encrypted", "data": "opaque", "format": "anthropic-claude-v1", "index": 0}
    tool_choice = build_tool_call_choice("get", "{}")
    tool_choice["message"]["reasoning_details"] = [reasoning]
    responses = []
    for choice in (tool_choice, {}):
        body = build_response_body("/chat/completions", "anthropic/claude-haiku-4.5")
        body["choices"][0] |= choice
        body["usage"]["cost"] = 0.25
        responses.append(JSONResponse(body))
    await replay_fixture.start_model_server(ScriptedModelServer(*responses), model=build_model_name("openrouter"))
    await replay_fixture.run_replay("Go.", Task("t", "Go.", tools=(Tool("get", response="got"),)))
    second_request = json.dumps(replay_fixture.server.requests[1])
    assert '"data": "opaque"' in second_request and "cache_control" in second_request
    assert replay_fixture.usage.usd == 0.5


@pytest.mark.parametrize("model", ["openrouter:anthropic/claude-haiku-4.5", "fake"])
async def test_an_error_inside_status_200_is_handled_by_its_code(replay_fixture, model):
    error_response = JSONResponse({"error": {"code": 403, "message": "Key limit exceeded"}})
    await replay_fixture.start_model_server(ScriptedModelServer(error_response), model=model)
    with pytest.raises(ProviderError, match="403"):
        await replay_fixture.models.ping_models()
    assert len(replay_fixture.server.requests) == 1


@pytest.mark.parametrize(
    ("model", "base_url", "expected"),
    [
        ("mistral:7b", "http://127.0.0.1:11434/v1", ("compatible", "mistral:7b")),
        ("mistral:latest", "http://127.0.0.1:11434/v1", ("compatible", "mistral:latest")),
        ("mistral:mistral-large-latest", None, ("mistral", "mistral-large-latest")),
        ("qwen/qwen3:free", "https://openrouter.ai/api/v1", ("openrouter", "qwen/qwen3:free")),
    ],
)
def test_a_name_resolves_to_its_provider(model, base_url, expected):
    endpoint = resolve_endpoint(Config(_env_file=None, model=model, model_base_url=base_url), model)
    assert (endpoint.provider, endpoint.model) == expected


def test_a_providers_key_is_read_from_the_dotenv_file_and_stays_secret(tmp_path):
    (tmp_path / ".env").write_bytes(f"\ufeffGEMINI_API_KEY={API_KEY}\r\nREFEREE_MODEL=google:gemini\r\n".encode())
    config = Config(_env_file=tmp_path / ".env")
    endpoint = resolve_endpoint(config, config.model)
    assert endpoint.api_key.get_secret_value() == API_KEY
    assert API_KEY not in f"{config!r} {endpoint!r}"


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [
        ("google:gemini", r"needs the extra `google`.*pip install '\.\[google\]'"),
        ("gemini:flash", "Gemini is google"),
        ("azure:d", "Set REFEREE_MODEL_BASE_URL or AZURE_OPENAI_ENDPOINT"),
        ("deepseek:chat", "Set REFEREE_MODEL_API_KEY or DEEPSEEK_API_KEY"),
        ("claude-agent:sonnet", "Write anthropic:MODEL"),
    ],
)
def test_a_missing_extra_or_setting_is_named(monkeypatch, model, expected_message):
    monkeypatch.setattr(endpoints, "find_spec", lambda _: None)
    with pytest.raises(RefereeError, match=expected_message):
        ModelRegistry(Config(_env_file=None, model=model)).check_requirements()


def test_the_table_agrees_with_pydantic_ai_and_with_the_extras():
    non_chat_providers = {"test", "typesafe", "system-one"}
    prefixes = {name.partition(":")[0] for name in known_model_names()} - non_chat_providers
    chat_prefixes = {prefix for prefix in prefixes if not prefix.endswith("-decisions")}
    assert chat_prefixes <= {*SPEC_BY_PROVIDER, *REPLACEMENT_BY_LOGIN_PROVIDER}
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    for name, spec in SPEC_BY_PROVIDER.items():
        if spec.extra:
            assert spec.extra.name in project["optional-dependencies"]
        elif not name.startswith(GATEWAY_PREFIX):
            assert infer_provider_class(name).credential_env_vars in ((), spec.key_variables)
