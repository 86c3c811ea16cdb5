"""The spellings of a tool's name: `github.comment`, `github__comment` and `mcp__github__comment` are one tool."""

import re

_MCP_PREFIX = re.compile(r"^mcp__(?:plugin_[^_]+_)?")


def normalize_tool_name(name: str) -> str:
    """Return `name` in lower case, without an MCP prefix, and with dots between its segments."""
    return _MCP_PREFIX.sub("", name.strip().lower()).replace("__", ".")


def matches_tool_name(expected_name: str, tool_name: str) -> bool:
    """Return whether `expected_name` is `tool_name`, its last segments, or the first words of that command."""
    expected, actual = normalize_tool_name(expected_name), normalize_tool_name(tool_name)
    return f".{actual}".endswith(f".{expected}") or f"{actual} ".startswith(f"{expected} ")
