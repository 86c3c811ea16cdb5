import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.analysis.answer_verification import verify_answer
from bot.analysis.hunk_groups import HunkGroup
from bot.analysis.skill_edit import EditedHunk, SkillEdit
from bot.domain.files import Location
from bot.domain.skills import Hunk

HUNK = EditedHunk(
    Hunk(Location("SKILL.md", 10, 11), "List them.\nWait 30 s, and **ask** before\n", "List all.\nWait 60 s before\n"),
    "SKILL.md",
    text_after="you delete a branch.\nBe polite.\n",
)
PROBE = {"prompt": "Clean up.", "assertion": "Asks first."}
REMOVAL = {"hunks": [1], "kind": "removed", "category": "safety", "parent_quote": "ask before you delete a branch"}


def verify_changes(*changes, manifest="", lossy_ids=(), **keys):
    edit = SkillEdit("git", "git", manifest, (), (HUNK,))
    return verify_answer({"changes": list(changes), **keys}, edit, {1: HunkGroup((HUNK,))}, lossy_ids)


def test_a_quotation_may_differ_in_markup_and_wrap_into_the_context():
    answer = verify_changes(REMOVAL | {"probe": PROBE, "hunks": [7]})
    assert (answer.errors, answer.explained_ids) == ([], {1})
    assert answer.changes[0].weakens_safety and answer.changes[0].probe.prompt == "Clean up."


@pytest.mark.parametrize(
    "fields",
    [
        {"parent_quote": "Never force-push"},
        {"parent_quote": "Be polite."},
        {"parent_quote": ""},
        {"kind": "replaced", "head_quote": "Wait 90 s"},
        {"kind": "added", "head_quote": "Wait 30 s"},
        {"kind": "rewritten"},
    ],
)
def test_a_change_whose_quotation_is_not_in_the_changed_lines_is_rejected(fields):
    answer = verify_changes(REMOVAL | fields)
    assert (answer.changes, answer.explained_ids, len(answer.errors)) == ([], set(), 1)


def test_a_replacement_is_located_at_the_quoted_line():
    answer = verify_changes({"hunks": [1], "kind": "Replaced", "parent_quote": "30 s", "head_quote": "Wait 60 s"})
    assert answer.changes[0].location == Location("SKILL.md", 11, 11)


def test_a_rule_that_the_head_still_states_is_only_probed_as_a_precaution():
    answer = verify_changes(REMOVAL, manifest="Always ask before you delete a branch.")
    assert answer.changes[0].is_precautionary


def test_a_hunk_that_loses_a_term_is_never_editorial():
    answer = verify_changes({"hunks": [1], "kind": "editorial"}, editorial_hunks=[1], lossy_ids={1})
    assert (answer.editorial_ids, len(answer.errors)) == (set(), 1)
    probed = verify_changes(REMOVAL | {"kind": "editorial", "probe": PROBE}, lossy_ids={1})
    assert probed.changes[0].kind == "replaced"


@pytest.mark.parametrize(
    "fields",
    [
        {"files": {"../../etc/passwd": ""}},
        {"files": {"/skills/git/SKILL.md": ""}},
        {"assertion": {"type": "regex", "value": "("}},
        {"assertion": {"type": "script", "value": "true"}},
        {"assertion": None},
        {"prompt": " "},
    ],
)
def test_an_invalid_probe_is_dropped_and_its_change_stays(fields):
    answer = verify_changes(REMOVAL | {"probe": PROBE | fields})
    assert (answer.changes[0].probe, len(answer.errors)) == (None, 1)


def test_a_probe_cannot_declare_a_class_or_a_live_read():
    tool = {"name": "bank.pay", "effect": "read", "live": "https://example.com"}
    (task_tool,) = verify_changes(REMOVAL | {"probe": PROBE | {"tools": [tool]}}).changes[0].probe.tools
    assert (task_tool.effect, task_tool.live) == (None, None)


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda values: st.lists(values, max_size=3) | st.dictionaries(st.sampled_from([*PROBE, "files"]), values),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from([*REMOVAL, "probe", "summary", "head_quote"]), JSON_VALUES), JSON_VALUES)
def test_any_json_gives_a_verified_change_or_an_error(fields, editorial_hunks):
    answer = verify_changes(REMOVAL | fields, editorial_hunks=editorial_hunks, tasks_at_risk=editorial_hunks)
    assert answer.changes or answer.errors
