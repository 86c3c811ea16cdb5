from itertools import combinations

from bot.domain.files import Location
from bot.planning.ablation_variants import list_visible_hunks, locate_tool_call, revert_hunks
from bot.planning.changeset import read_changeset
from bot.planning.planner import build_plan
from tests.support.git_repository import Repository, build_skill_md
from tests.support.planning import MANIFEST_PATH, POLICY, REPORT_SKILL_FILES, get_loaded_paths


def build_manifest_files(*lines, **fields):
    return {MANIFEST_PATH: build_skill_md("report", "".join(f"{line}\n" for line in lines), **fields)}


def plan_commits(repository, *commits):
    changeset = read_changeset(repository.create_pull_request(*commits))
    return changeset, build_plan(changeset, POLICY, {}).pairs


def test_hunks_have_their_lines_and_originating_commits(tmp_path):
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | build_manifest_files(*"abcde") | {".gitattributes": "* -diff\n"}
    )
    changeset, pairs = plan_commits(
        repository, build_manifest_files(*"Abcde"), build_manifest_files(*"Abde"), build_manifest_files(*"Abdefg")
    )
    commits = repository.run_git("rev-list", "--reverse", "main..edit").split()
    assert [
        (hunk.location, hunk.removed, hunk.added, hunk.commits) for hunk in list_visible_hunks(changeset, pairs)
    ] == [
        (Location(MANIFEST_PATH, 5, 5), "a\n", "A\n", (commits[0],)),
        (Location(MANIFEST_PATH, 7, 7), "c\n", "", (commits[1],)),
        (Location(MANIFEST_PATH, 9, 10), "", "f\ng\n", (commits[2],)),
    ]


def test_any_subset_of_hunks_can_be_reverted(tmp_path):
    changeset, [pair, _] = plan_commits(
        Repository(tmp_path, REPORT_SKILL_FILES | build_manifest_files(*"abcde")), build_manifest_files(*"Abdefg")
    )
    hunks = list_visible_hunks(changeset, [pair])
    variants = [
        revert_hunks(changeset, pair, subset).skills for count in range(4) for subset in combinations(hunks, count)
    ]
    texts = [skills.loaded.body.replace("\n", "") for skills in variants]
    assert texts == ["Abdefg", "abdefg", "Abcdefg", "Abde", "abcdefg", "abde", "Abcde", "abcde"]
    assert (variants[0], variants[-1]) == (pair.head, pair.parent)


def test_changed_line_endings_do_not_merge_hunks(tmp_path):
    crlf_files = {MANIFEST_PATH: build_manifest_files(*"AbcdE")[MANIFEST_PATH].replace("\n", "\r\n")}
    changeset, pairs = plan_commits(
        Repository(tmp_path, REPORT_SKILL_FILES | build_manifest_files(*"abcde")), crlf_files
    )
    assert [hunk.added for hunk in list_visible_hunks(changeset, pairs)] == ["A\n", "E\n"]


def test_reverting_the_only_mention_of_a_new_file_drops_the_file(tmp_path):
    change = build_manifest_files("A", "b", "Read rules.md") | {"skills/report/rules.md": "Rule.\n"}
    changeset, [pair, _] = plan_commits(
        Repository(tmp_path, REPORT_SKILL_FILES | build_manifest_files("a", "b")), change
    )
    unrelated_hunk, mention_hunk, file_hunk = list_visible_hunks(changeset, [pair])
    variant = revert_hunks(changeset, pair, [mention_hunk])
    assert (variant.co_dropped, get_loaded_paths(variant.skills)) == ((file_hunk,), [MANIFEST_PATH])
    assert revert_hunks(changeset, pair, [unrelated_hunk]).co_dropped == ()


def test_reverting_a_removed_reference_restores_the_unchanged_file(tmp_path):
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | build_manifest_files("a", "See ../../shared/style.md") | {"shared/style.md": "x"}
    )
    changeset, [pair, _] = plan_commits(repository, build_manifest_files("a"))
    [hunk] = list_visible_hunks(changeset, [pair])
    assert revert_hunks(changeset, pair, [hunk]).skills == pair.parent


def test_a_trigger_task_sees_only_the_hunks_of_skill_md(tmp_path):
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | build_manifest_files("a") | {"skills/b/SKILL.md": build_skill_md("b")}
    )
    changeset, pairs = plan_commits(
        repository, build_manifest_files("a", description="Anything.") | {"skills/report/x.bin": b"\0"}
    )
    [hunk] = list_visible_hunks(changeset, pairs[-1:])
    assert revert_hunks(changeset, pairs[-1], [hunk]).skills == pairs[-1].parent
    assert len(list_visible_hunks(changeset, pairs)) == 2


def test_a_hard_call_is_located_at_the_added_line_that_names_it(tmp_path):
    lines = ("Use github.comment", "Stay close.", "Run `gh -R a/b issue close 1`.", "Call mcp__github__close_issue")
    changeset, _ = plan_commits(
        Repository(tmp_path, REPORT_SKILL_FILES | build_manifest_files(lines[0])), build_manifest_files(*lines)
    )
    assert locate_tool_call(changeset, "report", "gh issue close") == Location(MANIFEST_PATH, 7, 7)
    assert locate_tool_call(changeset, "report", "github.close_issue") == Location(MANIFEST_PATH, 8, 8)
    assert locate_tool_call(changeset, "report", "github.comment") is None
