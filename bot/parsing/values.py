"""Parsed values that keep a fact about their source text, and the limits that all parsers share."""

from typing import Self

from bot.domain.errors import UnreadableError

MAX_NESTING_DEPTH = 64
NON_ASCII_SPACES = "\xa0\u2002\u2003\u2007\u2009\u200b\u202f\u3000"


class SourceFloat(float):
    """A number whose `str` is its source text, so that `1.10` does not become "1.1"."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __str__(self) -> str:
        return self._text


class TruncatedString(str):
    """An unquoted YAML string that ends at a `#` which was probably meant as text, as in `Close issue #12`."""

    cause: str


def create_depth_error(path: str, line: int | None) -> UnreadableError:
    return UnreadableError(path, f"is nested deeper than the limit of {MAX_NESTING_DEPTH} levels", line)


def create_duplicate_key_error(path: str, key: str, first_line: int, line: int) -> UnreadableError:
    return UnreadableError(path, f"has a duplicate key `{key[:60]}`, on lines {first_line} and {line}; keep one", line)


def describe_non_ascii_space(character: str) -> str:
    return f"has a no-break or other non-ASCII space (U+{ord(character):04X}); replace it with an ordinary space"
