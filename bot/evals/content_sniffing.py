"""Recognizes eval cases by the keys in a file's text. Nothing is parsed, so a malformed suite is recognized too."""

import re

from bot.domain.errors import UnreadableError
from bot.git.tree import Tree

MAX_SNIFFED_BYTES = 256 << 10

_PROMPT_KEYS = r"\w*prompts?|user_?(?:message|input|request)|quer(?:y|ies)|question|instruction|stimuli|turns"
# Unit tests' data has these keys too, so they count only in a directory that is named for evals.
_GENERIC_PROMPT_KEYS = r"input|tasks?|text|vars|cases|request|messages|scenario"
_CHECK_KEYS = (
    r"assert\w*|expect\w*|rubrics?|\w*criteria|checks|graders?|ground_truth|\w*should_?\w+|must_\w+|evals|__expected\w*"
)
_TRIGGER_LIST_KEYS = r"should_(?:not_)?trigger\w*"
_MARKDOWN_PROMPT_LABEL = re.compile(r"^[#*> -]*(?:user )?(?:prompt|query|input|request)s?\b[* ]*(?::|$)", re.I | re.M)
_MARKDOWN_CHECK_LABEL = re.compile(r"^[#*> -]*(?:expect|assert|rubric|(?:pass |success )?criteria)", re.I | re.M)
_DECLARED_SKILL = re.compile(r"""(?:^|["{])skill(?:_name)?"?: *["']?(?:[\w-]+:)?([\w.-]+)""", re.MULTILINE)
_GRADING_REFERENCE = re.compile(
    r"""^[ -]*(?:rubric|solution|dataset|instruction|\$import|tests): *["']?(?:file://)?([\w./-]*\w)(?:/\*\S*)?["']?\s*$""",
    re.MULTILINE,
)


def read_prefix(tree: Tree, path: str) -> str:
    """Return the text of the first MAX_SNIFFED_BYTES of `path`, or "" if it is unreadable."""
    try:
        content = tree.read_bytes(path)
    except UnreadableError:
        return ""
    # Without its NUL bytes, the keys of a UTF-16 file are recognized, and its reader can name the encoding.
    return content[:MAX_SNIFFED_BYTES].replace(b"\0", b"").decode("utf-8-sig", errors="replace")


def contains_cases(path: str, text: str, *, is_in_eval_directory: bool) -> bool:
    """Return whether `text`, the content of `path`, has both a key for a prompt and a key for an expectation."""
    if path.endswith(".md"):
        return bool(_MARKDOWN_PROMPT_LABEL.search(text) and _MARKDOWN_CHECK_LABEL.search(text))
    terminator = r"[\"']? ?[:=]"
    if path.endswith((".csv", ".tsv")):
        text = re.sub(r"(?<=\w) (?=\w)", "_", "\n".join(text.split("\n", 5)[:5]))
        terminator = r"[\"' ]*(?:[,;\t\r\n]|$)"
    prompt_keys = f"{_PROMPT_KEYS}|{_TRIGGER_LIST_KEYS}"
    if is_in_eval_directory:
        prompt_keys += f"|{_GENERIC_PROMPT_KEYS}"
    keys = set(re.findall(rf"(?<![\w$])[A-Za-z_]\w{{0,40}}+(?={terminator})", text))
    return all(any(re.fullmatch(names, key, re.IGNORECASE) for key in keys) for names in (prompt_keys, _CHECK_KEYS))


def find_declared_skill(text: str) -> str:
    match = _DECLARED_SKILL.search(text)
    return match[1] if match else ""


def list_grading_references(text: str) -> list[str]:
    """Return the relative paths at which the YAML `text` says that its cases, rubrics or solutions are."""
    return _GRADING_REFERENCE.findall(text)
