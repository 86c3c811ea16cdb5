"""Detects a command that failed because of a missing dependency, and would fail for both the parent and the head."""

import posixpath
import re
from collections.abc import Sequence

from bot.domain.files import File

# Each pattern is anchored on the program that prints the error, so documentation that quotes the error does not match.
_SHELL_PREFIX = r"^(?:bash|sh|/?[\w./-]{1,300}): (?:eval: )?(?:line \d+: |\d+: )?"
_TRACEBACK_FRAME = r'^  File "(?:/|<)[^\n]{0,500}\n(?:    [^\n]{0,500}\n){0,3}'
_WRAPPER_PREFIX = (
    r"^(?:/usr/bin/)?(?:env|nice|nohup|setsid|stdbuf|timeout|xargs): (?:failed to (?:run command|execute) )?"
)
_ERROR_PATTERNS = tuple(
    (re.compile(pattern, re.MULTILINE), description)
    for pattern, description in (
        (_SHELL_PREFIX + r"([^\s:]{1,100}): command not found", "{} is not installed"),
        (r"^[\w./-]{1,300}: \d+: ([^\s:]{1,100}): not found$", "{} is not installed"),
        (_SHELL_PREFIX + r"exec: ([^\s:/]{1,100}): not found$", "{} is not installed"),
        (_WRAPPER_PREFIX + r"\W?([\w.+-]{1,100})\W?: No such file", "{} is not installed"),
        (
            _SHELL_PREFIX + r"(\S{1,300}): (?:cannot execute: required file|\S+ bad interpreter)",
            "{} has no interpreter",
        ),
        (
            _TRACEBACK_FRAME + r"ModuleNotFoundError: No module named '([\w.]{1,100})'",
            "the Python module {} is not installed",
        ),
        (r"^/\S{1,300}/python[\d.]*: No module named ([\w.]{1,100})", "the Python module {} is not installed"),
        (
            r"^Error[^\n]{0,30}: Cannot find (?:module|package) '([\w@][^'\n]{0,100})'",
            "the package {} is not installed",
        ),
        (r"\[Errno -3\] (Temporary failure in name resolution)|getaddrinfo (EAI_AGAIN)", "there is no network"),
    )
)
_SKILL_SYNTAX_ERROR = re.compile(r"^(/skills/\S{1,300}): line \d+: (?:syntax error|unexpected EOF)", re.MULTILINE)
_SCRIPT_ERROR = re.compile(r"^([^\n:]{1,300}): line \d+: ", re.MULTILINE)
_NON_SHELL_SHEBANG = re.compile(rb"#!(?![^\n]*\b(?:ba|da)?sh\b)")


def detect_missing_dependency(output: str) -> str:
    """Describe the missing dependency that `output` reports, or return "" if it reports none."""
    for pattern, description in _ERROR_PATTERNS:
        match = pattern.search(output)
        if match:
            return description.format(match[1])
    return ""


def detect_bashkit_script_error(output: str, files: Sequence[File]) -> str:
    """Describe the script among `files` that bashkit could not run, or return "" if `output` reports none.

    bashkit interprets every script as bash, regardless of its shebang, and its errors name the script as it was typed.
    Real bash prints the same messages for a defective script, so this function must not be applied to its output.
    """
    non_shell_names = {posixpath.basename(file.path) for file in files if _NON_SHELL_SHEBANG.match(file.content)}
    for script_path in _SCRIPT_ERROR.findall(output):
        if posixpath.basename(script_path) in non_shell_names:
            return f"bashkit cannot run {script_path}"
    match = _SKILL_SYNTAX_ERROR.search(output)
    return f"bashkit cannot run {match[1]}" if match else ""
