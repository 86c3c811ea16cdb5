"""Sanitization of untrusted text for display. Every output applies it to text from skills and models."""

import regex

from bot.text.truncation import truncate_to_length

# Control, surrogate and format characters (bidi overrides, tags), except the joiners that emoji and Persian require.
_CONTROL_CHARACTER = regex.compile(r"[[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]--[\t\n\u200c\u200d]]", regex.V1)


def escape_control_characters(text: str) -> str:
    """Replace each character of `text` that can hide or reorder text, or control a terminal, with `<U+XXXX>`."""
    return _CONTROL_CHARACTER.sub(_format_code_point, text.replace("\r\n", "\n"))


def sanitize_line(text: str, max_length: int = 600) -> str:
    """Return `text` as one line of at most `max_length` characters, with its control characters escaped."""
    line = truncate_to_length(" ".join(text.split()), max_length)
    return truncate_to_length(escape_control_characters(line), max_length)  # Escaping can lengthen the line.


def _format_code_point(match: regex.Match[str]) -> str:
    return f"<U+{ord(match[0]):04X}>"
