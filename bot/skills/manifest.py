"""SKILL.md parsing, as lenient as that of agents. The validation rules are those of agentskills.io/specification."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bot.domain.errors import UnreadableError
from bot.domain.files import File, Location
from bot.parsing.documents import parse_front_matter

MANIFEST_FILENAME = "SKILL.md"
ROOT_SKILL_NAME = "skill"  # the name of a skill in the repository root that declares none
MAX_NAME_LENGTH = 64
MAX_DESCRIPTION_LENGTH = 1024
MAX_COMPATIBILITY_LENGTH = 500

INERT_FIELDS = frozenset({"license", "version", "metadata"})  # no agent acts on these
PERMISSION_FIELDS = frozenset({"allowed-tools", "disallowed-tools", "hooks"})
_CATALOG_FIELDS = frozenset({"name", "description", "when_to_use"})

_UNTERMINATED_VALUE = re.compile(r"""\[[^\]]*|\{[^}]*|"[^"]*|'[^']*""")
_VALID_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_TOOL_SPECIFIER = re.compile(r"(?:[^\s,(]|\([^()]*\)?)+")  # such as `Read` or `Bash(git add *)`


@dataclass(frozen=True)
class ManifestViolation:
    code: str  # identifies the rule across commits; the codes of fatal violations are digested and must not change
    message: str
    location: Location
    is_fatal: bool = False  # agents do not load the skill


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    body: str
    fields: Mapping[str, Any]  # the remaining front matter, excluding INERT_FIELDS
    violations: tuple[ManifestViolation, ...]

    @property
    def listing(self) -> str | None:
        """The catalog line from which an agent selects the skill, or None if model invocation is disabled."""
        if _coerce_to_text(self.fields.get("disable-model-invocation")).lower() == "true":
            return None
        return f"{self.name}: {self.description}"

    @property
    def permissions(self) -> Mapping[str, Any]:
        """The normalized values of the non-empty PERMISSION_FIELDS."""
        return {
            key: _normalize_tool_list(value) for key, value in self.fields.items() if key in PERMISSION_FIELDS and value
        }

    @property
    def fatal_violations(self) -> tuple[ManifestViolation, ...]:
        return tuple(violation for violation in self.violations if violation.is_fatal)


def get_manifest_path(directory: str) -> str:
    return posixpath.join(directory, MANIFEST_FILENAME)


def get_default_name(directory: str) -> str:
    """Return the name of the skill in `directory` if its front matter declares none."""
    return posixpath.basename(directory) or ROOT_SKILL_NAME


def get_declared_name(fields: Mapping[str, Any]) -> str:
    """Return the `name` in `fields`, or "" if it is missing or has an unterminated quote or bracket."""
    name = " ".join(_coerce_to_text(fields.get("name")).split())
    return "" if _UNTERMINATED_VALUE.fullmatch(name) else name


def read_manifest(file: File) -> Manifest:
    """Parse `file`, retrying leniently if its front matter is invalid YAML. Raise UnreadableError if both fail."""
    violations = []
    try:
        fields, body = parse_front_matter(file.path, file.content, strict=True)
    except UnreadableError as error:
        fields, body = parse_front_matter(file.path, file.content)
        required_values = (_coerce_to_text(fields.get(key)) for key in ("name", "description"))
        is_fatal = any(_UNTERMINATED_VALUE.fullmatch(value) for value in required_values)
        violations.append(ManifestViolation("yaml", f"Its front matter {error.cause}", error.location, is_fatal))
    violations.extend(_validate_fields(file, fields))

    name = get_declared_name(fields) or get_default_name(posixpath.dirname(file.path))
    other_fields = {key: value for key, value in fields.items() if key not in INERT_FIELDS | _CATALOG_FIELDS}
    return Manifest(name, _build_description(fields, body), body, other_fields, tuple(violations))


def locate_field(file: File, key: str) -> Location:
    """Return the line of `file` that defines `key`, or line 1 if there is none."""
    match = re.search(rf"^{re.escape(key)}:", file.text, re.MULTILINE)
    line_number = file.text.count("\n", 0, match.start()) + 1 if match else 1
    return Location(file.path, line_number, line_number)


def _build_description(fields: Mapping[str, Any], body: str) -> str:
    """Return `description`, or the first paragraph of `body`, followed by `when_to_use` as Claude Code lists it."""
    description = _coerce_to_text(fields.get("description"))
    if not description:
        description = body.strip().partition("\n\n")[0][:MAX_DESCRIPTION_LENGTH]
    return f"{description} {_coerce_to_text(fields.get('when_to_use'))}".strip()


def _validate_fields(file: File, fields: Mapping[str, Any]) -> Iterator[ManifestViolation]:
    description = _coerce_to_text(fields.get("description"))
    if not description:
        message = "It has no description" if fields else "It has no front matter"
        yield ManifestViolation("undescribed", message, locate_field(file, "description"), is_fatal=True)
    if len(description) > MAX_DESCRIPTION_LENGTH:
        message = f"Its description has {len(description):,} characters; the limit is {MAX_DESCRIPTION_LENGTH:,}"
        yield ManifestViolation("description_too_long", message, locate_field(file, "description"))

    name = get_declared_name(fields)
    directory_name = posixpath.basename(posixpath.dirname(file.path))
    if fields and not name:
        yield ManifestViolation("missing_name", "It has no name", locate_field(file, "name"))
    if name and (len(name) > MAX_NAME_LENGTH or not _VALID_NAME.fullmatch(name)):
        message = f"Its name is not 1 to {MAX_NAME_LENGTH} lower-case letters, digits and single hyphens"
        yield ManifestViolation("invalid_name", message, locate_field(file, "name"))
    if name and directory_name and name != directory_name:
        message = f"Its name, {name}, differs from its directory name, {directory_name}"
        yield ManifestViolation("name_mismatch", message, locate_field(file, "name"))

    if len(_coerce_to_text(fields.get("compatibility"))) > MAX_COMPATIBILITY_LENGTH:
        message = f"Its compatibility field exceeds {MAX_COMPATIBILITY_LENGTH} characters"
        yield ManifestViolation("compatibility_too_long", message, locate_field(file, "compatibility"))


def _coerce_to_text(value: Any) -> str:
    if value and _is_string_list(value):
        return f"[{', '.join(value)}]"  # bracketed text that YAML parsed as a list
    if isinstance(value, dict | list | None):
        return ""
    return str(value).strip()


def _normalize_tool_list(value: Any) -> Any:
    """Return the sorted, distinct tools in `value`: a list, or a comma- or space-separated string.

    Any other `value` is returned unchanged.
    """
    if _is_string_list(value):
        value = " ".join(value)
    if isinstance(value, str):
        return sorted(set(_TOOL_SPECIFIER.findall(value)))
    return value


def _is_string_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)
