"""Parses YAML, JSON and front matter from a repository. Every error reports the file, the line and the cause."""

import re
from collections.abc import Sequence
from typing import Any

from bot.domain.errors import UnreadableError
from bot.parsing.json_parser import parse_json
from bot.parsing.values import NON_ASCII_SPACES, describe_non_ascii_space
from bot.parsing.yaml_parser import YamlSyntaxError, find_key_line, parse_yaml

_FRONT_MATTER = re.compile(r"\A(\s*)---[ \t]*\n(.*?)^---[ \t]*(?:\n|\Z)", re.DOTALL | re.MULTILINE)
_FRONT_MATTER_FIELD = re.compile(r"^([\w-]+):(?=[ \t\n])(.*\n(?:(?:[ \t].*|- .*)?\n)*)", re.MULTILINE)
_DESCRIPTION_WITH_NON_ASCII_SPACE = re.compile(rf"^description:([{NON_ASCII_SPACES}])", re.MULTILINE)


def decode_text(path: str, content: bytes) -> str:
    """Decode `content` as UTF-8, without a BOM and with LF line endings. `path` is used only in errors."""
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise UnreadableError(path, "is not UTF-8 text; save it as UTF-8", line) from None


def load_json(path: str, content: bytes) -> Any:
    return parse_json(path, decode_text(path, content))


def load_yaml(path: str, content: bytes) -> Any:
    return parse_yaml(path, decode_text(path, content))


def parse_front_matter(path: str, content: bytes, *, strict: bool = False) -> tuple[dict[str, Any], str]:
    """Return the front matter fields and the body of `content`.

    Unless `strict`, a field that is not valid YAML is read as a string, which is what agents do.
    """
    text = decode_text(path, content)
    match = _FRONT_MATTER.match(text)
    if not match:
        if re.match(r"---[ \t]*\n[\w-]+:", text):
            raise UnreadableError(path, "its front matter has no closing ---", 1)
        return {}, text
    leading_whitespace, front_matter = match.groups()
    yaml_text = f"{leading_whitespace}\n{front_matter}"  # Preserves the file's line numbers.
    if space := _DESCRIPTION_WITH_NON_ASCII_SPACE.search(yaml_text):  # Leniency would drop the description.
        raise UnreadableError(path, describe_non_ascii_space(space[1]), yaml_text.count("\n", 0, space.start()) + 1)
    try:
        fields = parse_yaml(path, yaml_text, strict=strict)
    except YamlSyntaxError:
        fields = {}
        for name, raw_value in _FRONT_MATTER_FIELD.findall(front_matter):
            fields[name] = _parse_field_leniently(path, name, raw_value)
        if strict or not fields:
            raise
    if not isinstance(fields, dict | None):
        raise UnreadableError(path, "its front matter is not a list of `key: value` lines", 2)
    return fields or {}, text[match.end() :]


def find_yaml_line(path: str, content: bytes, keys: Sequence[str | int]) -> int:
    """Return the line of the key path `keys` in the valid YAML `content`, or of its innermost existing parent."""
    return find_key_line(decode_text(path, content), keys)


def _parse_field_leniently(path: str, name: str, raw_value: str) -> Any:
    try:
        return next(iter(parse_yaml(path, f"{name}:{raw_value}", strict=False).values()))
    except YamlSyntaxError:
        return " ".join(raw_value.split())
