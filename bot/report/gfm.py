"""GitHub Flavored Markdown (GFM) elements, and escaping that makes untrusted text render literally."""

import html
import re
from collections.abc import Iterable

from bot.text.sanitization import escape_control_characters, sanitize_line
from bot.text.truncation import truncate_to_length

DETAILS_END = "\n</details>\n"

# GitHub detects mentions, references, links, emoji and math in the rendered text, after backslash escapes have been
# removed. Only code is exempt, so a word that matches this pattern is formatted as a code span.
_GITHUB_SYNTAX = re.compile(
    r"[@$]|#\d|\bgh-\d|://|www\.|:[\w+-]+:|\b(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{7,40}\b",
    re.IGNORECASE,
)
_WORD = re.compile(r"(?:`[^`|\s](?:[^`|]*[^`|\s])?`|[^\s`|])+|[`|]")
_INLINE_MARKUP = re.compile(r"[\\`*\[\]<|~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|^#")
_BLOCK_START = re.compile(r"^(?=[-+=>:])|^\d+(?=[.)](?: |$))")
_LEADING_PUNCTUATION = "(\"'“‘"  # noqa: RUF001
_TRAILING_PUNCTUATION = ")\"'”’.,;!?"  # noqa: RUF001

_MAX_CODE_LINE_LENGTH = 200  # below _MAX_FENCE_LENGTH, so a fence can enclose any truncated line
_MIN_FENCE_LENGTH = 3
_MAX_FENCE_LENGTH = 255  # cmark counts no further


def escape_markdown(text: str, max_length: int = 2000) -> str:
    """Return one line of Markdown that renders `text` literally, truncated to `max_length` characters.

    Code spans in `text` remain code spans.
    """
    line = _WORD.sub(_escape_word, sanitize_line(text, max_length))
    return _BLOCK_START.sub(r"\g<0>\\", line)


def _escape_word(match: re.Match[str]) -> str:
    word = match[0]
    needs_code_span = word not in ("`", "|") and ("`" in word or _GITHUB_SYNTAX.search(word))
    if not needs_code_span:
        return _INLINE_MARKUP.sub(r"\\\g<0>", word)
    start = len(word) - len(word.lstrip(_LEADING_PUNCTUATION))
    end = len(word.rstrip(_TRAILING_PUNCTUATION))
    code = word[start:end].replace("`", "")
    return f"{word[:start]}`{code}`{word[end:]}"


def format_html_code(text: str) -> str:
    """Return `text` as a `<code>` element, for use in a `<summary>`, where Markdown is not parsed."""
    return f"<code>{html.escape(sanitize_line(text, _MAX_CODE_LINE_LENGTH), quote=False)}</code>"


def format_code_block(lines: Iterable[str], language: str = "text") -> str:
    """Return `lines` as a code block for display: escaped, and each truncated to _MAX_CODE_LINE_LENGTH."""
    escaped_lines = escape_control_characters("\n".join(lines)).split("\n")
    body = "\n".join(truncate_to_length(line, _MAX_CODE_LINE_LENGTH) for line in escaped_lines)
    return format_verbatim_block(f"{body}\n", language)


def format_verbatim_block(text: str, language: str) -> str:
    """Return a code block that contains exactly the lines of `text`, or an empty string if no fence is long enough."""
    max_backtick_count = max(map(len, re.findall("`+", text)), default=0)
    if max_backtick_count >= _MAX_FENCE_LENGTH:
        return ""
    fence = "`" * max(_MIN_FENCE_LENGTH, max_backtick_count + 1)
    final_newline = "\n" if text and not text.endswith("\n") else ""
    return f"{fence}{language}\n{text}{final_newline}{fence}"


def format_table_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |\n"


def format_table_header(*titles: str) -> str:
    delimiters = ["---"] * len(titles)
    return format_table_row(*titles) + format_table_row(*delimiters)


def format_details_start(summary_html: str) -> str:
    """Return the start of a collapsed section, which DETAILS_END closes."""
    return f"<details><summary>{summary_html}</summary>\n\n"
