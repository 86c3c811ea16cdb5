"""An operator-supplied agent, which reads a task as JSON from stdin and writes its result as JSON to stdout."""

import json
from dataclasses import dataclass
from functools import cache
from hashlib import file_digest
from pathlib import Path

from pydantic import BaseModel, ValidationError

from bot.domain.digest import compute_digest
from bot.domain.errors import ProviderError
from bot.domain.policy import Policy
from bot.domain.replays import StopReason
from bot.domain.skills import Skill
from bot.replay.harnesses.executable import Executable
from bot.replay.harnesses.external_agent import (
    MCP_URL,
    PLACEHOLDER_API_KEY,
    PROXY_URL,
    AgentResult,
    LaunchSpec,
    build_command_line,
)
from bot.replay.harnesses.mcp import encode_tool_list
from bot.replay.prompts import get_catalog_description, get_skill_directory
from bot.replay.session import ReplaySession
from bot.replay.skill_loading import load_skill
from bot.replay.skill_variables import SkillVariables, get_argument_text
from bot.sandbox.guest.paths import RUNTIME_DIRECTORY

HARNESS_REVISION = 2  # Part of the policy: increment it with any change to the agent's input.
_ENVIRONMENT = frozendict(
    OPENAI_BASE_URL=f"{PROXY_URL}/v1",
    OPENAI_API_KEY=PLACEHOLDER_API_KEY,
    ANTHROPIC_BASE_URL=PROXY_URL,
    ANTHROPIC_API_KEY=PLACEHOLDER_API_KEY,
)
_STDERR_PATH = f"{RUNTIME_DIRECTORY}/errors"


class AgentOutput(BaseModel):
    """The JSON that the agent prints. Steps and side effects are not in it: the proxy records those."""

    answer: str
    chosen: tuple[str, ...] = ()
    ending: StopReason = StopReason.FINISHED


@dataclass(frozen=True)
class CommandAgent:
    executable: Executable

    @property
    def version(self) -> str:
        file_hashes = [_hash_file(path, path.stat().st_mtime_ns) for path in self.executable.paths if path.is_file()]
        return f"command/{compute_digest(self.executable.argv, file_hashes)[:12]}+{HARNESS_REVISION}"

    async def build_launch_spec(self, session: ReplaySession, policy: Policy) -> LaunchSpec:
        task, skills = session.task, session.skills
        catalog = []
        for skill in skills.catalog:
            variables = SkillVariables.from_skill(skill, get_argument_text(skill, task.prompt))
            catalog.append(_encode_skill(skill, variables.substitute_placeholders(skill.body)))
        agent_input = {
            "prompt": task.prompt,
            "files": [file.path for file in task.files],
            "skill": _encode_skill(skills.loaded, await load_skill(skills.loaded, session)) if skills.loaded else None,
            "catalogue": catalog,
            "tools": encode_tool_list(session.tool_mocks.tools),
            "mcp_url": MCP_URL,
            "model": policy.model,
            "steps": policy.steps,
        }
        command_line = build_command_line(_ENVIRONMENT, self.executable.argv)
        return LaunchSpec(
            command=f"{command_line} 2> {_STDERR_PATH} || {{ code=$?; tail -c 1000 {_STDERR_PATH}; exit $code; }}",
            stdin=json.dumps(agent_input),
            skill_name_by_alias={skill.name: skill.name for skill in skills.catalog},
        )

    def parse_output(self, output: str) -> AgentResult:
        try:
            agent_output = AgentOutput.model_validate_json(output)
        except ValidationError as error:
            first_error = error.errors()[0]
            cause = " ".join([*map(str, first_error["loc"]), first_error["msg"]])
            raise ProviderError(f"The agent's output is not a transcript as JSON ({cause}).") from None
        return AgentResult(agent_output.answer, agent_output.ending, agent_output.chosen)


def _encode_skill(skill: Skill, body: str) -> dict[str, str]:
    return {
        "name": skill.name,
        "description": get_catalog_description(skill),
        "folder": get_skill_directory(skill),
        "body": body,
    }


@cache
def _hash_file(path: Path, modified_time_ns: int) -> str:
    """Return the SHA-256 of the file at `path`. `modified_time_ns` invalidates the cache when the file changes."""
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
