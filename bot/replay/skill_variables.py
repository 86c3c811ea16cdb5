"""The placeholders that a client replaces in a skill's body. The rules are those of Claude Code 2.1."""

import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from bot.domain.errors import UnreadableError
from bot.domain.skills import Skill
from bot.parsing.documents import parse_front_matter
from bot.replay.prompts import get_skill_directory
from bot.sandbox.guest.paths import HOME_DIRECTORY, SKILLS_DIRECTORY, WORKSPACE_DIRECTORY

SESSION_ID = "00000000-0000-4000-8000-000000000001"  # A constant keeps the requests of both sides equal.
MAX_SUBSTITUTED_LENGTH = 10_000_000  # Characters that arguments can add to one body. Longer arguments are cut.
_SLASH_COMMAND = re.compile(r"\s*/(?:[\w.-]+:)?([\w.-]+)(?:\s+|\Z)")
_PLACEHOLDER = re.compile(
    r"\$\{(?P<variable>CLAUDE_\w+)\}|(?P<base_directory>\$?\{baseDir\})"
    r"|(?P<escape>(?<!\\)\\)?\$(?:ARGUMENTS\[(?P<index>\d{1,4})\]|(?P<name>ARGUMENTS|\w+))",
    re.ASCII,
)


@dataclass(frozen=True)
class SkillVariables:
    variables: Mapping[str, str]
    argument_text: str
    arguments: Sequence[str]
    argument_names: tuple[str, ...]

    @classmethod
    def from_skill(cls, skill: Skill, argument_text: str) -> Self:
        argument_text = argument_text[: MAX_SUBSTITUTED_LENGTH // (skill.body.count("$") + 1)]
        argument_names = _list_argument_names(_read_front_matter(skill))
        return cls(build_variables(skill), argument_text, _split_arguments(argument_text), argument_names)

    def substitute_placeholders(self, text: str) -> str:
        """Replace the placeholders in `text` in one pass. One without a value stays as it is."""

        def get_value(match: re.Match[str]) -> str:
            if match["variable"]:
                return self.variables.get(match["variable"], match[0])
            if match["base_directory"]:
                return self.variables["CLAUDE_SKILL_DIR"]
            name = match["index"] or match["name"]
            is_index = name.isdigit() and len(name) <= 4
            if not (is_index or name == "ARGUMENTS" or name in self.argument_names):
                return match[0]
            if match["escape"]:
                return match[0][1:]
            if name == "ARGUMENTS":
                return self.argument_text
            index = int(name) if is_index else self.argument_names.index(name)
            if index < len(self.arguments):
                return self.arguments[index]
            return match[0] if is_index else ""

        return _PLACEHOLDER.sub(get_value, text)


def build_variables(skill: Skill) -> dict[str, str]:
    """Return the value of each `${CLAUDE_...}` variable that `skill` can use."""
    variables = {
        "CLAUDE_SKILL_DIR": get_skill_directory(skill),
        "CLAUDE_PROJECT_DIR": WORKSPACE_DIRECTORY,
        "CLAUDE_SESSION_ID": SESSION_ID,
        "CLAUDE_EFFORT": "high",
    }
    if skill.plugin:
        variables["CLAUDE_PLUGIN_ROOT"] = posixpath.join(SKILLS_DIRECTORY, skill.plugin.path).rstrip("/")
        variables["CLAUDE_PLUGIN_DATA"] = f"{HOME_DIRECTORY}/.claude/plugins/data/{skill.plugin.name}"
    return variables


def get_argument_text(skill: Skill, prompt: str) -> str:
    """Return the arguments with which `prompt` invokes `skill`.

    They follow `/name`. Without that prefix, a skill that takes arguments gets the whole prompt. Any other skill gets
    none, so that `$1` in its prices and its awk programs is not replaced by a word of the prompt.
    """
    if match := match_slash_command(skill, prompt):
        return prompt[match.end() :].strip()
    fields = _read_front_matter(skill)
    takes_arguments = "$ARGUMENTS" in skill.body or "arguments" in fields
    return prompt.strip() if takes_arguments else ""


def match_slash_command(skill: Skill, prompt: str) -> re.Match[str] | None:
    """Match `/name` or `/plugin:name` at the start of `prompt`, if it names `skill`."""
    match = _SLASH_COMMAND.match(prompt)
    return match if match and match[1] in (skill.name, posixpath.basename(skill.path)) else None


def _read_front_matter(skill: Skill) -> Mapping[str, Any]:
    if manifest := skill.manifest_file:
        with suppress(UnreadableError):
            return parse_front_matter(manifest.path, manifest.content)[0]
    return {}


def _list_argument_names(fields: Mapping[str, Any]) -> tuple[str, ...]:
    names = fields.get("arguments")
    if isinstance(names, str):
        return tuple(names.split())
    return tuple(map(str, names)) if isinstance(names, list) else ()


def _split_arguments(argument_text: str) -> list[str]:
    try:
        return shlex.split(argument_text)
    except ValueError:  # Prose has unpaired apostrophes.
        return argument_text.split()
