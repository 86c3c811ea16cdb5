"""Model calls for the roles that surround the agent. Answers are stored, so both sides get the same ones."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.domain.cache import AsyncCache
from bot.domain.digest import compute_digest
from bot.domain.errors import ContextOverflowError, ProviderError
from bot.domain.roles import Role
from bot.domain.usage import UsageCallback
from bot.llm.registry import ModelRegistry


@dataclass(frozen=True)
class RoleModel:
    models: ModelRegistry
    cache: AsyncCache
    record_usage: UsageCallback

    async def get_answer[T](
        self, role: Role, system_prompt: str, prompt: str, parse_answer: Callable[[str], T], key: object = None
    ) -> T:
        """Return the parsed answer that is stored for `key`, by default `prompt`. Request one if there is none.

        Raises ProviderError. An answer that is cut off, or for which `parse_answer` raises, is not stored.
        """

        async def request_answer() -> str:
            try:
                answer = await self.models.complete_prompt(role, system_prompt, prompt, self.record_usage)
            except ContextOverflowError as error:
                raise ProviderError(str(error)) from None  # The context of `role` overflowed, not the agent's.
            parse_answer(answer)
            return answer

        model = self.models.get_model(role)
        cache_key = compute_digest(role, self.models.server_digest, model, system_prompt, key or prompt)
        return parse_answer(await self.cache(cache_key, request_answer))
