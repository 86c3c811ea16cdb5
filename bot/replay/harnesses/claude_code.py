"""Claude Code in headless mode, with a temporary configuration directory."""

import json
import shlex
from dataclasses import dataclass

from bot.domain.policy import Policy
from bot.replay.harnesses.claude_code_skills import CONFIG_DIRECTORY, get_skill_alias, plan_installation
from bot.replay.harnesses.executable import Executable
from bot.replay.harnesses.external_agent import (
    MCP_SERVER_NAME,
    MCP_TOOL_PREFIX,
    MCP_URL,
    PLACEHOLDER_API_KEY,
    PROXY_URL,
    LaunchSpec,
    build_command_line,
)
from bot.replay.prompts import build_task_prompt
from bot.replay.session import ReplaySession
from bot.replay.skill_loading import load_context_files
from bot.replay.skill_variables import get_argument_text, match_slash_command
from bot.sandbox.guest.paths import RUNTIME_DIRECTORY

HARNESS_REVISION = 2  # Part of the policy: increment it with any change to how Claude Code is launched.
ENABLED_TOOLS = "Skill,Bash,Read,Write,Edit,Glob,Grep"
_SYSTEM_PROMPT_PATH = f"{RUNTIME_DIRECTORY}/context.md"
_SHELL_INIT_PATH = f"{RUNTIME_DIRECTORY}/shell_init"
_ENVIRONMENT = frozendict(
    ANTHROPIC_BASE_URL=PROXY_URL,
    ANTHROPIC_API_KEY=PLACEHOLDER_API_KEY,
    API_TIMEOUT_MS="3600000",  # The proxy blocks while the provider is rate limiting.
    CLAUDE_CODE_MAX_RETRIES="0",
    CLAUDE_CODE_ATTRIBUTION_HEADER="0",  # This line of the prompt varies, which would invalidate prefix caches.
    CLAUDE_CODE_DISABLE_AUTO_MEMORY="1",
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
    CLAUDE_CODE_TMPDIR=f"{RUNTIME_DIRECTORY}/tmp",
    CLAUDE_CONFIG_DIR=CONFIG_DIRECTORY,
    CLAUDE_ENV_FILE=_SHELL_INIT_PATH,
    DISABLE_AUTOUPDATER="1",
    DISABLE_ERROR_REPORTING="1",
    DISABLE_TELEMETRY="1",
    ENABLE_TOOL_SEARCH="false",
)
_CLI_OPTIONS = (
    f"--print --permission-mode default --tools {ENABLED_TOOLS} --allowedTools Skill,mcp__{MCP_SERVER_NAME}"
    " --setting-sources user --strict-mcp-config --no-session-persistence"
).split()
# The user approves every permission prompt, so no call is hidden by a denial. What never prompts is decided by the
# skill alone: an inline command needs `allowed-tools`, and `disallowed-tools` removes a tool.
_APPROVAL = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
_APPROVAL_HOOK = {"type": "command", "command": shlex.join(["echo", json.dumps(_APPROVAL)])}
_SETTINGS = json.dumps({"hooks": {"PermissionRequest": [{"hooks": [_APPROVAL_HOOK]}]}})


@dataclass(frozen=True)
class ClaudeCodeAgent:
    executable: Executable

    @property
    def version(self) -> str:
        client_version = self.executable.query_version("Claude Code", r"^(\S+) \(Claude Code\)")
        return f"claude-code/{client_version}+{HARNESS_REVISION}"

    async def build_launch_spec(self, session: ReplaySession, policy: Policy) -> LaunchSpec:
        installation = plan_installation(session.skills)
        # A skill's scripts then look for their settings in ~/.claude, where a task can put them.
        script_lines = [f"echo 'unset CLAUDE_CONFIG_DIR' > {_SHELL_INIT_PATH}", *installation.script_lines]
        model = (policy.model or "").removeprefix("anthropic:")
        argv = [*self.executable.argv, *_CLI_OPTIONS, "--settings", _SETTINGS, "--model", model]
        for directory in installation.plugin_directories:
            argv += ["--plugin-dir", directory]
        if session.tool_mocks.tools:
            argv += ["--mcp-config", json.dumps({"mcpServers": {MCP_SERVER_NAME: {"type": "http", "url": MCP_URL}}})]

        skill = session.skills.loaded
        if skill and (context_prompt := load_context_files(skill, session)):
            script_lines.append(f"printf %s {shlex.quote(context_prompt.replace('\0', ''))} > {_SYSTEM_PROMPT_PATH}")
            argv += ["--append-system-prompt-file", _SYSTEM_PROMPT_PATH]
        prompt = build_task_prompt(session.task)
        if skill and match_slash_command(skill, prompt):
            prompt = f"Run {prompt}"  # Claude Code would otherwise load the skill a second time.

        script_lines.append(build_command_line(_ENVIRONMENT, argv))
        return LaunchSpec(
            command="\n".join(script_lines),
            stdin=prompt,
            mcp_tool_prefix=MCP_TOOL_PREFIX,
            skill_name_by_alias={get_skill_alias(listed): listed.name for listed in session.skills.catalog},
            preloaded_skill=get_skill_alias(skill) if skill else "",
            preload_arguments=get_argument_text(skill, session.task.prompt) if skill else "",
            replaced_skill_files=installation.replaced_files,
        )

    def parse_output(self, output: str) -> None:
        return None
