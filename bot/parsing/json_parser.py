"""Parses JSON. An error names the line and, for the common mistakes, the cause."""

import json
import re
from typing import Any

from bot.domain.errors import UnreadableError
from bot.parsing.values import (
    MAX_NESTING_DEPTH,
    NON_ASCII_SPACES,
    SourceFloat,
    create_depth_error,
    create_duplicate_key_error,
    describe_non_ascii_space,
)

_STRUCTURE_TOKEN = re.compile(r'(?P<string>"(?:[^"\\]++|\\.)*+"?)(?P<colon>\s*+:)?|[\[\]{}]')
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")
_CAUSE_BY_PREFIX = {
    ("```", "~~~"): "it has a Markdown code fence; remove the fence",
    ("//", "/*", "#"): "it has a comment, which JSON does not allow",
    ("'", "\u201c", "\u201d", "\u2018"): 'it has a quotation mark other than "',
    ("<<<<<<<", "=======", ">>>>>>>"): "it has a merge conflict marker",
}


class _DuplicateKeyError(Exception):
    pass


def parse_json(path: str, text: str) -> Any:
    if not text.strip():
        raise UnreadableError(path, "is empty", 1)
    _check_depth(path, text)
    try:
        value = json.loads(text, parse_float=SourceFloat, object_pairs_hook=_build_object)
        if _SURROGATE_ESCAPE.search(text):
            json.dumps(value, ensure_ascii=False).encode()  # Raises UnicodeEncodeError for an unpaired surrogate.
    except json.JSONDecodeError as error:
        raise UnreadableError(path, _describe_syntax_error(error), error.lineno) from None
    except _DuplicateKeyError:
        raise _locate_duplicate_key(path, text) from None
    except UnicodeEncodeError:
        raise UnreadableError(path, "has a \\u escape that is half of a surrogate pair") from None
    except ValueError:
        raise UnreadableError(path, "has a number that is too long") from None
    return value


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _DuplicateKeyError
    return mapping


def _describe_syntax_error(error: json.JSONDecodeError) -> str:
    remainder = error.doc[error.pos : error.pos + 10]
    if remainder and remainder[0] in NON_ASCII_SPACES:
        return describe_non_ascii_space(remainder[0])
    causes = [cause for prefixes, cause in _CAUSE_BY_PREFIX.items() if remainder.startswith(prefixes)]
    return f"is not valid JSON: {causes[0] if causes else error.msg} (column {error.colno})"


def _locate_duplicate_key(path: str, text: str) -> UnreadableError:
    """Return the error for the first duplicate key in `text`, which is valid JSON up to that key."""
    offset_by_key_stack: list[dict[str, int]] = []
    for token in _STRUCTURE_TOKEN.finditer(text):
        if token["colon"]:
            key = json.loads(token["string"])
            first_offset = offset_by_key_stack[-1].setdefault(key, token.start())
            if first_offset != token.start():
                lines = _get_line(text, first_offset), _get_line(text, token.start())
                return create_duplicate_key_error(path, token["string"][1:-1], *lines)
        elif token[0] == "{":
            offset_by_key_stack.append({})
        elif token[0] == "}":
            offset_by_key_stack.pop()
    return UnreadableError(path, "has a duplicate key")


def _check_depth(path: str, text: str) -> None:
    if text.count("[") + text.count("{") <= MAX_NESTING_DEPTH:
        return
    depth = 0
    for token in _STRUCTURE_TOKEN.finditer(text):
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth > MAX_NESTING_DEPTH:
            raise create_depth_error(path, _get_line(text, token.start()))


def _get_line(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1
