"""Sends one request to one model, with a token limit that fits the model. It does not retry transient errors.

Uses pydantic-ai's direct API, which, unlike its agents, prints no banner and makes no version check.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from time import monotonic
from typing import cast

from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, ToolReturnPart, UserPromptPart
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from bot.domain.roles import Role
from bot.domain.usage import UsageCallback
from bot.llm.completion_status import EmptyResponseError, is_truncated_by_reasoning, validate_response
from bot.llm.endpoints import Endpoint
from bot.llm.error_translation import is_token_limit_error, translate_provider_error
from bot.llm.metering import measure_usage
from bot.llm.model_factory import create_model
from bot.llm.response_parsing import replace_lone_surrogates
from bot.llm.retry import TransientError

ROLE_HEADER = "X-Referee-Role"
EMPTY_TOOL_RESULT = "(no output)"  # Anthropic rejects an empty text block.
CONTINUATION_PROMPT = "Continue."
SDK_TIMEOUT_SECONDS = 600  # the default of pydantic-ai's HTTP clients
ANSWER_TOKENS = 8_000
ANALYZER_ANSWER_TOKENS = 16_000
REASONING_TOKENS = 24_000  # Added for a model that thinks, because `max_tokens` includes its reasoning.
# Other providers' models often have a lower maximum or a small context, so there the agent gets the server's limit.
_PROVIDERS_WITH_AGENT_LIMIT = ("openai", "anthropic")


@dataclass(frozen=True)
class TimedResponse:
    response: ModelResponse
    duration_seconds: float  # of the successful attempt only: failed attempts and retry delays are excluded


@dataclass
class PendingRequest:
    """A request and the state that its attempts share."""

    role: Role
    messages: Sequence[ModelMessage]
    record_usage: UsageCallback
    settings: ModelSettings = field(default_factory=lambda: ModelSettings())
    tools: Sequence[ToolDefinition] = ()
    empty_response_count: int = 0

    @classmethod
    def from_prompt(cls, role: Role, system_prompt: str, prompt: str, record_usage: UsageCallback) -> PendingRequest:
        return cls(role, [ModelRequest([UserPromptPart(prompt)], instructions=system_prompt)], record_usage)


class _TokenLimitRejectedError(Exception):
    """The provider may have rejected the request only because of the default `max_tokens`."""


class ModelClient:
    """A client for `endpoint`. It raises TransientError for a retryable error, and ProviderError for any other."""

    def __init__(self, model_name: str, endpoint: Endpoint, timeout: float) -> None:
        self._model_name = model_name
        self._endpoint = endpoint
        self._timeout = timeout
        self._model = create_model(model_name, endpoint)
        profile = self._model.profile
        self._is_thinking = bool(profile.get("thinking_enabled_by_default") or profile.get("thinking_always_enabled"))

    async def send_request(self, request: PendingRequest) -> TimedResponse:
        """Return a response that is complete, cut off or filtered, but never aborted or empty.

        A default token limit that proves wrong for the model is corrected, and the request is sent again.
        """
        default_limit = self._get_default_token_limit(request)
        try:
            timed_response = await self._send_once(request, default_limit)
        except _TokenLimitRejectedError:
            return await self._send_once(request, None)
        if default_limit and is_truncated_by_reasoning(timed_response.response):
            self._is_thinking = True
            if self._get_default_token_limit(request) != default_limit:
                return await self.send_request(request)
        return timed_response

    async def aclose(self) -> None:
        async with self._model:  # Leaving the context closes the HTTP client that the provider created.
            pass

    def _get_default_token_limit(self, request: PendingRequest) -> int | None:
        if "max_tokens" in request.settings:
            return None
        if request.role is Role.AGENT and self._endpoint.provider not in _PROVIDERS_WITH_AGENT_LIMIT:
            return None
        answer_tokens = ANALYZER_ANSWER_TOKENS if request.role is Role.ANALYZER else ANSWER_TOKENS
        return answer_tokens + REASONING_TOKENS if self._is_thinking else answer_tokens

    def _build_settings(self, request: PendingRequest, default_limit: int | None) -> ModelSettings:
        # RetryController retries, so the SDK must not.
        transport_settings = {"extra_headers": {ROLE_HEADER: request.role.value}, "max_retries": 0}
        if self._timeout > SDK_TIMEOUT_SECONDS:
            transport_settings["timeout"] = self._timeout
        # A few SDKs lack these settings, and pydantic-ai warns about each one that it ignores.
        unsupported_names = self._model.unsupported_settings
        settings = {
            **request.settings,
            **{name: value for name, value in transport_settings.items() if name not in unsupported_names},
        }
        if default_limit:
            settings["max_tokens"] = default_limit
        if type(self._model).__name__.endswith("ResponsesModel"):  # `isinstance` would import OpenAI's SDK.
            # By default the Responses API stores each request, and therefore a private repository's skills.
            settings["openai_store"] = False
        return cast(ModelSettings, settings)

    async def _send_once(self, request: PendingRequest, default_limit: int | None) -> TimedResponse:
        messages = _prepare_messages(request)
        settings = self._build_settings(request, default_limit)
        parameters = ModelRequestParameters(function_tools=list(request.tools))
        started_at = monotonic()
        try:
            async with asyncio.timeout(self._timeout):
                response = await model_request(
                    self._model, messages, model_settings=settings, model_request_parameters=parameters
                )
        except TimeoutError:
            # The provider may bill a request that timed out.
            request.record_usage(measure_usage(self._endpoint, ModelResponse([]), messages, request.tools))
            raise TransientError(f"The model {self._model_name} did not answer within {self._timeout:g} s.") from None
        except Exception as error:  # The clouds' SDKs raise their own types for credential errors.
            if default_limit and is_token_limit_error(error):
                raise _TokenLimitRejectedError from None
            raise translate_provider_error(error, self._model_name, self._endpoint) from None
        duration_seconds = monotonic() - started_at
        request.record_usage(measure_usage(self._endpoint, response, messages, request.tools))
        try:
            validate_response(response, self._model_name)
        except EmptyResponseError:
            request.empty_response_count += 1
            raise
        for part in response.parts:
            if isinstance(part, TextPart):
                part.content = replace_lone_surrogates(part.content)
        return TimedResponse(response, duration_seconds)


def _prepare_messages(request: PendingRequest) -> Sequence[ModelMessage]:
    for message in request.messages:
        for part in message.parts:
            if isinstance(part, ToolReturnPart) and not str(part.content).strip():
                part.content = EMPTY_TOOL_RESULT
    # A model that considers its turn over after a tool result repeats its empty response until it is prompted.
    *history, last_message = request.messages
    ends_with_tool_result = any(isinstance(part, ToolReturnPart) for part in last_message.parts)
    if request.empty_response_count > 1 and ends_with_tool_result and isinstance(last_message, ModelRequest):
        return [*history, replace(last_message, parts=[*last_message.parts, UserPromptPart(CONTINUATION_PROMPT)])]
    return request.messages
