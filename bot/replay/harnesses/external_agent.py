"""The interface that adapts one external agent to the sandboxed harness."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bot.domain.files import File
from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.replay.harnesses.executable import Executable
from bot.replay.harnesses.transcript_adapter import TranscriptAdapter
from bot.replay.session import ReplaySession
from bot.sandbox.guest.paths import PROXY_PORT

PROXY_URL = f"http://127.0.0.1:{PROXY_PORT}"
MCP_URL = f"{PROXY_URL}/mcp"
MCP_SERVER_NAME = "task"
MCP_TOOL_PREFIX = f"mcp__{MCP_SERVER_NAME}__"
PLACEHOLDER_API_KEY = "not-a-key"  # Model clients do not start without a key.


@dataclass(frozen=True)
class LaunchSpec:
    command: str  # A bash script.
    stdin: str
    mcp_tool_prefix: str = ""  # The agent's prefix for task tool names. The model sees the names without it.
    mcp_alias_by_tool_name: Mapping[str, str] = frozendict()  # Replaces task tool names on the MCP server.
    skill_name_by_alias: Mapping[str, str] = frozendict()  # Catalog skill names, keyed by the agent's name for each.
    preloaded_skill: str = ""  # The alias of a skill to load with the agent's Skill tool before any model request.
    preload_arguments: str = ""
    replaced_skill_files: tuple[File, ...] = ()  # Installed instead of, or beside, the skills' own files.
    transcript_adapter: TranscriptAdapter = field(default_factory=TranscriptAdapter)


@dataclass(frozen=True)
class AgentResult:
    answer: str
    stop_reason: StopReason
    chosen_skills: tuple[str, ...]


class ExternalAgent(Protocol):
    @property
    def executable(self) -> Executable: ...

    @property
    def version(self) -> str:
        """The name and version of the harness, as recorded in the policy."""
        ...

    async def build_launch_spec(self, session: ReplaySession, policy: Policy) -> LaunchSpec:
        """Describe how to start the agent on `session.task`. Raises ProviderError or SkillLoadError."""
        ...

    def parse_output(self, output: str) -> AgentResult | None:
        """Read the `output` of an agent that exited with code 0. Return None to use only what the proxy recorded.

        Raises ProviderError if `output` is invalid.
        """
        ...


def build_command_line(environment: Mapping[str, str], argv: Sequence[str]) -> str:
    assignments = [f"{name}={value}" for name, value in environment.items()]
    return shlex.join(["env", *assignments, *argv])
