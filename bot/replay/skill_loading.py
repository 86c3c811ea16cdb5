"""Loads a skill as Claude Code does: replaces its placeholders, and runs its inline commands."""

import posixpath
import re
from itertools import islice
from time import monotonic

from bot.domain.skills import Skill
from bot.replay.prompts import build_context_prompt
from bot.replay.session import ReplaySession
from bot.replay.skill_variables import SkillVariables, get_argument_text
from bot.sandbox import CommandResult

INLINE_COMMANDS_TIMEOUT_SECONDS = 120.0  # For all inline commands of one skill, excluding simulation.
MAX_INLINE_COMMANDS = 100
EMPTY_COMMAND_OUTPUT = "(Bash completed with no output)"
_INLINE_COMMAND = re.compile(r"```![ \t]*\n?((?s:.*?))\n?```|(?<!\S)!`([^`]+)`")
_COMMAND_SEPARATOR = re.compile(r"\|\||&&|[|;\n]")
# For these programs, exit code 1 is a result and not an error.
_SEARCH_COMMAND = re.compile(r"\s*(?:[ef]?grep|rg|find|diff|test|\[|git (?:diff|grep))(?!\S)")


class SkillLoadError(Exception):
    """The client does not give the skill's text to the model. The message is the client's error."""


async def load_skill(skill: Skill, session: ReplaySession) -> str:
    """Add the files of `skill` to the workspace, and return the text that the model gets for it.

    Raises SkillLoadError if an inline command fails, and ProviderError.
    """
    session.workspace.add_skill(skill)
    variables = SkillVariables.from_skill(skill, get_argument_text(skill, session.task.prompt))
    deadline = monotonic() - session.tool_mocks.simulation_seconds + INLINE_COMMANDS_TIMEOUT_SECONDS
    matches = list(islice(_INLINE_COMMAND.finditer(skill.body), MAX_INLINE_COMMANDS + 1))
    if len(matches) > MAX_INLINE_COMMANDS:
        raise SkillLoadError(f"The skill has more than the limit of {MAX_INLINE_COMMANDS} inline commands.")
    parts = []
    end_index = 0
    for match in matches:
        if monotonic() - session.tool_mocks.simulation_seconds > deadline:
            raise SkillLoadError(f"The inline commands took more than {INLINE_COMMANDS_TIMEOUT_SECONDS:g} s.")
        command = variables.substitute_placeholders(match[1] or match[2] or "").strip()
        result = await session.workspace.run_command(command)
        if _has_failed(command, result):
            raise SkillLoadError(f"An inline command exited with code {result.exit_code}: {result.output.strip()}")
        parts.append(variables.substitute_placeholders(skill.body[end_index : match.start()]))
        parts.append(result.output.strip() or EMPTY_COMMAND_OUTPUT)
        end_index = match.end()
    parts.append(variables.substitute_placeholders(skill.body[end_index:]))
    return "\n\n".join(filter(None, ["".join(parts).strip(), load_context_files(skill, session)]))


def load_context_files(skill: Skill, session: ReplaySession) -> str:
    """Return the prompt text for the task's `context_paths`. A path that `skill` does not have is skipped."""
    file_by_path = {file.path: file for file in skill.files}
    paths = [posixpath.normpath(posixpath.join(skill.path, path)) for path in session.task.context_paths]
    files = [file_by_path[path] for path in paths if path in file_by_path]
    session.workspace.accessed_paths.update(file.path for file in files)
    return build_context_prompt(files)


def _has_failed(command: str, result: CommandResult) -> bool:
    last_command = _COMMAND_SEPARATOR.split(re.sub(r"""'[^']*'|"[^"]*\"""", "''", command))[-1]
    highest_success_code = 1 if _SEARCH_COMMAND.match(last_command) else 0
    # Claude Code moves a command that times out to the background, and loads the skill.
    return not result.timed_out and result.exit_code > highest_success_code
