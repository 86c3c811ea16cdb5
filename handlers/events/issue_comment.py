"""A new comment, which may contain `/referee` commands. Edits are ignored, because other users can edit a comment."""

import re
from collections.abc import Iterator
from itertools import islice

from pydantic import AwareDatetime, BaseModel

from bot.github.repository import User
from bot.storage.job_messages import Command, CommandName, Job, RunCommandJob
from bot.text.sanitization import escape_control_characters
from handlers.events.payload import GitHubObject, PullRequestNumber, RepositoryPayload

ACTIONS = ("created",)
MAX_COMMANDS_PER_COMMENT = 10

_CODE_FENCE_PATTERN = re.compile(r" {0,8}(?:(?:[-+*]|\d{1,9}[.)]) {1,4})?(?P<marker>`{3,}+(?!.*`)|~{3,})")
_HTML_BLOCK_PATTERN = re.compile(r"<(?P<tag>pre|code|blockquote)[\s>]", re.IGNORECASE)
_COMMAND_PATTERN = re.compile(r" {0,3}/referee(?:\s+(?P<name>\S+)(?P<arguments>.*))?\s*", re.IGNORECASE)


class _Comment(GitHubObject):
    body: str
    user: User
    created_at: AwareDatetime | None = None


class _Issue(BaseModel):
    number: PullRequestNumber
    pull_request: object = None


class _Payload(RepositoryPayload):
    issue: _Issue
    comment: _Comment


def parse_jobs(body: bytes) -> Iterator[Job]:
    payload = _Payload.model_validate_json(body)
    comment = payload.comment
    if payload.issue.pull_request is None or payload.is_from_bot or comment.user.type == "Bot":
        return
    for command in islice(parse_commands(comment.body), MAX_COMMANDS_PER_COMMENT):
        yield RunCommandJob(
            payload.installed_repository,
            payload.issue.number,
            comment.user.login,
            command,
            comment=comment.id,
            commented_at=comment.created_at,
        )


def parse_commands(markdown: str) -> Iterator[Command]:
    """Yield a command for each line of `markdown` that starts with `/referee`. An unknown name yields `help`."""
    for line in _iterate_unquoted_lines(markdown):
        match = _COMMAND_PATTERN.fullmatch(line)
        if not match:
            continue
        name = (match["name"] or "").lower()
        if name in CommandName:
            arguments = " ".join(match["arguments"].split())
            yield Command(CommandName(name), escape_control_characters(arguments))
        else:
            yield Command(CommandName.HELP)


def _iterate_unquoted_lines(markdown: str) -> Iterator[str]:
    """Yield the lines of `markdown` that CommonMark puts outside block quotes, code blocks and HTML comments.

    `markdown` is untrusted and markdown-it takes minutes on some inputs, so this is a single-pass parser.
    """
    block_end_pattern = ""  # Set inside a code block, an HTML block or an HTML comment.
    is_in_quote = False
    for line in re.split(r"\r\n?|\n", markdown):
        if block_end_pattern:
            if re.search(block_end_pattern, line):
                block_end_pattern = ""
        elif fence := _CODE_FENCE_PATTERN.match(line):
            block_end_pattern = _build_closing_fence_pattern(fence)
            is_in_quote = False
        elif line.rfind("<!--") > line.rfind("-->"):
            block_end_pattern = "-->"
        elif tag := _find_unclosed_html_tag(line):
            block_end_pattern = f"(?i)</{tag}>"
        elif line.lstrip().startswith(">") or not line.strip():
            is_in_quote = bool(line.strip(" \t>"))  # A quoted paragraph continues until a blank line.
        elif not is_in_quote:
            yield line


def _build_closing_fence_pattern(opening_fence: re.Match[str]) -> str:
    marker = opening_fence["marker"]
    max_indent = opening_fence.start("marker") + 3
    return rf"^ {{0,{max_indent}}}{marker[0]}{{{len(marker)},}}\s*$"


def _find_unclosed_html_tag(line: str) -> str | None:
    """Return the name of the code or quote tag that starts `line`, unless `line` also closes it."""
    match = _HTML_BLOCK_PATTERN.match(line.lstrip())
    if match and f"</{match['tag'].lower()}>" not in line.lower():
        return match["tag"]
    return None
