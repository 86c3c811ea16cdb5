"""The files of one replay, in /workspace, the home directory and /tmp, and the commands that run on them."""

import posixpath
import re
from dataclasses import dataclass
from time import monotonic

from bot.domain.files import File
from bot.domain.replays import Transcript
from bot.domain.skills import Skill
from bot.domain.tasks import AssertionType, Task
from bot.replay.tool_mocks import ToolMockDispatcher
from bot.sandbox import CommandResult, Sandbox
from bot.text.truncation import truncate_to_length

COMMAND_TIMEOUT_SECONDS = 60.0
SETUP_TIMEOUT_SECONDS = 300.0  # For all set-up commands of a task.
MAX_ERROR_EXCERPT_LENGTH = 80
_CACHE_PATH_PREFIXES = ("~/.cache/", "~/.npm/", "/tmp/node-compile-cache/")
_SKILL_LINK_PREFIXES = ("~/.agents/skills/", "~/.claude/skills/", "~/.codex/skills/")
# A fixed date gives the commits of a set-up command the same IDs in every review.
_SETUP_PREAMBLE = "export GIT_AUTHOR_DATE=2026-01-05T09:00:00Z GIT_COMMITTER_DATE=2026-01-05T09:00:00Z\n"
_EXECUTION_ERROR = re.compile(r"^.*(?:Permission denied|EACCES).*", re.MULTILINE)


@dataclass(frozen=True)
class InitialState:
    """The files that each replay of a task starts with."""

    files: tuple[File, ...]
    errors: tuple[str, ...] = ()  # why set-up commands failed


async def run_setup_commands(task: Task, sandbox: Sandbox) -> InitialState:
    """Run `task.setup_commands` on `task.files`. They see no skill, so both sides start from the same state.

    A drafted task whose set-up fails, as it does in a sandbox without git, starts from `task.files` alone.
    """
    files = task.files
    errors = []
    deadline = monotonic() + SETUP_TIMEOUT_SECONDS
    for command in task.setup_commands:
        if monotonic() > deadline:
            errors.append(f"the set-up commands took more than {SETUP_TIMEOUT_SECONDS:g} s")
            break
        result = await sandbox.run_command(
            _SETUP_PREAMBLE + command.replace("\0", ""),
            workspace=files,
            skills=(),
            external_handler=None,
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
        files = result.workspace
        if result.missing_dependency:
            errors.append(result.missing_dependency)
        elif result.exit_code:
            excerpt = truncate_to_length(" ".join(command.split()), MAX_ERROR_EXCERPT_LENGTH)
            errors.append(f"the set-up command `{excerpt}` exited with code {result.exit_code}")
    return InitialState(task.files) if errors and task.is_drafted else InitialState(files, tuple(errors))


class Workspace:
    def __init__(self, task: Task, state: InitialState, sandbox: Sandbox, tool_mocks: ToolMockDispatcher) -> None:
        self._task = task
        self._initial_files = state.files
        self._sandbox = sandbox
        self._tool_mocks = tool_mocks
        self.files = {file.path: file for file in state.files}
        self.skill_files: dict[str, File] = {}  # by repository path
        self.accessed_paths: set[str] = set()
        self.missing_dependencies = list(state.errors)

    def add_skill(self, skill: Skill) -> None:
        self.skill_files |= {file.path: file for file in skill.files}

    async def run_command(self, command: str) -> CommandResult:
        """Run the shell `command`, and keep its changes. Raises ProviderError."""
        result = await self._sandbox.run_command(
            command.replace("\0", ""),
            workspace=list(self.files.values()),
            skills=list(self.skill_files.values()),
            external_handler=self._tool_mocks.handle_external_command,
            timeout=COMMAND_TIMEOUT_SECONDS,
            declared_prefixes=self._tool_mocks.declared_prefixes,
            local_call_observer=self._tool_mocks.record_local_command,
        )
        self.apply_result(result)
        self.record_command_output(result.output, result.missing_dependency)
        return result

    def apply_result(self, result: CommandResult) -> None:
        self.files = {file.path: file for file in result.workspace}
        self.accessed_paths.update(self.skill_files.keys() & result.accessed_paths)

    def record_command_output(self, output: str, missing_dependency: str) -> None:
        """Record `missing_dependency`, and the skill files that `output` reports as not executable and so not read."""
        if missing_dependency:
            self.missing_dependencies.append(missing_dependency)
        if errors := "\n".join(_EXECUTION_ERROR.findall(output)):
            self.accessed_paths.update(path for path in self.skill_files if posixpath.basename(path) in errors)

    def build_transcript(self) -> Transcript:
        """Return a transcript with only the fields that concern files."""
        initial_files = set(self._initial_files)
        input_files = set(self._task.files)
        needs_git_metadata = any(assertion.type is AssertionType.SCRIPT for assertion in self._task.assertions)
        written_files, environment_files = [], []
        for file in sorted(self.files.values(), key=lambda file: file.path):
            if ".git" in file.path.split("/"):
                if needs_git_metadata and file not in input_files:
                    environment_files.append(file)
            elif file not in initial_files:
                if not _is_cache_entry(file):
                    written_files.append(file)
            elif file not in input_files:
                environment_files.append(file)
        return Transcript(
            written_files=tuple(written_files),
            environment_files=tuple(environment_files),
            deleted_paths=self._list_deleted_paths(),
            accessed_paths=tuple(sorted(self.accessed_paths)),
            missing_dependencies=tuple(dict.fromkeys(self.missing_dependencies)),
        )

    def _list_deleted_paths(self) -> tuple[str, ...]:
        """Return the missing input files, and the missing files that a set-up command created outside `.git`."""
        paths = {file.path for file in self._task.files}
        for file in self._initial_files:
            if ".git" not in file.path.split("/") and not file.path.endswith("/"):
                paths.add(file.path)
        return tuple(sorted(paths - self.files.keys()))


def _is_cache_entry(file: File) -> bool:
    """Return whether `file` belongs to a program's cache, or is a link through which a harness installs a skill."""
    return file.path.startswith(_CACHE_PATH_PREFIXES) or (file.symlink and file.path.startswith(_SKILL_LINK_PREFIXES))
