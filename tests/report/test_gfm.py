import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bot.report.gfm import escape_markdown, format_code_block, format_table_header, format_table_row
from bot.text.sanitization import sanitize_line
from tests.report.rendered_markdown import GITHUB_SYNTAX, RenderedMarkdown
from tests.report.sample_reports import HOSTILE_TEXT
from tests.support.text_strategies import DETERMINISTIC_SETTINGS, hostile_text


def strip_backticks(text):
    """Remove the backticks of `text` for comparison: rendering converts them to code spans."""
    return text.replace("`", "").strip()


@settings(DETERMINISTIC_SETTINGS, max_examples=600)
@given(hostile_text)
@example(HOSTILE_TEXT)
def test_escaped_text_renders_literally(text):
    for template, tags in (("{}", {"p"}), ("before\n{}", {"p"}), ("- {}", {"ul", "li"}), ("## {}", {"h2"})):
        page = RenderedMarkdown(template.format(escape_markdown(text)))
        assert set(page.tags) <= {"code", *tags}
        assert page.tags.count("li") <= 1
        assert strip_backticks(page.text.removeprefix("before" if "before" in template else "")) == strip_backticks(
            sanitize_line(text)
        )
        assert not GITHUB_SYNTAX.search(page.text_outside_code)


@settings(DETERMINISTIC_SETTINGS, max_examples=300)
@given(hostile_text)
@example("@a\\|b")
def test_escaped_text_cannot_close_its_table_cell(text):
    page = RenderedMarkdown(format_table_header("a", "b") + format_table_row(escape_markdown(text), "next"))
    assert [list(map(strip_backticks, row)) for row in page.rows] == [[strip_backticks(sanitize_line(text)), "next"]]


@settings(DETERMINISTIC_SETTINGS, max_examples=300)
@given(st.lists(hostile_text, max_size=4))
@example(["`" * 300, "outside?"])
def test_text_cannot_close_its_code_block(lines):
    page = RenderedMarkdown(f"{format_code_block(lines)}\n\nafter")
    assert page.tags == ["pre", "code", "p"]
    assert page.text_outside_code.strip() == "after"


@pytest.mark.parametrize(
    "text",
    [
        'Fails "shows the VAT line" in 8 of 8 replays (100%), and 0 of 8 without it.',
        "expense-report/lunch calls github.close_issue (write_irreversible): R&D, C# > 3.",
        "Raise `steps`, or run `referee draft`.",
        "Prüft die Größe, 日本語も。",
    ],
)
def test_ordinary_text_needs_no_escapes(text):
    assert escape_markdown(text) == text


def test_github_syntax_is_formatted_as_code():
    text = 'Tells @octocat about "#12" (https://example.com/a_b), for $5.'
    assert escape_markdown(text) == 'Tells `@octocat` about "`#12`" (`https://example.com/a_b`), for `$5`.'
