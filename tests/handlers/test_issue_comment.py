import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.storage.job_messages import Command, CommandName
from handlers.events.issue_comment import parse_commands

COMMENT_FRAGMENTS = st.sampled_from(
    ["/referee", " approve", " ", "\n", "\r\n", "\r", "```", "> ", "- ", "x", "\x00", "\u2028", "\t"]
)
COMMENTS = st.lists(COMMENT_FRAGMENTS, max_size=20).map("".join)
DETERMINISTIC_SETTINGS = settings(derandomize=True, deadline=None, max_examples=300)


@pytest.mark.parametrize(
    "comment",
    [
        "/referee approve a/b",
        "  /Referee  APPROVE\ta/b ",
        "Fine by me.\r\n/referee approve a/b\r\n",
        "> Is it right?\n\n/referee approve a/b",
        "```one line``` <!-- aside -->\n/referee approve a/b",
        "```\ncode\n```\n/referee approve a/b",
        "<code>one line</code>\n<pre>\ncode\n</PRE>\n/referee approve a/b",
        "/referee approve a/b\n-- \nSent by mail",
        "/referee\N{NO-BREAK SPACE}approve a/b",
    ],
)
def test_command_is_parsed_regardless_of_case_whitespace_and_surrounding_text(comment):
    assert list(parse_commands(comment)) == [Command(CommandName.APPROVE, "a/b")]


@pytest.mark.parametrize(
    "comment",
    [
        "> /referee approve",
        "> They said\n/referee approve",
        "```\n/referee approve\n```",
        "~~~~\n~~~\n/referee approve",
        "    /referee approve",
        "`/referee approve`",
        "<!--\n/referee approve\n-->",
        "<pre>\n/referee approve\n</pre>",
        "<BLOCKQUOTE cite='x'>They said\n\n/referee approve\n</blockquote>",
        "- /referee approve",
        "- ```\n  /referee approve\n  ```",
        "```\n    ```\n/referee approve\n```",
        "Do not /referee approve",
        "/refereeing is hard",
    ],
)
def test_quoted_or_embedded_command_is_ignored(comment):
    assert list(parse_commands(comment)) == []


def test_a_command_is_found_after_the_longest_comment_of_quoted_fences():
    assert list(parse_commands("> ```\nb\n" * 8000 + "\n/referee help")) == [Command(CommandName.HELP)]


@DETERMINISTIC_SETTINGS
@given(COMMENTS)
def test_quoted_or_fenced_comment_contains_no_commands(comment):
    lines = comment.replace("\r", "\n").split("\n")
    assert list(parse_commands("\n".join(f"> {line}" for line in lines))) == []
    assert list(parse_commands(f"~~~\n{comment}\n~~~")) == []


@DETERMINISTIC_SETTINGS
@given(COMMENTS)
def test_arguments_are_one_printable_line(comment):
    assert all(command.arguments.isprintable() for command in parse_commands(comment))
