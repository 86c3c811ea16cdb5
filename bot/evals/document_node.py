"""Typed access to the values of an eval file. A node has its key path, so that an error can report its line."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache
from posixpath import splitext
from typing import Any, NamedTuple

import yaml

from bot.domain.errors import UnreadableError
from bot.domain.files import File
from bot.evals.errors import UnsupportedError, describe_error
from bot.parsing.documents import decode_text, load_json, load_yaml, parse_front_matter
from bot.parsing.records import load_json_lines, load_table
from bot.parsing.values import TruncatedString
from bot.parsing.yaml_parser import find_key_line

MAX_DEFINITION_BYTES = 2 << 20

_RECORD_SUFFIXES = (".jsonl", ".csv", ".tsv")
_LOADER_BY_SUFFIX = {".json": load_json, ".jsonl": load_json_lines, ".csv": load_table, ".tsv": load_table}
_BOOLEAN_BY_KEYWORD = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEAN_BY_KEYWORD |= {"false": False, "no": False, "off": False, "0": False}


class DocumentNode(NamedTuple):
    """The `value` at the key path `keys` of `file`. A missing key and a null both have the value None."""

    value: Any
    file: File
    keys: tuple[str | int, ...] = ()

    def __bool__(self) -> bool:
        return self.value not in (None, "", [], {})

    @property
    def key(self) -> str:
        """The last of `keys` that is not a list index."""
        return next((key for key in reversed(self.keys) if isinstance(key, str)), "")

    def has_key(self, *aliases: str) -> bool:
        return isinstance(self.value, dict) and not self.value.keys().isdisjoint(aliases)

    def get_field(self, *aliases: str) -> DocumentNode:
        """Return the first field among `aliases` that has a value, or else the empty node of the first alias."""
        fields = self.read_mapping()
        for key in aliases:
            if key in fields and fields[key] not in (None, "", []):
                return DocumentNode(fields[key], self.file, (*self.keys, key))
        return DocumentNode(fields.get(aliases[0]), self.file, (*self.keys, aliases[0]))

    def require_field(self, *aliases: str) -> DocumentNode:
        field = self.get_field(*aliases)
        if not field or (isinstance(field.value, str) and field.value.isspace()):
            raise self.create_error(f"has no `{aliases[0]}`")
        return field

    def list_unknown_fields(self, known_keys: Collection[str]) -> list[DocumentNode]:
        """Return the fields that have a value and are not in `known_keys`."""
        fields = [self.get_field(key) for key in self.read_mapping() if key not in known_keys]
        return [field for field in fields if field]

    def reject_unknown_fields(self, known_keys: Collection[str]) -> None:
        unknown_fields = self.list_unknown_fields(known_keys)
        if unknown_fields:
            field = unknown_fields[0]
            raise field.create_error(f"is not a known key; {_suggest_option(str(field.keys[-1]), known_keys)}")

    def list_items(self) -> list[DocumentNode]:
        """Return the items of a list. Any other non-empty value is treated as a list of one item."""
        if not isinstance(self.value, list):
            return [self] if self else []
        return [DocumentNode(value, self.file, (*self.keys, index)) for index, value in enumerate(self.value)]

    def list_limited_items(self, max_count: int, plural_noun: str) -> list[DocumentNode]:
        """Return `list_items()`. If there are more than `max_count`, raise an error that calls them `plural_noun`."""
        if isinstance(self.value, list) and len(self.value) > max_count:
            raise self.create_error(f"has more than the limit of {max_count:,} {plural_noun}")
        return self.list_items()

    def read_mapping(self) -> dict[str, Any]:
        if not isinstance(self.value, dict | None):
            raise self.create_error("must be an object of keys and values")
        return self.value or {}

    def read_string(self) -> str:
        """Return the value as it was typed. Raise UnsupportedError if YAML took a part of it for a comment."""
        if isinstance(self.value, TruncatedString):
            raise self.create_skip_error(self.value.cause)
        return self.read_label()

    def read_label(self) -> str:
        """Return the value as a name for reports, where a truncated string is harmless."""
        if isinstance(self.value, dict | list | bool):
            raise self.create_error("must be text; put it in quotes")
        return "" if self.value is None else str(self.value)

    def read_strings(self) -> list[str]:
        return [item.read_string() for item in self.list_items() if item]

    def read_keyword(self) -> str:
        return self.read_string().strip().lower()

    def read_bool(self, default: bool = False) -> bool:
        if self.value in (None, ""):
            return default
        keyword = str(self.value).strip().lower()
        if keyword in _BOOLEAN_BY_KEYWORD:
            return _BOOLEAN_BY_KEYWORD[keyword]
        if self.value not in (0, 1):
            raise self.create_error("must be true or false")
        return bool(self.value)

    def read_int(self, default: int) -> int:
        if self.value is None:
            return default
        match = re.fullmatch(r"(-?[0-9]{1,18})(?:\.0)?", str(self.value))
        if not match:
            raise self.create_error("must be a whole number")
        return int(match[1])

    def read_choice(self, options: Collection[str]) -> str:
        if self.read_keyword() not in options:
            text = self.read_string()
            raise self.create_error(f"cannot be {text[:40]!r}; {_suggest_option(text, options)}")
        return self.read_keyword()

    def create_error(self, cause: str) -> UnreadableError:
        """Return an error with this node's file, line and key path, followed by `cause`."""
        key_path = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.keys).removeprefix(".")
        return UnreadableError(self.file.path, f"`{key_path}` {cause}" if key_path else cause, self._find_line())

    def create_skip_error(self, cause: str) -> UnsupportedError:
        """Return an error like that of `create_error`, which skips only the enclosing check or case."""
        return UnsupportedError(describe_error(self.create_error(cause)))

    def _find_line(self) -> int | None:
        if not self.keys or self.file.path.endswith(_RECORD_SUFFIXES):
            return None
        text = _convert_to_yaml(self.file)
        return find_key_line(text, self.keys) if text else None


def load_document(file: File) -> DocumentNode:
    """Parse `file` according to its extension. A JSON Lines, CSV or TSV file becomes a list of records."""
    _check_file_size(file)
    load_content = _LOADER_BY_SUFFIX.get(splitext(file.path)[1], load_yaml)
    return DocumentNode(load_content(file.path, file.content), file)


def load_markdown(file: File) -> tuple[DocumentNode, str]:
    """Return the front matter and the body of `file`."""
    _check_file_size(file)
    fields, body = parse_front_matter(file.path, file.content, strict=True)
    return DocumentNode(fields, file), body.strip()


@lru_cache(maxsize=2)  # One file can report a line for each of thousands of skipped checks.
def _convert_to_yaml(file: File) -> str:
    """Return valid YAML that has the keys of `file` on the same lines, or "" if there is none."""
    content = file.content
    if file.path.endswith(".json"):  # JSON is valid YAML, except for tabs and some escapes.
        content = content.removeprefix(b"\xef\xbb\xbf").replace(b"\t", b" ")
        content = re.sub(rb"\\.|[\x7f-\xff]", b"_", content)
    elif file.path.endswith(".md"):
        content = content.partition(b"\n---")[0]
    text = decode_text(file.path, content)
    try:
        find_key_line(text, ())
    except yaml.YAMLError:  # For example, JSON with a line break between a key and its colon.
        return ""
    return text


def _check_file_size(file: File) -> None:
    if len(file.content) > MAX_DEFINITION_BYTES:
        raise UnreadableError(file.path, f"is larger than the limit of {MAX_DEFINITION_BYTES >> 20} MB for evals")


def _suggest_option(text: str, options: Collection[str]) -> str:
    close_matches = get_close_matches(text[:40].lower(), list(options), n=1)
    return f"did you mean `{close_matches[0]}`?" if close_matches else f"use one of: {', '.join(options)}"
