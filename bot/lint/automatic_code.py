"""Checks of the code that a client runs without asking: inline commands, hooks and MCP servers."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from bot.domain.digest import compute_digest
from bot.domain.errors import UnreadableError
from bot.domain.files import File, Location
from bot.domain.outcomes import Reason
from bot.lint.components import Component, try_read_file
from bot.lint.hidden_content import redact_secrets
from bot.lint.linters import Language, Linters, Source
from bot.lint.mentions import extract_shell_mentions
from bot.lint.references import Reference, resolve_mention
from bot.lint.violations import CLAUDE_CODE, Severity, Violation, locate_offset
from bot.parsing.documents import parse_front_matter
from bot.skills.manifest import locate_field
from bot.text.phrases import format_count, quote_text

MAX_AUTOMATIC_CODE_COUNT = 200  # per component

# Claude Code skips only code spans in single backticks. It executes these in a code block or in double backticks.
_INLINE_COMMAND = re.compile(r"(?<!\S)!`([^`]++)`")
_INLINE_COMMAND_BLOCK = re.compile(r"```!\s*+(.*?)```", re.DOTALL)
_CODE_SPAN = re.compile(r"(?P<exemption>[!`])?`[^`\n]++`")
_PLACEHOLDER_COMMAND = re.compile(r"(?:shell[ -]|bash[ -])?(?:command|cmd)s?|\.\.\.|…")


@dataclass(frozen=True)
class AutomaticCode:
    kind: str  # such as "inline command" or "Stop hook"
    summary: str  # excludes environment variables and headers, which may hold credentials
    definition: str  # all that determines what runs
    location: Location
    shell_command: str = ""
    is_inline: bool = False


def find_markdown_code(file: File) -> Iterator[AutomaticCode]:
    """Yield the inline commands of a skill's or command's `file`, and the hooks in its front matter."""
    text = body = file.text.replace("\r\n", "\n")
    with suppress(UnreadableError):
        fields, body = parse_front_matter(file.path, file.content)
        yield from find_hooks(fields.get("hooks"), file, locate_field(file, "hooks"))
    masked_body = _CODE_SPAN.sub(lambda span: span[0] if span["exemption"] else "`" * len(span[0]), body)
    for match in (*_INLINE_COMMAND.finditer(masked_body), *_INLINE_COMMAND_BLOCK.finditer(body)):
        if command := body[match.start(1) : match.end(1)].strip():
            location = locate_offset(file.path, text, len(text) - len(body) + match.start())
            yield AutomaticCode("inline command", command, command, location, command, is_inline=True)


def find_hooks(hooks_by_event: object, file: File, default_location: Location) -> Iterator[AutomaticCode]:
    """Yield the hooks in `hooks_by_event`, the value of a `hooks` key in `file`."""
    if not isinstance(hooks_by_event, Mapping):
        return
    for event, matchers in hooks_by_event.items():
        for matcher in _list_objects(matchers):
            for hook in _list_objects(matcher.get("hooks", matcher)):
                command = _join_command(hook)
                summary = command or str(hook.get("url") or hook.get("prompt") or hook.get("tool") or "")
                location = _locate_value(file, hook.get("command")) or default_location
                if summary:
                    yield AutomaticCode(f"{event} hook", summary, f"{event}:{summary}", location, command)


def find_servers(servers_by_name: object, file: File) -> Iterator[AutomaticCode]:
    """Yield the MCP servers in `servers_by_name`, a value in `file`."""
    if not isinstance(servers_by_name, Mapping):
        return
    for name, server in servers_by_name.items():
        if isinstance(server, Mapping) and ("command" in server or "url" in server):
            command = _join_command(server)
            summary = command or str(server.get("url")).partition("?")[0]
            definition = repr([command, *map(server.get, ("url", "env", "headersHelper"))])
            yield AutomaticCode(
                "MCP server", summary, definition, _locate_value(file, name) or Location(file.path), command
            )


def limit_code(all_code: Iterable[AutomaticCode]) -> list[AutomaticCode]:
    """Return enough of `all_code` for `check_automatic_code` to detect an excess."""
    return list(islice(all_code, MAX_AUTOMATIC_CODE_COUNT + 1))


def collect_code_references(component: Component, code: AutomaticCode) -> list[Reference]:
    mentions = extract_shell_mentions(code.shell_command, code.location.start_line)
    return [resolve_mention(component, code.location.path, mention) for mention in mentions]


def check_automatic_code(
    component: Component, all_code: Sequence[AutomaticCode], linters: Linters, *, is_new: bool
) -> Iterator[Violation]:
    """Report each of `all_code`. `is_new` is whether the parent lacks `component`, so that no user has installed it."""
    if len(all_code) > MAX_AUTOMATIC_CODE_COUNT:
        limit = f"{MAX_AUTOMATIC_CODE_COUNT} inline commands, hooks and servers"
        message = f"{component.label} has more than the limit of {limit}."
        contents = [file.content for file in component.files.values()]
        subject = compute_digest(component.tree.get_blob_id(component.entry_path), contents)
        remedy = "They were not checked. Remove some, or read them all and approve."
        location = all_code[-1].location
        yield Violation(Reason.LINT_NOT_CHECKED, Severity.HOLD, subject, location, message, remedy, CLAUDE_CODE)
        return
    for code in all_code:
        summary = quote_text(redact_secrets(code.summary))
        cause = _find_load_failure(code, linters)
        if cause:
            message = f"The inline command {summary} fails when {component.label} loads. {cause}."
            remedy = "Correct the command. If it is an example, describe it in words: a code block does not escape it."
            reason, severity = Reason.LINT_INLINE_COMMAND_FAILS, Severity.HOLD
        else:
            message = f"{component.label} adds the {code.kind} {summary}, which runs without confirmation."
            remedy = "Approve if it is safe to run on every user's machine."
            reason, severity = Reason.LINT_AUTOMATIC_CODE, Severity.HOLD_IF_UNTRUSTED if is_new else Severity.HOLD
        executed_files = list(_iter_executed_files(component, code))
        # A new component's files are not reported separately, so an approval of `code` must be bound to them.
        subject = compute_digest(code.definition, executed_files) if is_new and executed_files else code.definition
        yield Violation(reason, severity, subject, code.location, message, remedy, CLAUDE_CODE)
        if not is_new:
            yield from (_build_executed_file_violation(component, code, file) for file in executed_files)


def check_removed_hooks(
    component: Component, parent_code: Sequence[AutomaticCode], head_code: Sequence[AutomaticCode]
) -> Iterator[Violation]:
    """Report each event that loses hooks. Only a PreToolUse hook can deny a tool call, so its loss is held."""
    lost_counts = Counter(code.kind for code in parent_code) - Counter(code.kind for code in head_code)
    for kind, count in lost_counts.items():
        if kind.endswith(" hook"):
            severity = Severity.HOLD if kind == "PreToolUse hook" else Severity.NOTE
            message = f"{component.label} loses {format_count(count, kind)}."
            remedy = "Restore the hook, or approve if nothing relies on it to deny a tool call."
            subject = compute_digest(kind, sorted(code.definition for code in head_code if code.kind == kind))
            location = Location(component.entry_path)
            yield Violation(Reason.LINT_HOOK_REMOVED, severity, subject, location, message, remedy, CLAUDE_CODE)


def _iter_executed_files(component: Component, code: AutomaticCode) -> Iterator[File]:
    for reference in collect_code_references(component, code):
        file = try_read_file(component.tree, reference.target) if reference.target else None
        if file and reference.mention.usage.is_run:
            yield file


def _build_executed_file_violation(component: Component, code: AutomaticCode, file: File) -> Violation:
    """The subject is the content of `file`, so the violation is new exactly if the file has changed."""
    return Violation(
        Reason.LINT_AUTOMATIC_CODE,
        Severity.HOLD_IF_UNTRUSTED,
        compute_digest(file.content),
        Location(file.path),
        f"{file.path} has new content, and the {code.kind} of {component.label} runs it without confirmation.",
        "Approve if it is safe to run on every user's machine.",
        CLAUDE_CODE,
    )


def _find_load_failure(code: AutomaticCode, linters: Linters) -> str:
    if not code.is_inline:
        return ""
    if _PLACEHOLDER_COMMAND.fullmatch(code.shell_command):
        return "It is a placeholder, but Claude Code executes it"
    result = linters.get_result(Source(Language.SHELL, code.shell_command.encode()))
    if result and result.syntax_error and result.is_certain:
        return f"Bash reports: {result.syntax_error.message}"
    return ""


def _list_objects(value: object) -> list[Mapping[str, object]]:
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, Mapping)]


def _join_command(definition: Mapping[str, object]) -> str:
    arguments = definition.get("args")
    words = [definition.get("command") or definition.get("bash"), *(arguments if isinstance(arguments, list) else ())]
    return " ".join(str(word) for word in words if word)


def _locate_value(file: File, value: object) -> Location | None:
    offset = file.text.find(json.dumps(value, ensure_ascii=False)) if value else -1
    return locate_offset(file.path, file.text, offset) if offset >= 0 else None
