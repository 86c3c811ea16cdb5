"""Translates Codex's traffic to the built-in agent's tools, so that one assertion works under every harness.

Codex has no tool that loads a skill or reads a file: it does both through its shell.
"""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, override

from bot.domain.skills import Skill
from bot.domain.tasks import Task
from bot.replay.builtin_tools import BASH, LOAD_SKILL, READ_FILE, REDACTED_SKILL_TEXT, WRITE_FILE, resolve_path
from bot.replay.harnesses.codex_skills import (
    CONFIG_DIRECTORY,
    SKILL_PATH_PREFIXES,
    is_skill_described,
    is_skill_injected,
    list_manifest_paths,
)
from bot.replay.harnesses.transcript_adapter import TranscriptAdapter, TranslatedCall
from bot.replay.skill_choice import list_expected_skills
from bot.replay.skill_loading import SkillLoadError
from bot.sandbox.guest.paths import WORKSPACE_DIRECTORY

_SHELL_TOOL_NAME = "exec_command"
_READING_PROGRAMS = frozenset({"cat", "grep", "head", "nl", "rg", "sed", "tail"})
_SEPARATOR_CHARACTERS = "();|&\n"
_CONFIG_VARIABLE = re.compile(r"^\$(?:CODEX_HOME|\{CODEX_HOME(?::-[^}]*)?\})")
_PATCH_COMMAND = re.compile(r"\s*apply_patch\s.*\*\*\* End Patch\W*\w*\s*", re.DOTALL)
# The header differs in every replay. It has no exit code while the process is running.
_RESULT_HEADER = re.compile(
    r"(?:Chunk ID: .*\n)?Wall time: .*\n(?:Process exited with code (-?\d+)\n|.*\n)??"
    r"(?:Original token count: .*\n)?Output:\n?"
)


@dataclass(frozen=True)
class CodexTranscriptAdapter(TranscriptAdapter):
    task: Task
    loaded_skill: Skill | None
    catalog_by_alias: Mapping[str, Skill]

    @override
    def check_first_request(self, texts: Sequence[str]) -> Sequence[str]:
        if self.loaded_skill and not is_skill_injected(self.loaded_skill, texts):
            raise SkillLoadError(
                "Codex did not give the skill to the model. It requires a SKILL.md in UTF-8, without a byte order"
                " mark, that starts with valid front matter: a `description`, and a `name` of up to 64 characters."
            )
        expected_names = "\n".join(list_expected_skills(self.task)).splitlines()
        injected_names = []
        for alias, skill in self.catalog_by_alias.items():
            if is_skill_injected(skill, texts):  # The prompt mentions it as `$name`.
                injected_names.append(skill.name)
            elif skill.name in expected_names and not is_skill_described(alias, texts):
                raise SkillLoadError(
                    f"Codex's catalog has no description of {skill.name}: its front matter is invalid or follows a"
                    " byte order mark, its agents/openai.yaml sets `allow_implicit_invocation: false`, or the catalog"
                    " is too long."
                )
        return injected_names

    @override
    def translate_call(self, tool_name: str, arguments: Mapping[str, Any]) -> TranslatedCall:
        command = arguments.get("cmd")
        if tool_name != _SHELL_TOOL_NAME or not isinstance(command, str):
            return TranslatedCall(tool_name, arguments)
        if _PATCH_COMMAND.fullmatch(command):
            return TranslatedCall(WRITE_FILE.name, {"command": command})
        directory = resolve_path(WORKSPACE_DIRECTORY, str(arguments.get("workdir") or "."))
        argvs = _split_commands(command)
        read_paths = list(_iter_read_paths(argvs, directory))
        chosen_skills = self._find_skills_by_manifest(read_paths)
        shell_arguments = {"command": command} | ({} if directory == WORKSPACE_DIRECTORY else {"workdir": directory})
        skill_paths = [path for path in read_paths if path.startswith(SKILL_PATH_PREFIXES)]
        if not skill_paths or not all(map(_is_read_only, argvs)):
            return TranslatedCall(BASH.name, shell_arguments, chosen_skills, reads_skill_files=bool(skill_paths))
        if chosen_skills:
            return TranslatedCall(LOAD_SKILL.name, {"skill": chosen_skills[0]}, chosen_skills)
        return TranslatedCall(READ_FILE.name, shell_arguments | {"path": skill_paths[-1]})

    @override
    def translate_result(self, call: TranslatedCall, text: str) -> str:
        header = _RESULT_HEADER.match(text)
        if not header:
            return text
        output = text[header.end() :].rstrip("\n")
        if call.reads_skill_files:
            output = self._redact_skill_lines(output)
        if header[1] and int(header[1]):
            output += f"\nExit code {header[1]}."
        return output.removeprefix("\n")

    def _redact_skill_lines(self, output: str) -> str:
        """Replace each run of lines from a skill's files in `output`. Judges must not see the edit."""
        skill_lines: set[str] = set()
        for skill in filter(None, (self.loaded_skill, *self.catalog_by_alias.values())):
            for file in skill.files:
                skill_lines.update(map(str.strip, file.text.splitlines()))
        lines: list[str] = []
        for is_skill_text, group in groupby(
            filter(str.strip, output.splitlines()), lambda line: line.strip() in skill_lines
        ):
            lines += [REDACTED_SKILL_TEXT] if is_skill_text else group
        return "\n".join(lines)

    def _find_skills_by_manifest(self, paths: Sequence[str]) -> list[str]:
        """Return the names of the catalog skills whose SKILL.md is among `paths`, in the order of `paths`."""
        name_by_path: dict[str, str] = {}
        for alias, skill in self.catalog_by_alias.items():
            name_by_path |= dict.fromkeys(list_manifest_paths(alias, skill), skill.name)
        return [name_by_path[path] for path in paths if path in name_by_path]


def _split_commands(command: str) -> list[list[str]]:
    """Return the argv of each simple command in the shell `command`, or [] if its quoting is invalid."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_SEPARATOR_CHARACTERS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        groups = groupby(lexer, key=lambda token: bool(token) and not token.strip(_SEPARATOR_CHARACTERS))
        return [list(tokens) for is_separator, tokens in groups if not is_separator]
    except ValueError:
        return []


def _iter_read_paths(argvs: Sequence[Sequence[str]], directory: str) -> Iterator[str]:
    """Yield each argument of a reading program in `argvs` as an absolute path. They start in `directory`."""
    for program, *arguments in argvs:
        paths = [resolve_path(directory, _CONFIG_VARIABLE.sub(CONFIG_DIRECTORY, argument)) for argument in arguments]
        if program == "cd" and paths:
            directory = paths[0]
        elif posixpath.basename(program) in _READING_PROGRAMS:
            yield from paths


def _is_read_only(argv: Sequence[str]) -> bool:
    """Return whether `argv` does no more than print files. Without `-n`, `sed` may edit one."""
    program = posixpath.basename(argv[0])
    if any(">" in argument for argument in argv):
        return False
    return program in {*_READING_PROGRAMS, "cd"} and (program != "sed" or "-n" in argv)
