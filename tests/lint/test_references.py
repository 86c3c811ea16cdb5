import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.lint.mentions import parse_markdown
from tests.support.git_repository import Symlink, build_skill_md
from tests.support.static_checks import SKILL_PATH, build_skill, lint_change, summarize_findings

BUNDLED_FILES = {"skills/report/references/rules.md": "Rules.\n", "skills/report/scripts/total.py": "print(1)\n"}


@pytest.mark.parametrize(
    ("body", "reason_code"),
    [
        ("Follow [the rules](references/rule.md#refunds).", "lint_missing_path"),
        ("Follow [the rules][1].\n\n[1]: references/rule.md", "lint_missing_path"),
        ("Follow [the rules](references/Rules.md).", "lint_missing_path"),
        ("Use [audit](../audit/SKILL.md).", "lint_missing_path"),
        ("If there is a refund, read `references/refunds.md`.", "lint_missing_path"),
        ("To create the report, run `python scripts/sum.py`.", "lint_missing_path"),
        ("- `references/refunds.md`: how to refund", "lint_missing_path"),
        ("Run `python ${CLAUDE_SKILL_DIR}/total.py`.", "lint_missing_path"),
        ("Run `python ${CLAUDE_SKILL_ROOT}/scripts/total.py`.", "lint_undefined_variable"),
    ],
)
def test_reference_to_nothing_is_held(tmp_path, body, reason_code):
    result = lint_change(tmp_path, build_skill() | BUNDLED_FILES, build_skill(f"Be brief.\n{body}\n"))
    assert summarize_findings(result) == [f"held {reason_code} {SKILL_PATH}:6"]


@pytest.mark.parametrize(
    "body",
    [
        "Follow [the rules](./references/rules.md) and [shared](shared/my%20notes.md).",
        "Write the result to `references/result.md` or `docs/report.md`.",
        "Name the files by topic, such as\n`references/billing.md`.",
        "Read `references/<topic>.md`, `references/*.md` or [a page](URL).",
        "Rotating a page needs the same code each time → `scripts/rotate.py`",
        "Write `[title](references/absent.md)`.",
        "```markdown\nSee [rules](references/absent.md).\n```",
        "See https://example.com/scripts/absent.py and [docs](https://example.com/a.md).",
        "Run `python $PROJECT/scripts/absent.py`.",
        "Run `node ${CLAUDE_SKILL_DIR}/dist/main.js`.",
    ],
)
def test_output_placeholder_or_example_is_not_a_reference(tmp_path, body):
    shared = {"shared/my notes.md": "Notes.\n", "skills/report/shared": Symlink("../../shared")}
    assert lint_change(tmp_path, build_skill() | BUNDLED_FILES | shared, build_skill(body)).findings == ()


def test_deleted_file_is_reported_in_the_unchanged_skill_that_links_it(tmp_path):
    parent = build_skill("See [terms](../audit/terms.md).\n")
    parent |= {"skills/audit/SKILL.md": build_skill_md("audit"), "skills/audit/terms.md": "Terms.\n"}
    result = lint_change(tmp_path, parent, {"skills/audit/terms.md": None})
    assert summarize_findings(result) == [f"held lint_missing_path {SKILL_PATH}:5"]


def test_rewording_around_an_inherited_missing_path_is_not_held(tmp_path):
    parent = build_skill("Some rules, such as `references/absent.md`, apply.\n")
    assert lint_change(tmp_path, parent, build_skill("Read `references/absent.md`.\n")).findings == ()


def test_deleted_file_is_reported_in_a_reference_file(tmp_path):
    parent = build_skill("See references/rules.md.\n") | BUNDLED_FILES
    parent["skills/report/references/rules.md"] = "Totals come from `scripts/total.py`.\n"
    result = lint_change(tmp_path, parent, {"skills/report/scripts/total.py": None})
    assert summarize_findings(result) == ["held lint_missing_path skills/report/references/rules.md:1"]


FRAGMENTS = ["[a](", ")", "`", "```", "\n", "\r", "> ", "    ", "./a/b.sh", "${X}/", "run ", "!", "%00", "<a>", "[a]: "]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_every_mention_is_on_a_line_of_the_text(text):
    for mention in parse_markdown(text).mentions:
        assert 1 <= mention.line <= len(text.splitlines())
