import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.analysis.analyzer_prompt import MAX_DIFF_LENGTH
from bot.analysis.change_analysis import ChangeAnalyzer
from bot.analysis.hunk_groups import group_hunks, is_trivial_hunk
from bot.analysis.lost_terms import NEGATION, find_lost_terms
from bot.analysis.skill_edit import EditedHunk, SkillEdit
from bot.domain.files import Location
from bot.domain.skills import Hunk


def build_hunk(removed, added, path="SKILL.md", line=1, **fields):
    return EditedHunk(Hunk(Location(path, line, line), removed, added), path, **fields)


@pytest.mark.parametrize(
    ("hunk", "is_trivial"),
    [
        (build_hunk("**Version:** 1.2.0\n", "**Version:** 1.3.0\n"), True),
        (build_hunk("Last updated: 2026-01-02\n", "Last updated: 2026-03-04\n"), True),
        (build_hunk("* Ask first,\n  then act.\n", "- Ask **first**, then act.\n"), True),
        (build_hunk("|a|b|\n|-|-|\n", "| a | b |\n|---|---|\n"), True),
        (build_hunk("", "\n"), True),
        (build_hunk("Use Node 18.1.\n", "Use Node 20.1.\n"), False),
        (build_hunk("run()\n", "    run()\n", "scripts/go.py"), False),
        (build_hunk("a | b\n", "a b\n", is_in_fence=True), False),
        (build_hunk("version: 1\n", "version: 2\n", is_in_fence=True), False),
        (build_hunk("", "", "logo.png"), False),
    ],
)
def test_only_formatting_and_the_files_own_version_are_trivial(hunk, is_trivial):
    assert is_trivial_hunk(hunk) is is_trivial


def test_duplicates_and_a_repeated_substitution_each_become_one_group():
    copies = [build_hunk("Ask first.\n", "", path) for path in ("en/a.md", "de/a.md")]
    renames = [build_hunk(f"Step {word}: run foo\n", f"Step {word}: run bar\n") for word in "abcde"]
    few = [build_hunk(f"You must {verb}\n", f"You may {verb}\n") for verb in ("ask", "log")]
    assert [len(group.members) for group in group_hunks([*copies, *renames, *few])] == [2, 5, 1, 1]


@pytest.mark.parametrize(
    ("removed", "added", "expected_terms"),
    [
        ("Wait 30 s.", "Wait 60 s.", ["30"]),
        ("Run tool add --global.", "Run tool add.", ["--global"]),
        ("Read docs/setup.md first.", "Read the setup first.", ["docs/setup.md"]),
        ("Use `ask`.", "Use the tool.", ["`ask`"]),
        ("Don't guess.", "Guess.", [NEGATION]),
        ("1. Never guess `x`.", "2. Do not guess x.", None),
    ],
)
def test_lost_terms(removed, added, expected_terms):
    hunk = build_hunk(removed, added)
    assert find_lost_terms([hunk]).get(hunk) == expected_terms


@pytest.mark.parametrize("is_reachable", [True, False])
def test_a_moved_rule_is_lost_only_where_the_agent_cannot_reach_it(is_reachable):
    source = build_hunk("Never wait over 30 s.\n", "")
    target = build_hunk("", "Never wait over 30 s.\n", "notes.md", is_reachable=is_reachable)
    assert find_lost_terms([source, target]).get(source) == (None if is_reachable else ["30", NEGATION])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.text(max_size=30), st.text(max_size=30), st.sampled_from([1, 2000])), max_size=8))
def test_every_hunk_is_accounted_for_and_the_prompt_is_bounded(texts):
    hunks = tuple(build_hunk(old * count, new, line=line) for line, (old, new, count) in enumerate(texts, 1))
    analyzer = ChangeAnalyzer(SkillEdit("skill", "skill", "", (), hunks), probe_count=6)
    assert [change.edited_hunk for change in analyzer.skip_analysis("No budget.").changes] == list(hunks)
    assert len(analyzer.request.prompt) < MAX_DIFF_LENGTH + 1000
