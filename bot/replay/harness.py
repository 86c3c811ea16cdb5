"""The interface of a harness, which runs an agent on a task."""

from typing import Protocol

from bot.domain.replays import StopReason
from bot.replay.session import ReplaySession

BUILTIN_VERSION = "builtin/4"  # Part of the policy: increment it with any change to the built-in agent's requests.


class Harness(Protocol):
    async def run_task(self, session: ReplaySession) -> tuple[str, StopReason]:
        """Run the agent once on `session.task`. Return its last answer and the reason that it stopped.

        Raises ProviderError, or SkillLoadError if the model cannot be given `session.skills.loaded`.
        """
        ...
