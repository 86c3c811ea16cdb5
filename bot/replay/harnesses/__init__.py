"""Harnesses for external agents. Each agent runs entirely inside bubblewrap and can connect only to a proxy."""

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.replay.harnesses.claude_code import ClaudeCodeAgent
from bot.replay.harnesses.codex import CodexAgent
from bot.replay.harnesses.command import CommandAgent
from bot.replay.harnesses.executable import Executable
from bot.replay.harnesses.external_agent import ExternalAgent
from bot.sandbox import Sandbox
from bot.sandbox.bubblewrap import BubblewrapSandbox


def find_external_agent(config: Config, sandbox: Sandbox) -> ExternalAgent:
    """Return the agent that `config.harness` selects.

    Raises RefereeError if its executable is not found or `sandbox` is not bubblewrap.
    """
    if not isinstance(sandbox, BubblewrapSandbox):
        raise RefereeError(f"REFEREE_HARNESS={config.harness} needs bubblewrap, and the sandbox is {sandbox.name}.")
    if config.harness == "claude-code":
        return ClaudeCodeAgent(Executable.from_command(config.harness_command or "claude", sandbox))
    if config.harness == "codex":
        return CodexAgent.from_executable(Executable.from_command(config.harness_command or "codex", sandbox))
    if not config.harness_command:
        raise RefereeError("REFEREE_HARNESS=command needs REFEREE_HARNESS_COMMAND, the command that starts your agent.")
    return CommandAgent(Executable.from_command(config.harness_command, sandbox))
