"""The configured models of one process, with their clients and retry controllers."""

from collections.abc import Sequence

lazy from pydantic_ai.messages import ModelMessage
lazy from pydantic_ai.settings import ModelSettings
lazy from pydantic_ai.tools import ToolDefinition

from bot.config import Config
from bot.domain.errors import TruncatedResponseError
from bot.domain.roles import Role
from bot.domain.usage import Usage, UsageCallback
from bot.llm.endpoints import check_endpoint, compute_server_digest, get_agent_model, resolve_endpoints
from bot.llm.pricing import price_tokens
from bot.llm.retry import RetryController
lazy from bot.llm.client import ModelClient, PendingRequest, TimedResponse

MAX_TRUNCATED_ATTEMPTS = 3  # A model that repeats itself until the token limit rarely does so every time.
_CAUSE_BY_FINISH_REASON = frozendict(length="its token limit", content_filter="a content filter")


class ModelRegistry:
    """Sends requests to models, by their names in `config`. A process has one instance."""

    def __init__(self, config: Config) -> None:
        self._agent_model = get_agent_model(config)
        self._judge_model = config.judge_model or self._agent_model
        self.strong_judge_model = config.strong_judge_model
        self.server_digest = compute_server_digest(config)
        self.endpoints = resolve_endpoints(config)
        self._retry_controllers = {
            endpoint.provider: RetryController(config.model_patience) for endpoint in self.endpoints.values()
        }
        self._timeout = config.model_timeout
        self._clients: dict[str, ModelClient] = {}

    def get_model(self, role: Role) -> str:
        """Return the name of the model that answers as `role`."""
        if role is Role.AGENT:
            return self._agent_model
        if role in (Role.ANALYZER, Role.INTENT, Role.DRAFTER):
            return self.strong_judge_model or self._agent_model
        return self._judge_model

    def price_tokens(self, role: Role, input_tokens: int, output_tokens: int) -> Usage:
        """Return the usage of a request of that size by `role`, at the price that metering applies."""
        return price_tokens(self.endpoints[self.get_model(role)], input_tokens, output_tokens)

    def check_requirements(self) -> None:
        """Raise RefereeError if a model lacks its provider's package or a valid API key."""
        for model_name, endpoint in self.endpoints.items():
            check_endpoint(model_name, endpoint)

    def load_clients(self) -> None:
        """Create the clients on first use.

        Their libraries take over a second to import, which a review that uses only stored results avoids.
        """
        if not self._clients:
            self.check_requirements()
            self._clients = {
                name: ModelClient(name, endpoint, self._timeout) for name, endpoint in self.endpoints.items()
            }

    async def send_request(
        self,
        messages: Sequence[ModelMessage],
        record_usage: UsageCallback,
        settings: ModelSettings,
        tools: Sequence[ToolDefinition] = (),
    ) -> TimedResponse:
        """Send the agent's `messages`, with retries. Raise ProviderError if the request fails."""
        request = PendingRequest(Role.AGENT, messages, record_usage, settings, tools)
        return await self._send_with_retries(self._agent_model, request)

    async def complete_prompt(
        self, role: Role, system_prompt: str, prompt: str, record_usage: UsageCallback, *, model: str | None = None
    ) -> str:
        """Return the complete, non-empty answer to `prompt` from `model`, by default the model of `role`.

        Raise TruncatedResponseError if the answer is cut off, and ProviderError if the request fails.
        """
        model = model or self.get_model(role)
        request = PendingRequest.from_prompt(role, system_prompt, prompt, record_usage)
        for _ in range(MAX_TRUNCATED_ATTEMPTS):
            response = (await self._send_with_retries(model, request)).response
            if response.finish_reason not in _CAUSE_BY_FINISH_REASON:
                return response.text or ""
            cause = _CAUSE_BY_FINISH_REASON[response.finish_reason]
        raise TruncatedResponseError(f"The answer of the model {model} as {role} was cut off by {cause}.")

    async def ping_models(self) -> None:
        """Raise ProviderError unless every configured model responds."""
        for model in self.endpoints:
            request = PendingRequest.from_prompt(Role.AGENT, "Answer in one word.", "Are you there?", lambda _: None)
            await self._send_with_retries(model, request)

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.aclose()

    async def _send_with_retries(self, model_name: str, request: PendingRequest) -> TimedResponse:
        self.load_clients()
        retry_controller = self._retry_controllers[self.endpoints[model_name].provider]
        return await retry_controller.call_with_retries(lambda: self._clients[model_name].send_request(request))
