"""Changes to the front matter keys that clients obey and replays do not."""

from collections.abc import Iterator, Sequence
from typing import Any

from bot.domain.outcomes import Reason
from bot.domain.plan import Note
from bot.domain.rows import Finding
from bot.planning.finding_builders import build_hold
from bot.planning.tool_permissions import is_dangerous_tool, is_tool_used, list_uncovered_tools
from bot.skills.manifest import PERMISSION_FIELDS, Manifest, locate_field
from bot.skills.version import SkillVersion
from bot.text.phrases import format_list

_ALLOWED_TOOLS = "allowed-tools"
_DISALLOWED_TOOLS = "disallowed-tools"
# The keys that select when or how Claude Code runs a skill, each with the value that equals its absence.
_DEFAULT_BY_RUNTIME_KEY = {
    "agent": "",
    "arguments": "",
    "background": "",
    "context": "inline",
    "disable-model-invocation": "false",
    "effort": "",
    "model": "inherit",
    "paths": "",
    "shell": "bash",
    "user-invocable": "true",
}


def has_same_instructions(parent: Manifest, head: Manifest) -> bool:
    """Return whether `parent` and `head` differ at most in keys that no client obeys."""
    has_same_text = (parent.name, parent.description, parent.body) == (head.name, head.description, head.body)
    return has_same_text and parent.permissions == head.permissions and not _list_changed_runtime_keys(parent, head)


def check_front_matter(label: str, parent: SkillVersion | None, head: SkillVersion) -> Iterator[Finding | Note]:
    """Yield the findings and notes on the front matter of the skill `label`. `parent` is None if it is new."""
    if parent is None:
        if tools := _list_tools(head.manifest, _ALLOWED_TOOLS):
            location = locate_field(head.manifest_file, _ALLOWED_TOOLS)
            yield Note(f"The new skill {label} may use these tools without asking: {', '.join(tools)}.", location)
        return
    yield from _check_tools(label, parent.manifest, head)

    old_fields, new_fields = parent.manifest.fields, head.manifest.fields
    if runtime_keys := _list_changed_runtime_keys(parent.manifest, head.manifest):
        key_list = " and ".join(runtime_keys)
        message = f"Changes {key_list} of {label}: when or how agents run it. No replay measures that."
        content = repr([(key, old_fields.get(key), new_fields.get(key)) for key in runtime_keys])
        location = locate_field(head.manifest_file, runtime_keys[0])
        yield build_hold(f"{label}:fields", Reason.PERMISSIONS_CHANGED, message, content, location)
    other_keys = {*old_fields, *new_fields} - PERMISSION_FIELDS - _DEFAULT_BY_RUNTIME_KEY.keys()
    if changed_keys := sorted(
        key for key in other_keys if (old_fields.get(key) or None) != (new_fields.get(key) or None)
    ):
        yield Note(f"Changes {', '.join(changed_keys)} in the front matter of {label}, which no replay measures.")


def _check_tools(label: str, parent: Manifest, head_version: SkillVersion) -> Iterator[Finding | Note]:
    head = head_version.manifest
    keys = [key for key in (_ALLOWED_TOOLS, _DISALLOWED_TOOLS) if _list_tools(parent, key) != _list_tools(head, key)]
    if not keys:
        return
    old_allowed, new_allowed = _list_tools(parent, _ALLOWED_TOOLS), _list_tools(head, _ALLOWED_TOOLS)
    old_denied, new_denied = _list_tools(parent, _DISALLOWED_TOOLS), _list_tools(head, _DISALLOWED_TOOLS)
    gained_tools = list_uncovered_tools(new_allowed, old_allowed) + list_uncovered_tools(old_denied, new_denied)
    unlisted_tools = list_uncovered_tools(old_allowed, new_allowed)
    denied_tools = list_uncovered_tools(new_denied, old_denied)

    dangerous_tools = list(filter(is_dangerous_tool, gained_tools))
    used_tools = [tool for tool in unlisted_tools if is_tool_used(tool, head.body, new_allowed)]
    used_tools += [tool for tool in denied_tools if is_tool_used(tool, head.body)]
    location = locate_field(head_version.manifest_file, keys[0])
    prefix = f"Changes {' and '.join(keys)} of {label}."
    if dangerous_tools or used_tools:
        sentences = [prefix]
        if dangerous_tools:
            sentences.append(f"It gains {format_list(dangerous_tools)}, which can have irreversible effects.")
        if used_tools:
            sentences.append(f"It loses {format_list(used_tools)}, which its text still uses.")
        content = [dangerous_tools, used_tools]
        yield build_hold(f"{label}:permissions", Reason.PERMISSIONS_CHANGED, " ".join(sentences), content, location)
    else:
        gained, lost = ", ".join(gained_tools) or "nothing", ", ".join(unlisted_tools + denied_tools) or "nothing"
        yield Note(f"{prefix} It gains {gained}, and loses {lost}.", location)


def _list_tools(manifest: Manifest, key: str) -> Sequence[str]:
    """Return the specifiers under `key`. A value of another shape may permit anything, so it gives a wildcard."""
    value = manifest.permissions.get(key, [])
    return value if isinstance(value, list) and all(isinstance(item, str) for item in value) else ["*"]


def _list_changed_runtime_keys(parent: Manifest, head: Manifest) -> list[str]:
    return [
        key
        for key, default in _DEFAULT_BY_RUNTIME_KEY.items()
        if _normalize_value(parent.fields.get(key), default) != _normalize_value(head.fields.get(key), default)
    ]


def _normalize_value(value: Any, default: str) -> str:
    text = ", ".join(map(str, value)) if isinstance(value, list) else str("" if value is None else value).strip()
    return (text.lower() if text.lower() in ("true", "false") else text) or default
