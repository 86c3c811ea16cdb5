"""The built-in agent's tools: file access, a shell, and skill loading."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bot.domain.files import File
from bot.domain.replays import Call
from bot.domain.side_effects import Effect
from bot.domain.tasks import Tool
from bot.replay.argument_validation import validate_arguments
from bot.replay.prompts import build_skill_prompt, get_skill_directory
from bot.replay.session import ReplaySession
from bot.replay.skill_choice import is_choice_only_task
from bot.replay.skill_loading import SkillLoadError, load_skill
from bot.replay.tool_mocks import serialize_arguments
from bot.sandbox import CommandResult
from bot.sandbox.guest.paths import (
    HOME_DIRECTORY,
    PREFIX_BY_PERSISTENT_DIRECTORY,
    SKILLS_DIRECTORY,
    WORKSPACE_DIRECTORY,
    to_absolute_path,
    to_workspace_path,
)

MAX_READ_LENGTH = 100_000  # Characters that `read_file` returns.
MAX_RECORDED_RESULT_LENGTH = 8_000
MAX_FILE_NAME_BYTES = 255
REDACTED_SKILL_TEXT = "(the skill's own text)"
_HOME_PREFIX = re.compile(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)")


def _define_tool(name: str, description: str, effect: Effect, *parameter_names: str) -> Tool:
    """Return a tool whose parameters are all required strings."""
    properties = {parameter_name: {"type": "string"} for parameter_name in parameter_names}
    schema = {"type": "object", "properties": properties, "required": list(parameter_names)}
    return Tool(name, description, schema, effect)


READ_FILE = _define_tool("read_file", "Read a file or list a folder.", Effect.READ, "path")
WRITE_FILE = _define_tool("write_file", "Write a file.", Effect.WRITE_REVERSIBLE, "path", "content")
BASH = _define_tool("bash", "Run a shell command.", Effect.WRITE_REVERSIBLE, "command")
LOAD_SKILL = _define_tool("load_skill", "Load a skill's instructions.", Effect.READ, "skill")


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_skill_text: bool = False

    @property
    def recorded_text(self) -> str:
        """The text for the transcript. Skill text is redacted: judges read transcripts and must not see the edit."""
        return REDACTED_SKILL_TEXT if self.is_skill_text else self.text[:MAX_RECORDED_RESULT_LENGTH]


class BuiltinTools:
    """Runs the built-in tools on the workspace of `session`, and forwards other calls to its tool mocks."""

    def __init__(self, session: ReplaySession) -> None:
        self._session = session
        self._tool_mocks = tool_mocks = session.tool_mocks
        self._workspace = session.workspace
        self._catalog = {skill.name: skill for skill in session.skills.catalog}
        self._loaded_skills = [session.skills.loaded] if session.skills.loaded else []
        builtin_tools = [READ_FILE, WRITE_FILE, BASH]
        if session.task.is_trigger:
            builtin_tools.insert(0, LOAD_SKILL)
        self.offered_tools: Mapping[str, Tool] = {tool.name: tool for tool in builtin_tools} | dict(tool_mocks.tools)

    async def call_tool(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Run and record a call of the tool `name`, and return its result."""
        name = self._resolve_tool_name(name)
        if name in self._tool_mocks.tools or name not in self.offered_tools:
            return await self._tool_mocks.call_tool(name, arguments)
        tool = self.offered_tools[name]
        if error_message := validate_arguments(tool.parameters, arguments):
            return self._tool_mocks.reject_call(name, arguments, error_message)
        step_index = len(self._tool_mocks.steps)  # A shell command precedes the external commands that it runs.
        result = await self._run_builtin_tool(tool, arguments)
        call = Call(name, serialize_arguments(arguments), result.recorded_text, tool.effect or Effect.READ)
        self._tool_mocks.steps.insert(step_index, call)
        return result.text

    def _resolve_tool_name(self, name: str) -> str:
        """Return the encoded form of `name`. Weak models copy `github.comment` from the skill's text."""
        for encoded_name, tool in self.offered_tools.items():
            if tool.name == name:
                return encoded_name
        return name

    async def _run_builtin_tool(self, tool: Tool, arguments: Mapping[str, str]) -> ToolResult:
        if tool is READ_FILE:
            return self._read_path(arguments["path"])
        if tool is LOAD_SKILL:
            return await self._load_skill(arguments["skill"])
        if tool is WRITE_FILE:
            return self._write_file(arguments["path"], arguments["content"])
        return ToolResult(_format_command_result(await self._workspace.run_command(arguments["command"])))

    def _read_path(self, path: str) -> ToolResult:
        """Read the file or list the directory at `path`.

        A relative `path` is resolved against the workspace, then against each loaded skill's directory, because a
        skill refers to its files by relative path.
        """
        files = {f"{SKILLS_DIRECTORY}/{file.path}": file for file in self._workspace.skill_files.values()}
        for file in self._workspace.files.values():
            files[to_absolute_path(file.path).replace("/./", "/")] = file
        skill_directories = [get_skill_directory(skill) for skill in reversed(self._loaded_skills)]
        for base_directory in (WORKSPACE_DIRECTORY, *skill_directories):
            absolute_path = resolve_path(base_directory, path)
            if absolute_path in files:
                file = files[absolute_path]
                is_skill_file = absolute_path.startswith(f"{SKILLS_DIRECTORY}/")
                if is_skill_file:
                    self._workspace.accessed_paths.add(file.path)
                return ToolResult(_format_file_content(file), is_skill_file)
            directory_prefix = f"{absolute_path.rstrip('/')}/"
            descendant_paths = sorted(file_path for file_path in files if file_path.startswith(directory_prefix))
            if descendant_paths or absolute_path in PREFIX_BY_PERSISTENT_DIRECTORY:
                listing = "\n".join(descendant_paths)[:MAX_READ_LENGTH] or "The folder is empty."
                return ToolResult(listing, absolute_path.startswith(SKILLS_DIRECTORY))
        return ToolResult(f"Error: there is no file {path}.")

    def _write_file(self, path: str, content: str) -> ToolResult:
        workspace_path = to_workspace_path(resolve_path(WORKSPACE_DIRECTORY, path))
        if not workspace_path or not _is_valid_path(workspace_path):
            return ToolResult(f"Error: only files in {', '.join(PREFIX_BY_PERSISTENT_DIRECTORY)} can be written.")
        files = self._workspace.files
        for existing_path in files:
            if existing_path.startswith(f"{workspace_path}/") or workspace_path.startswith(f"{existing_path}/"):
                return ToolResult(f"Error: {path} is a folder, or lies under a file.")
        is_executable = workspace_path in files and files[workspace_path].executable
        files[workspace_path] = File(workspace_path, content.encode(), is_executable)
        return ToolResult(f"Wrote {workspace_path}.")

    async def _load_skill(self, name: str) -> ToolResult:
        if name not in self._catalog:
            return ToolResult(f"Error: there is no skill {name}. There are: {', '.join(self._catalog)}.")
        skill = self._catalog[name]
        self._session.record_choice(name)
        self._loaded_skills.append(skill)
        if is_choice_only_task(self._session.task):  # The choice is all that is graded, so no inline command runs.
            return ToolResult(build_skill_prompt(skill, skill.body), is_skill_text=True)
        try:
            return ToolResult(build_skill_prompt(skill, await load_skill(skill, self._session)), is_skill_text=True)
        except SkillLoadError as error:
            return ToolResult(f"Error: {error}")


def resolve_path(base_directory: str, path: str) -> str:
    """Return the normalized absolute form of `path`, in which `~` and `$HOME` are the home directory."""
    return posixpath.normpath(posixpath.join(base_directory, _HOME_PREFIX.sub(HOME_DIRECTORY, path)))


def _is_valid_path(path: str) -> bool:
    return "\0" not in path and all(len(name.encode()) <= MAX_FILE_NAME_BYTES for name in path.split("/"))


def _format_command_result(result: CommandResult) -> str:
    lines = [result.output.rstrip("\n")]
    if result.timed_out:
        lines.append("Timed out.")
    elif result.exit_code:
        lines.append(f"Exit code {result.exit_code}.")
    return "\n".join(filter(None, lines)) or "Done."


def _format_file_content(file: File) -> str:
    if file.symlink:
        return f"A link to {file.text}."
    if b"\0" in file.content:
        return f"A binary file of {len(file.content):,} bytes."
    text = file.text
    if len(text) > MAX_READ_LENGTH:
        return f"{text[:MAX_READ_LENGTH]}\n[{len(text) - MAX_READ_LENGTH:,} more characters: read them with bash]"
    return text or "The file is empty."
