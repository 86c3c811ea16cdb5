import pytest

from tests.support.git_repository import build_skill_md
from tests.support.static_checks import SKILL_PATH, build_skill, lint_change, summarize_findings

VALID = build_skill_md("report")
CONFLICT = "<<<<<<< HEAD\nmodel: a\n=======\nmodel: b\n>>>>>>> edit\n"


@pytest.mark.parametrize(
    ("text", "expected", "line"),
    [
        ("Answer briefly.\n", "regression unloadable", 1),
        (f"<!-- Attribution -->\n{VALID}", "regression unloadable", 1),
        (f"\n{VALID}", "regression unloadable", 1),
        (build_skill_md("report", extra=CONFLICT), "regression unloadable", 4),
        (VALID.encode("utf-16"), "regression unloadable", 1),
        (build_skill_md("report", CONFLICT), "held lint_conflict_markers", 5),
        (build_skill_md("report", description="Reports. Triggers: totals"), "held lint_invalid_yaml", 3),
        (build_skill_md("report", description="x" * 1025), "held lint_description_too_long", 3),
        (build_skill_md("report", description="Closes issue #12 and more"), "held lint_description_truncated", 3),
        (
            build_skill_md("report", extra="disable-model-invocation: true\nuser-invocable: false\n"),
            "held lint_not_invocable",
            5,
        ),
    ],
)
def test_introduced_defect_is_reported_at_its_line(tmp_path, text, expected, line):
    result = lint_change(tmp_path, build_skill(), {SKILL_PATH: text})
    assert summarize_findings(result) == [f"{expected} {SKILL_PATH}:{line}"]
    assert result.findings[0].remedy and result.findings[0].clients
    assert result.blocked_directories == ({"skills/report"} if expected.startswith("regression") else set())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + VALID.replace("\n", "\r\n"),
        build_skill_md("report", description='"Closes issue #12"'),
        build_skill_md("report", description="Reports in C#.  # Shown in the catalog"),
        build_skill_md("report", description=">\n  Closes issue #12"),
        build_skill_md("report", description="x" * 1024),
        build_skill_md("report", f"Resolve this:\n\n```\n{CONFLICT}```\n"),
    ],
)
def test_valid_skill_has_no_finding(tmp_path, text):
    assert lint_change(tmp_path, build_skill(), {SKILL_PATH: text}).findings == ()


def test_inherited_defects_survive_a_move_without_a_finding(tmp_path):
    text = build_skill_md("report", "See [rules](references/absent.md).\n", "Triggers: totals")
    result = lint_change(tmp_path, {SKILL_PATH: text}, {SKILL_PATH: None, "skills/finance/report/SKILL.md": text})
    assert result.findings == ()


def test_inherited_unloadable_skill_is_a_note(tmp_path):
    result = lint_change(tmp_path, {SKILL_PATH: "One.\n"}, {SKILL_PATH: "Two.\n"})
    assert result.findings == ()
    assert "With or without this edit" in result.notes[0].text


@pytest.mark.parametrize(("directory", "expected_count"), [("skills/audit", 1), ("plugins/other/skills/audit", 0)])
def test_duplicate_name_is_held_only_within_one_scope(tmp_path, directory, expected_count):
    result = lint_change(tmp_path, build_skill(), {f"{directory}/SKILL.md": build_skill_md("report", "Audit.\n")})
    assert [finding.reason_code for finding in result.findings] == ["lint_duplicate_name"] * expected_count


def test_finding_key_survives_an_unrelated_edit(tmp_path):
    link = "See [rules](references/absent.md).\n"
    first = lint_change(tmp_path / "first", build_skill(), build_skill(link))
    second = lint_change(tmp_path / "second", build_skill(), build_skill(f"Be brief.\n\n{link}"))
    assert first.findings[0].key == second.findings[0].key


def test_excluded_path_is_not_checked(tmp_path):
    parent = {**build_skill(), ".github/referee.yml": "exclude: [skills/report]\n"}
    assert lint_change(tmp_path, parent, {SKILL_PATH: "No front matter.\n"}).findings == ()


def test_introduced_byte_order_mark_is_a_note_that_names_codex(tmp_path):
    result = lint_change(tmp_path, build_skill(), {SKILL_PATH: "\ufeff" + VALID})
    assert not result.findings
    assert ["Codex skips" in note.text for note in result.notes] == [True]
