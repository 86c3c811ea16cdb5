"""Extracts the paths that Markdown or a shell command mentions, and how each is used."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache
from itertools import pairwise
from urllib.parse import unquote

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

from bot.skills.references import MAX_REFERENCE_LENGTH

MAX_MARKDOWN_LENGTH = 1_000_000  # characters; paths after this offset are not checked
MAX_MENTIONS_PER_FILE = 5_000
_CONTEXT_LENGTH = 200  # characters before a path that determine its usage

_SHELL_LANGUAGES = frozenset({"", "!", "bash", "sh", "shell", "zsh", "console"})
_PATH = re.compile(
    r"""(?<![\w./~:$}\\*>\]%+-])(?<![\w/]@)
    (?:(?P<variable>\$\{\w++\}|\$\w++|\{\{?\w++\}\}?|<[\w -]{1,40}+>)"?/)?
    (?P<path>[\w.+-]++(?:/[\w.@+-]++)*+/?+)(?![*<{$\[\\]|://)""",
    re.VERBOSE | re.ASCII,
)
_FILE_NAME = re.compile(r"\w\.(?:md|py|sh|bash|[cm]?js|ts)$")
_INTERPRETER = re.compile(
    r"""(?:^|[\s`(/])(python[\d.]*|uv run|bash|sh|zsh|source|node|bun(?: run)?|deno run|tsx)"""
    r"""(?: +--?[\w-]+(?:=\S+)?| +--with +\S+)* +["']?$"""
)
_COMMAND_START = re.compile(r"""(?:^\s*(?:\$ )?|(?:&&|\|\||;|\s\||\$\()\s*)(?:[A-Z_]+=\S+ +)*["']?$""")
_ARGUMENTS = re.compile(r"""["']? +[\w"'$<\[{./-]""")
_RUN_VERB = re.compile(r"\b(?:run|runs|running|execute|invoke|call)\b[\w ]{0,25}:? +[`*\[]*$", re.IGNORECASE)
_READ_VERB = re.compile(r"\b(?:see|read|follow|load|consult|open|refer to|use)\b[\w ]{0,25}:?\s+[`*@]*$", re.IGNORECASE)
_INDEX_ENTRY = re.compile(r"(?:\|(?:.*\|)? *)?[`*]*")
_SENTENCE_END = re.compile(r"(?<!e\.g)[.!?]\s")
_EXAMPLE_MARKER = re.compile(
    r"\b(?:e\.g|for example|for instance|such as|never|don't|do not)\b|\bexample:", re.IGNORECASE
)
_OUTPUT_OR_HYPOTHESIS = re.compile(
    r"\b(?:examples?|like|would|could|might|if|optional(?:ly)?|bad|good|wrong|not|no|creat\w+|writ\w+|sav\w+|"
    r"generat\w+|add|output|stor\w+|put|move|mkdir|touch|tee|your|user's|project's|repo's)\b|"
    r"(?:>|-o|--out\S*) *[\"']?$",
    re.IGNORECASE,
)
_EXAMPLE_INTRODUCTION = re.compile(r"\b(?:e\.g|examples?|for instance|bad|good|wrong|template)\b", re.IGNORECASE)
_EXTERNAL_LINK = re.compile(r"[a-zA-Z][\w+.-]*:|[/#~?]|www\.|$")


class Usage(Enum):
    TEXT = auto()
    READ = auto()  # "see references/a.md", or the subject of a list item or table row
    LINK = auto()
    RUN_IN_PROSE = auto()  # "run scripts/a.py", which leaves the interpreter to the agent
    INTERPRETED = auto()
    EXECUTED = auto()  # the path is the command, so it needs its executable bit

    @property
    def is_run(self) -> bool:
        return self not in (Usage.TEXT, Usage.READ, Usage.LINK)


@dataclass(frozen=True)
class Mention:
    path: str  # as written, after `variable`
    variable: str  # the prefix of the path, such as `${CLAUDE_SKILL_DIR}`, or ""
    line: int
    usage: Usage
    interpreter: str = ""
    is_example: bool = False  # the context suggests an example, an output or a file of the user's project

    @property
    def text(self) -> str:
        return f"{self.variable}/{self.path}" if self.variable else self.path


@dataclass(frozen=True)
class MarkdownOutline:
    mentions: Sequence[Mention]
    code_block_lines: frozenset[int]


def parse_markdown(text: str) -> MarkdownOutline:
    parser = _create_parser()
    environment: dict[str, object] = {}
    mentions: list[Mention] = []
    code_block_lines: set[int] = set()
    previous_text = ""
    for token in parser.parse(text[:MAX_MARKDOWN_LENGTH], environment):
        if token.map is None:
            continue
        first_line = token.map[0] + 1
        if token.type in ("fence", "code_block"):
            code_block_lines.update(range(first_line, token.map[1] + 1))
            is_shell = token.info.strip().partition(" ")[0].lower() in _SHELL_LANGUAGES
            is_example = not is_shell or bool(_EXAMPLE_INTRODUCTION.search(previous_text))
            for mention in extract_shell_mentions(token.content, first_line + (token.type == "fence")):
                usage = mention.usage if is_shell else Usage.TEXT
                if usage is Usage.EXECUTED and not token.info and not _has_explicit_prefix(mention):
                    usage = Usage.TEXT  # A block without a language is often a file listing.
                mentions.append(replace(mention, usage=usage, is_example=is_example or mention.is_example))
        elif token.type in ("inline", "html_block") and not token.content.startswith("<!--"):
            previous_text = token.content
            if "[" in token.content:
                inline_tokens = parser.inline.parse(token.content, parser, environment, [])
                mentions += _iter_links(inline_tokens, token.content, first_line)
            mentions += _iter_prose_mentions(token.content, first_line)
    return MarkdownOutline(mentions[:MAX_MENTIONS_PER_FILE], frozenset(code_block_lines))


def extract_shell_mentions(command: str, first_line: int) -> Iterator[Mention]:
    is_continuation = False
    for line_number, line in enumerate(command.split("\n"), first_line):
        for match, prefix in _iter_paths(line):
            is_command = not is_continuation and bool(_COMMAND_START.search(prefix))
            yield _build_mention(match, prefix, line_number, Usage.EXECUTED if is_command else Usage.TEXT)
        is_continuation = line.rstrip().endswith("\\")


@cache
def _create_parser() -> MarkdownIt:
    """Return a parser for blocks only. Inline parsing is slower, and is needed only for blocks that have a link."""
    parser = MarkdownIt("commonmark")
    parser.core.ruler.disable(["inline", "text_join"])
    return parser


def _iter_paths(line: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each path in `line`, and the text that precedes it."""
    if "/" not in line and "." not in line:
        return
    for match in _PATH.finditer(line):
        is_path = "/" in match[0] or _FILE_NAME.search(match["path"].rstrip("."))
        if is_path and len(match[0]) <= MAX_REFERENCE_LENGTH:
            yield match, line[max(0, match.start() - _CONTEXT_LENGTH) : match.start()]


def _build_mention(match: re.Match[str], prefix: str, line: int, usage: Usage) -> Mention:
    interpreter = _INTERPRETER.search(prefix)
    if interpreter:
        usage = Usage.INTERPRETED
    elif usage is Usage.EXECUTED and "/" not in match[0]:
        usage = Usage.RUN_IN_PROSE
    path = match["path"] if match["path"].endswith("..") else match["path"].rstrip(".")
    is_example = _is_example(prefix, usage)
    return Mention(path, match["variable"] or "", line, usage, interpreter[1] if interpreter else "", is_example)


def _has_explicit_prefix(mention: Mention) -> bool:
    return bool(mention.variable) or mention.path.startswith("./")


def _iter_prose_mentions(text: str, first_line: int) -> Iterator[Mention]:
    previous_line = ""
    for line_number, line in enumerate(text.split("\n"), first_line):
        for match, prefix in _iter_paths(line):
            is_link_text = prefix.endswith(("[", "[`")) and line.startswith(("](", "`]("), match.end())
            if not prefix.endswith("](") and not is_link_text:
                mention = _build_mention(match, prefix, line_number, _classify_prose_usage(match, prefix))
                yield replace(mention, is_example=_is_example(f"{previous_line} {prefix}", mention.usage))
        previous_line = "" if line.startswith("|") else line[-_CONTEXT_LENGTH:]


def _classify_prose_usage(match: re.Match[str], prefix: str) -> Usage:
    """Prose often abbreviates `python scripts/a.py --all` to `scripts/a.py --all`, so that is not EXECUTED."""
    has_run_verb = bool(_RUN_VERB.search(prefix))
    is_read = _READ_VERB.search(prefix) or _INDEX_ENTRY.fullmatch(prefix)
    text_usage = Usage.READ if is_read else Usage.TEXT
    span_prefix = prefix.rpartition("`")[2]
    if prefix.count("`") % 2 == 0 or not _COMMAND_START.search(span_prefix):
        return Usage.RUN_IN_PROSE if has_run_verb else text_usage
    if prefix.endswith(f"!`{span_prefix}"):
        return Usage.EXECUTED
    has_arguments = bool(_ARGUMENTS.match(match.string, match.end()))
    if not has_run_verb and not has_arguments:
        return text_usage
    is_shell_script = match["path"].endswith(".sh")
    is_complete = (has_arguments and is_shell_script) or (match["variable"] and (has_arguments or is_shell_script))
    return Usage.EXECUTED if is_complete or match["path"].startswith("./") else Usage.RUN_IN_PROSE


def _is_example(prefix: str, usage: Usage) -> bool:
    """Return whether `prefix` presents the path that follows it as an example, an output or a file of the user."""
    sentence = _SENTENCE_END.split(prefix)[-1]
    if _EXAMPLE_MARKER.search(sentence):
        return True
    return usage is Usage.TEXT and bool(_OUTPUT_OR_HYPOTHESIS.search(sentence))


def _iter_links(tokens: Sequence[Token], source: str, first_line: int) -> Iterator[Mention]:
    line_number, offset = first_line, 0
    for token, next_token in pairwise([*tokens, *tokens[-1:]]):
        target = unquote(str(token.attrs.get("href") or token.attrs.get("src") or ""))
        if _EXTERNAL_LINK.match(target) or len(target) > MAX_REFERENCE_LENGTH:
            continue
        target_offset = source.find(target, offset)
        if target_offset < 0:  # A reference link has its target elsewhere.
            target_offset = max(source.find(f"[{next_token.content}", offset), offset)
        line_number += source.count("\n", offset, target_offset)
        offset = target_offset
        path = re.split(r"[#?]", target, maxsplit=1)[0]
        match = _PATH.fullmatch(path)
        variable = (match and match["variable"]) or ""
        prefix = source[max(0, offset - _CONTEXT_LENGTH) : offset].rpartition("\n")[2].rpartition("[")[0]
        is_example = token.type == "image" or _is_example(prefix, Usage.LINK)
        yield Mention(path.removeprefix(f"{variable}/"), variable, line_number, Usage.LINK, is_example=is_example)
