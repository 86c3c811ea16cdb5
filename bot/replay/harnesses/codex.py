"""Codex in non-interactive mode, with a temporary configuration directory."""

import json
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from bot.domain.errors import RefereeError
from bot.domain.policy import Policy
from bot.replay.harnesses.codex_skills import (
    CONFIG_DIRECTORY,
    assign_aliases,
    build_installation_commands,
    build_mention,
)
from bot.replay.harnesses.codex_transcript import CodexTranscriptAdapter
from bot.replay.harnesses.executable import Executable
from bot.replay.harnesses.external_agent import (
    MCP_SERVER_NAME,
    MCP_TOOL_PREFIX,
    MCP_URL,
    PROXY_URL,
    LaunchSpec,
    build_command_line,
)
from bot.replay.prompts import build_task_prompt
from bot.replay.session import ReplaySession
from bot.replay.skill_loading import load_context_files

HARNESS_REVISION = 1  # Part of the policy: increment it with any change to how Codex is launched.
_PROXY_TIMEOUT_SECONDS = 3600  # The proxy blocks while the provider is rate limiting.
# By default Codex starts a thread for each core of the host, and threads count towards the process limit.
_ENVIRONMENT = frozendict(CODEX_HOME=CONFIG_DIRECTORY, TOKIO_WORKER_THREADS="2")
_DISABLED_FEATURES = (
    # By default the catalog has only names and paths, and no trigger task could test a description.
    "omit_skill_descriptions",
    # These need the network, and Codex waits for some of them.
    "apps",
    "plugins",
    "statsig_gates",
    "unbounded_connection_retries",
    # Tools that a replay cannot serve.
    "goals",
    "image_generation",
    "view_image",
)
_SETTINGS = frozendict(
    {
        # For a model that it does not know, Codex uses plain function tools, which every provider accepts.
        "model": "skill-referee",
        "tool_output_token_limit": 10_000,  # Codex's limit for the models that it knows.
        "model_provider": "proxy",
        "model_providers.proxy.name": "proxy",
        "model_providers.proxy.base_url": f"{PROXY_URL}/v1",
        "model_providers.proxy.wire_api": "responses",
        "model_providers.proxy.request_max_retries": 0,
        "model_providers.proxy.stream_max_retries": 0,
        "model_providers.proxy.stream_idle_timeout_ms": _PROXY_TIMEOUT_SECONDS * 1000,
        # All of Codex is already in a sandbox, in which its own cannot start. No call is hidden by a denial.
        "sandbox_mode": "danger-full-access",
        "approval_policy": "never",
        "allow_login_shell": False,
        "web_search": "disabled",
        "agents.enabled": False,
        "tools.experimental_request_user_input.enabled": False,
        "analytics.enabled": False,
    }
    | {f"features.{name}": False for name in _DISABLED_FEATURES}
)
_MCP_SETTINGS = frozendict(
    {
        f"mcp_servers.{MCP_SERVER_NAME}.url": MCP_URL,
        f"mcp_servers.{MCP_SERVER_NAME}.required": True,
        f"mcp_servers.{MCP_SERVER_NAME}.tool_timeout_sec": _PROXY_TIMEOUT_SECONDS,
    }
)


@dataclass(frozen=True)
class CodexAgent:
    executable: Executable

    @classmethod
    def from_executable(cls, executable: Executable) -> Self:
        """Create an agent that runs the native program of `executable`, which may be npm's launcher script."""
        program_path = executable.paths[0].resolve()
        if program_path.suffix == ".js":
            program_path = _find_native_program(program_path)
        # With these, Codex puts its own `rg` on PATH. Its prompt tells the model to use that.
        package_paths = [program_path.parent.parent / name for name in ("codex-package.json", "codex-path/rg")]
        return cls(executable.with_program(program_path, package_paths))

    @property
    def version(self) -> str:
        return f"codex/{self.executable.query_version('Codex', r'^codex-cli (\S+)')}+{HARNESS_REVISION}"

    async def build_launch_spec(self, session: ReplaySession, policy: Policy) -> LaunchSpec:
        skill_by_alias = assign_aliases(session.offered_skills)
        argv = [*self.executable.argv, "exec", "--skip-git-repo-check", "--ephemeral"]
        for key, value in (_SETTINGS | _MCP_SETTINGS if session.tool_mocks.tools else _SETTINGS).items():
            argv += ["--config", f"{key}={json.dumps(value)}"]
        command_line = build_command_line(_ENVIRONMENT, [*argv, "-"])

        prompt_parts = []
        catalog_by_alias = {}
        for alias, skill in skill_by_alias.items():
            if skill is session.skills.loaded:
                prompt_parts += [build_mention(alias), load_context_files(skill, session)]
            else:
                catalog_by_alias[alias] = skill
        return LaunchSpec(
            command="\n".join([*build_installation_commands(skill_by_alias), command_line]),
            stdin="\n\n".join(filter(None, [*prompt_parts, build_task_prompt(session.task)])),
            mcp_tool_prefix=MCP_TOOL_PREFIX,
            # Codex rewrites a name that is long or has a hyphen, and leaves these unchanged.
            mcp_alias_by_tool_name={name: f"tool_{index:04}" for index, name in enumerate(session.tool_mocks.tools)},
            transcript_adapter=CodexTranscriptAdapter(session.task, session.skills.loaded, catalog_by_alias),
        )

    def parse_output(self, output: str) -> None:
        return None


def _find_native_program(launcher_path: Path) -> Path:
    """Return the program that npm's script at `launcher_path` starts. It is in a package for this platform."""
    pattern = f"node_modules/@openai/codex-linux-*/vendor/{platform.machine()}-*/bin/codex"
    for directory in launcher_path.parents:
        if program_path := next(directory.glob(pattern), None):
            return program_path.resolve()
    raise RefereeError(f"{launcher_path} has no package @openai/codex-linux-* for this platform. Reinstall Codex.")
