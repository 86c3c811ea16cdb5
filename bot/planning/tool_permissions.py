"""The risks of a change to `allowed-tools` or `disallowed-tools`. A specifier is `Read` or `Bash(git add *)`."""

import posixpath
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase

from bot.effects.command_classifier import EXTERNAL_COMMANDS, classify_command, classify_tool

_SHELL_TOOLS = ("Bash", "PowerShell")
_UNPROMPTED_TOOLS = ("Read", "Grep", "Glob", "LS", "Task", "Agent", "TodoWrite", "AskUserQuestion")
_INTERPRETER = re.compile(r"(?:ba|z)?sh|pwsh|python[\d.]*|node|deno|bunx?|npx|uvx?|ruby|perl|env|eval|sudo|xargs")
_INTERPRETER_ARGUMENTS = ("run", "exec", "python", "python3")  # these still leave the program to the caller
_DELETING_PROGRAMS = ("rm", "rmdir", "dd", "shred")
_CODE = re.compile(r"^[ \t]*```[^\n]*\n(.*?)^[ \t]*```|`([^`\n]+)`", re.MULTILINE | re.DOTALL)


def is_dangerous_tool(specifier: str) -> bool:
    """Return whether `specifier` permits an unrestricted shell, or a call with a hard side effect."""
    name, pattern = _split_specifier(specifier)
    if name not in _SHELL_TOOLS:
        return name == "*" or (name.startswith("mcp__") and classify_tool(name).is_hard)
    prefix, wildcard, _ = pattern.partition("*")
    words = prefix.split()
    if not words:
        return True
    program, arguments = posixpath.basename(words[0]), words[1:]
    if _INTERPRETER.fullmatch(program):
        return bool(wildcard) and all(word.startswith("-") or word in _INTERPRETER_ARGUMENTS for word in arguments)
    if program in EXTERNAL_COMMANDS:
        has_open_subcommand = bool(wildcard) and (not arguments or arguments == ["api"])
        return has_open_subcommand or classify_command([program, *arguments]).effect.is_hard
    return program in _DELETING_PROGRAMS


def list_uncovered_tools(specifiers: Collection[str], other_specifiers: Collection[str]) -> list[str]:
    """Return those of `specifiers` that permit something that none of `other_specifiers` does."""
    return [each for each in specifiers if not any(_covers(other, each) for other in other_specifiers)]


def is_tool_used(specifier: str, body: str, permitted_specifiers: Collection[str] = ()) -> bool:
    """Return whether `body` uses what `specifier` permits, and `permitted_specifiers` do not."""
    name, pattern = _split_specifier(specifier)
    if name not in _SHELL_TOOLS:
        if name in _UNPROMPTED_TOOLS:
            return False
        short_name = re.escape(name.rpartition("__")[2])
        is_plain_word = bool(re.fullmatch("[A-Za-z][a-z]*", short_name))
        return bool(re.search(rf"`{short_name}`|\b{short_name}\b{' tool' if is_plain_word else ''}", body))
    for line in _iter_code_lines(body):
        program = line.split()[0]
        is_command = pattern != "*" or _INTERPRETER.fullmatch(program) or program in EXTERNAL_COMMANDS
        call = f"{name}({line})"
        if is_command and _covers(specifier, call) and list_uncovered_tools([call], permitted_specifiers):
            return True
    return False


def _iter_code_lines(body: str) -> Iterator[str]:
    """Yield the lines of code blocks and code spans that have a program and an argument."""
    for block, span in _CODE.findall(body):
        for line in (block or span).splitlines():
            command = line.strip().removeprefix("$ ")
            if len(command.split()) > 1:
                yield command


def _split_specifier(specifier: str) -> tuple[str, str]:
    """Return the tool's name and the pattern for its argument, with the older suffix `:*` written as ` *`."""
    name, _, argument = specifier.partition("(")
    return name, re.sub(r":\*$", " *", argument.removesuffix(")").strip()) or "*"


def _covers(specifier: str, other_specifier: str) -> bool:
    name, pattern = _split_specifier(specifier)
    other_name, other_pattern = _split_specifier(other_specifier)
    return fnmatchcase(other_name, name) and (
        fnmatchcase(other_pattern, pattern.replace("[", "[[]")) or f"{other_pattern} *" == pattern
    )
