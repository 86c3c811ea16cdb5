"""Codex's conventions, for the fake agent: its shell also loads skills, and reads and writes files."""

import posixpath
import re
import shlex
from typing import Any

SHELL_TOOL_NAME = "exec_command"
SKILL_MENTION = re.compile(r"\A\[\$[\w-]+\]\(\S+/SKILL\.md\)\n\n")
_INJECTED_SKILL = re.compile(r"<skill>\n<name>.*?</name>\n<path>(.*?)</path>\n(.*)\n</skill>", re.S)
_FRONT_MATTER = re.compile(r"\A\s*---.*?^---\s*", re.S | re.M)
_RESULT_HEADER = re.compile(r"\A(?:Chunk ID: .*\n)?Wall time: (?s:.*?)^Output:\n?", re.M)


def build_shell_call(command: str) -> tuple[str, dict[str, Any]]:
    return SHELL_TOOL_NAME, {"cmd": command}


def build_read_call(path: str) -> tuple[str, dict[str, Any]]:
    return build_shell_call(shlex.join(["cat", path]))


def build_write_call(path: str, content: str) -> tuple[str, dict[str, Any]]:
    added_lines = "".join(f"+{line}\n" for line in content.splitlines())
    patch = f"*** Begin Patch\n*** Add File: {path}\n{added_lines}*** End Patch"
    return build_shell_call(f"apply_patch <<'EOF'\n{patch}\nEOF")


def remove_result_header(tool_result: str) -> str:
    return _RESULT_HEADER.sub("", tool_result)


def parse_manifest(path: str, text: str) -> tuple[str, str]:
    """Return the directory and body of the skill whose SKILL.md is at `path` and contains `text`."""
    return posixpath.dirname(path), _FRONT_MATTER.sub("", text)


def find_injected_skill(text: str) -> tuple[str, str] | None:
    match = _INJECTED_SKILL.match(text)
    return parse_manifest(match[1], match[2]) if match else None


def find_manifest_path(skill_name: str, catalog_text: str) -> str:
    """Return the absolute path that `catalog_text` lists for `skill_name`. It may abbreviate the root directory."""
    path: str = re.findall(rf"^- {re.escape(skill_name)}: .*\(file: (\S+)\)$", catalog_text, re.M)[0]
    root_alias, _, relative_path = path.partition("/")
    root = re.search(rf"^- `{re.escape(root_alias)}` = `(.*)`$", catalog_text, re.M)
    return f"{root[1]}/{relative_path}" if root else path
