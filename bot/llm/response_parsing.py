"""Extracts usable text and JSON from a model's response."""

import json
import re
from collections.abc import Iterator
from typing import Any

_OBJECT_START = re.compile(r'\{\s*"')
_CODE_FENCE = re.compile(r"```[^\n`]*\n((?:(?!```).)*)```", re.DOTALL)
_LENIENT_DECODER = json.JSONDecoder(strict=False)  # Models write unescaped newlines in strings.


def replace_lone_surrogates(text: str) -> str:
    """Return `text` with `?` for each unpaired surrogate, which JSON can represent but UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def strip_code_fence(text: str) -> str:
    """Return `text` without the code fence that chat models put around an entire response."""
    match = _CODE_FENCE.fullmatch(text.strip())
    return (match[1] if match else text).strip()


def extract_json_objects(text: str, *keys: str) -> Iterator[dict[str, Any]]:
    """Yield each complete JSON object in `text` that has one of `keys`, with its keys in lower case.

    An object can be in prose, in a code fence, in another object, or in a truncated list. An escape sequence for a
    lone surrogate becomes `?`.
    """
    search_index = 0
    while start_match := _OBJECT_START.search(text, search_index):
        search_index = start_match.end()
        try:
            decoded_object, end_index = _LENIENT_DECODER.raw_decode(text, start_match.start())
            if not any(key.lower() in keys for key in decoded_object):
                continue
            decoded_object = json.loads(replace_lone_surrogates(json.dumps(decoded_object, ensure_ascii=False)))
        except ValueError, RecursionError:
            continue
        yield {key.lower(): value for key, value in decoded_object.items()}
        search_index = end_index
