"""Checks of the front matter of skills and commands."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator

from bot.domain.errors import UnreadableError
from bot.domain.files import File, Location
from bot.domain.outcomes import Reason
from bot.lint.components import Component
from bot.lint.violations import CLAUDE_CODE, Severity, Violation, locate_offset
from bot.parsing.documents import parse_front_matter
from bot.skills.index import SkillIndex
from bot.skills.manifest import MAX_DESCRIPTION_LENGTH, Manifest, ManifestViolation, locate_field
from bot.skills.version import load_manifest_only

_STRICT_CLIENTS = ("Codex", "the skills CLI", "other strict loaders")
_FRONT_MATTER_BLOCK = re.compile(r"^---[ \t]*\r?\n(.*?)^---[ \t]*\r?$", re.DOTALL | re.MULTILINE)
_CONFLICT_MARKER = re.compile(r"^(?:<{7}|>{7})(?: |\r?$)", re.MULTILINE)
_DESCRIPTION_KEY = re.compile(r"^description:", re.MULTILINE)
_UNQUOTED_DESCRIPTION = re.compile(r"""^description:\s++(?!["'|>#]).*(?:\n[ \t].*)*""", re.MULTILINE)
_COMMENT = re.compile(r"(?<=[ \t])#.*")
_DELIBERATE_COMMENT_START = re.compile(r"(?:[.!?] |  )# ")


def check_skill_front_matter(skill: Component, index: SkillIndex) -> Iterator[Violation]:
    file = skill.files.get(skill.entry_path)
    if file and (conflict := _check_conflict_markers(skill, file)):
        yield conflict
        return
    try:
        version = load_manifest_only(index, skill.directory)
    except UnreadableError as error:
        yield _build_unloadable(skill, str(error), error.location, "Correct the file at that line.")
        return

    manifest, file = version.manifest, version.manifest_file
    if manifest.fatal_violations:
        yield _explain_fatal_violation(skill, file, manifest.fatal_violations[0])
        return
    for violation in manifest.violations:
        yield _convert_manifest_violation(skill, violation)
    yield from _check_leading_whitespace(skill, file)
    yield from _check_byte_order_mark(skill, file)
    yield from _check_description_comment(skill, file, manifest)
    yield from _check_invocation(skill, file, manifest)


def check_command_front_matter(command: Component) -> Iterator[Violation]:
    """A command's front matter is optional, and Claude Code, its only client, reads invalid YAML leniently."""
    file = command.files[command.entry_path]
    if conflict := _check_conflict_markers(command, file):
        yield conflict
        return
    try:
        parse_front_matter(file.path, file.content)
    except UnreadableError as error:
        message = f"The front matter of {command.label} cannot be read. {error}."
        remedy = "Correct the file at that line."
        yield Violation(Reason.LINT_INVALID_YAML, Severity.HOLD, "", error.location, message, remedy, CLAUDE_CODE)


def find_front_matter_conflict(file: File) -> Location | None:
    """Return the first merge conflict marker that is in the front matter of `file`, or that precedes it."""
    text = file.text
    block = _FRONT_MATTER_BLOCK.match(text)
    marker = _CONFLICT_MARKER.search(text, 0, block.end()) if block else _CONFLICT_MARKER.match(text)
    return locate_offset(file.path, text, marker.start()) if marker else None


def _build_unloadable(
    component: Component, cause: str, location: Location, remedy: str, subject: str = ""
) -> Violation:
    message = f"Agents cannot load {component.label}. {cause}."
    return Violation(Reason.UNLOADABLE, Severity.BLOCK, subject, location, message, remedy)


def _check_conflict_markers(component: Component, file: File) -> Violation | None:
    location = find_front_matter_conflict(file)
    if location is None:
        return None
    return _build_unloadable(
        component, "Its front matter has merge conflict markers", location, "Resolve the conflict.", "conflict"
    )


def _explain_fatal_violation(skill: Component, file: File, violation: ManifestViolation) -> Violation:
    block = _FRONT_MATTER_BLOCK.search(file.text)
    if block and file.text[: block.start()].strip() and _DESCRIPTION_KEY.search(block[1]):
        cause = "Its front matter is not at the start of the file"
        return _build_unloadable(skill, cause, Location(file.path), "Move the text that precedes it below it.")
    remedy = "Start the file with a `---` block that has a `name` and a `description` in valid YAML."
    return _build_unloadable(skill, violation.message, violation.location, remedy)


def _convert_manifest_violation(skill: Component, violation: ManifestViolation) -> Violation:
    location = violation.location
    if violation.code == "yaml":
        message = f"Strict YAML loaders skip {skill.label}. {violation.message}."
        remedy = "Quote each value that contains `: ` or starts with punctuation, and indent with spaces."
        return Violation(Reason.LINT_INVALID_YAML, Severity.HOLD, "", location, message, remedy, _STRICT_CLIENTS)
    if violation.code == "description_too_long":
        message = f"The description of {skill.label} is too long for some clients. {violation.message}."
        remedy = f"Shorten it to {MAX_DESCRIPTION_LENGTH:,} characters, and move the details to the body."
        clients = ("Codex", "the Claude API")
        return Violation(Reason.LINT_DESCRIPTION_TOO_LONG, Severity.HOLD, "", location, message, remedy, clients)
    message = f"{skill.label} violates the specification. {violation.message}."
    return Violation(Reason.LINT_SPECIFICATION, Severity.NOTE, violation.code, location, message)


def _check_leading_whitespace(skill: Component, file: File) -> Iterator[Violation]:
    if not file.text.startswith("---"):
        cause = "Whitespace precedes its front matter"
        yield _build_unloadable(
            skill, cause, Location(file.path), "Make `---` the first line of the file.", "whitespace"
        )


def _check_byte_order_mark(skill: Component, file: File) -> Iterator[Violation]:
    if file.content.startswith(BOM_UTF8):
        message = f"Codex skips {skill.label}, because its file starts with a byte order mark. Save it without one."
        yield Violation(Reason.LINT_SPECIFICATION, Severity.NOTE, "bom", Location(file.path), message)


def _check_description_comment(skill: Component, file: File, manifest: Manifest) -> Iterator[Violation]:
    block = _FRONT_MATTER_BLOCK.match(file.text)
    field = _UNQUOTED_DESCRIPTION.search(file.text, 0, block.end()) if block else None
    comment = _COMMENT.search(file.text, field.start(), field.end()) if field else None
    if comment is None or comment[0].strip() in manifest.description:
        return
    is_own_line = not file.text[: comment.start()].rpartition("\n")[2].strip()
    if is_own_line or _DELIBERATE_COMMENT_START.match(file.text, comment.start() - 2):
        return
    yield Violation(
        Reason.LINT_DESCRIPTION_TRUNCATED,
        Severity.HOLD,
        "",
        locate_offset(file.path, file.text, comment.start()),
        f"The description of {skill.label} is truncated at ` #`, which starts a YAML comment.",
        "Quote the description.",
    )


def _check_invocation(skill: Component, file: File, manifest: Manifest) -> Iterator[Violation]:
    if manifest.listing is None and str(manifest.fields.get("user-invocable")).lower() == "false":
        yield Violation(
            Reason.LINT_NOT_INVOCABLE,
            Severity.HOLD,
            "",
            locate_field(file, "user-invocable"),
            f"Neither the model nor the user can invoke {skill.label}.",
            "Remove `disable-model-invocation: true` or `user-invocable: false`.",
            CLAUDE_CODE,
        )
