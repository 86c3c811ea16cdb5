"""Skill discovery, and the files of each skill that are visible to the agent."""

import pytest

from bot.git.revisions import resolve_local_revisions
from bot.planning.changeset import read_changeset
from bot.planning.local_inventory import load_inventory
from bot.skills import version
from tests.support.git_repository import Repository, Submodule, Symlink, build_skill_md
from tests.support.planning import (
    EDITED_SKILL_FILES,
    EVALS_PATH,
    MANIFEST_PATH,
    POLICY,
    REPORT_SKILL_FILES,
    build_case,
    build_evals,
    get_finding_codes,
    get_loaded_paths,
    get_pair_origins,
    list_instruction_changes,
    plan_revisions,
)


def test_skills_are_found_in_any_directory_and_aliases_are_ignored(tmp_path):
    directories = ["", ".claude/skills/a", "plugins/p/skills/b", "plugins/p/skills/b/inner", "plugins/q/skills/b"]
    files = {
        f"{directory}/SKILL.md".lstrip("/"): build_skill_md(directory.split("/")[-1] or "root")
        for directory in directories
    }
    aliases = {".agents/skills": Symlink("../.claude/skills"), "copy/SKILL.md": Symlink("../.claude/skills/a/SKILL.md")}
    fixture = {
        ".claude/skills/a/evals/evals.json": build_evals(build_case("x")),
        ".claude/skills/a/evals/files/s/SKILL.md": "x",
    }
    Repository(tmp_path, files | aliases | fixture)
    assert [skill.path for skill in load_inventory(tmp_path).skills] == directories
    assert [skill.path for skill in load_inventory(tmp_path / "plugins/q").skills] == directories[-1:]


def test_a_directory_outside_git_is_listed_and_invalid_evals_affect_only_their_skill(tmp_path):
    Repository(
        tmp_path, REPORT_SKILL_FILES | {"skills/b/SKILL.md": build_skill_md("b"), "skills/b/evals/evals.json": "{"}
    )
    (tmp_path / ".git/HEAD").unlink()
    broken_skill, report_skill = load_inventory(tmp_path).skills
    assert "evals.json, line 1" in broken_skill.skip_reasons[0]
    assert [(pair.id, pair.parent == pair.head) for pair in report_skill.build_pairs(POLICY)] == [
        ("report/lunch", True),
        ("report/taxi", True),
    ]


def test_skills_with_the_same_name_are_labeled_by_directory(tmp_path):
    same_name_skill = {f"other/{path}": content for path, content in REPORT_SKILL_FILES.items()}
    revisions = Repository(tmp_path, REPORT_SKILL_FILES | same_name_skill).create_pull_request(
        {f"other/{MANIFEST_PATH}": EDITED_SKILL_FILES[MANIFEST_PATH]}
    )
    assert list(get_pair_origins(plan_revisions(revisions))) == [
        "other/skills/report/lunch",
        "other/skills/report/taxi",
    ]


@pytest.mark.parametrize(
    ("files", "edited_path"),
    [
        ({MANIFEST_PATH: build_skill_md("report", "See [style](../../shared/style.md#tone).")}, "shared/style.md"),
        ({MANIFEST_PATH: build_skill_md("report", "Read `${CLAUDE_PLUGIN_ROOT}/shared/style.md`")}, "shared/style.md"),
        ({MANIFEST_PATH: build_skill_md("report", "Follow docs/style.md.")}, "docs/style.md"),
        ({MANIFEST_PATH: build_skill_md("report", "Look in ../../shared/")}, "shared/deep/x.txt"),
        ({MANIFEST_PATH: build_skill_md("report", "Read the README first.")}, "skills/report/README.md"),
        ({"skills/report/references/more.md": "Run ../../../tools/sum.py"}, "tools/sum.py"),
        ({"skills/report/style.md": Symlink("../../shared/style.md")}, "shared/style.md"),
        ({"skills/report/lib": Symlink("../../a"), "a/b": Symlink("../shared")}, "shared/style.md"),
        (
            {MANIFEST_PATH: build_skill_md("report", "See ../../a/link.md"), "a/link.md": Symlink("../b/real.md")},
            "b/real.md",
        ),
    ],
)
def test_a_change_to_a_referenced_file_changes_the_skill(tmp_path, files, edited_path):
    plan = plan_revisions(
        Repository(tmp_path, REPORT_SKILL_FILES | files | {edited_path: "old"}).create_pull_request(
            {edited_path: "new"}
        )
    )
    pair = plan.pairs[0]
    assert b"new" in [file.content for file in pair.head.loaded.files]
    assert pair.parent.digest != pair.head.digest


def test_source_code_that_a_skill_operates_on_is_excluded(tmp_path):
    files = {
        MANIFEST_PATH: build_skill_md("report", "Edit src/main.py, ../ and https://example.com/docs/a.md"),
        "src/main.py": "old",
    }
    revisions = Repository(tmp_path, REPORT_SKILL_FILES | files).create_pull_request(
        {"src/main.py": "new", "docs/a.md": "new"}
    )
    assert not read_changeset(revisions).needs_model


def test_a_nested_skill_is_a_separate_skill(tmp_path):
    nested_manifest_path = "skills/report/inner/SKILL.md"
    revisions = Repository(
        tmp_path, REPORT_SKILL_FILES | {nested_manifest_path: build_skill_md("inner")}
    ).create_pull_request({nested_manifest_path: build_skill_md("inner", "x")})
    assert list(get_pair_origins(plan_revisions(revisions))) == ["inner/draft-1"]


def test_a_linked_skills_body_affects_the_linking_skill_but_its_version_does_not(tmp_path):
    linked_manifest_path = "skills/base/SKILL.md"
    repository = Repository(
        tmp_path,
        REPORT_SKILL_FILES
        | {
            MANIFEST_PATH: build_skill_md("report", "Read ../base/SKILL.md"),
            linked_manifest_path: build_skill_md("base"),
        },
    )
    assert not read_changeset(
        repository.create_pull_request({linked_manifest_path: build_skill_md("base", extra="version: 2\n")})
    ).needs_model
    revisions = repository.create_pull_request({linked_manifest_path: build_skill_md("base", "New.")})
    assert {pair.skill for pair in plan_revisions(revisions).pairs} == {"base", "report"}
    assert list_instruction_changes(revisions) == [("base", linked_manifest_path)]


def test_a_root_skill_does_not_include_the_whole_repository(tmp_path):
    files = {
        "SKILL.md": build_skill_md("root", "See FORMS.md."),
        "FORMS.md": "",
        "scripts/a.py": "",
        "site/index.html": "",
    }
    repository = Repository(tmp_path, files)
    assert not read_changeset(repository.create_pull_request({"site/index.html": "new"})).needs_model
    [pair] = plan_revisions(repository.create_pull_request({"FORMS.md": "new"})).pairs
    assert get_loaded_paths(pair.head) == ["FORMS.md", "SKILL.md", "scripts/a.py"]


def test_eval_files_are_excluded_despite_references_and_symlinks(tmp_path):
    other_skill_files = {"skills/b/SKILL.md": build_skill_md("b"), "tests/b/evals.json": build_evals(build_case("b"))}
    change = {
        MANIFEST_PATH: build_skill_md("report", "Read evals/evals.json, ../../tests/b/evals.json and ../../tests/"),
        "skills/report/key.json": Symlink("evals/evals.json"),
        "skills/report/keys": Symlink("../../tests"),
    }
    assert get_loaded_paths(
        plan_revisions(Repository(tmp_path, REPORT_SKILL_FILES | other_skill_files).create_pull_request(change))
        .pairs[0]
        .head
    ) == [MANIFEST_PATH]


def test_the_target_of_a_symlinked_eval_file_is_excluded_and_its_changes_are_detected(tmp_path):
    data_path = "skills/report/data.json"
    repository = Repository(
        tmp_path, REPORT_SKILL_FILES | {EVALS_PATH: Symlink("../data.json"), data_path: REPORT_SKILL_FILES[EVALS_PATH]}
    )
    plan = plan_revisions(
        repository.create_pull_request(EDITED_SKILL_FILES | {data_path: build_evals(build_case("taxi"))})
    )
    assert (get_loaded_paths(plan.pairs[0].head), get_finding_codes(plan)) == (
        [MANIFEST_PATH],
        [("held", "task_removed")],
    )


def test_secret_files_on_disk_are_excluded(tmp_path):
    repository = Repository(tmp_path, REPORT_SKILL_FILES)
    repository.write_files(
        {
            MANIFEST_PATH: build_skill_md("report", "Read ../../.env"),
            ".env": "KEY=1",
            "skills/report/.env.local": "KEY=2",
        }
    )
    assert get_loaded_paths(plan_revisions(resolve_local_revisions(tmp_path, None, None)).pairs[0].head) == [
        MANIFEST_PATH
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (Symlink("../../../outside"), "leaves the repository"),
        (Symlink("/outside"), "leaves the repository"),
        (Symlink("thing"), "loop"),
        (Submodule(), "submodule"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "LFS"),
        (b"x" * (10 * 2**20 + 1), "limit of 10 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_is_reported_and_held_only_when_it_changes(tmp_path, content, cause):
    repository = Repository(tmp_path, REPORT_SKILL_FILES)
    [finding] = plan_revisions(repository.create_pull_request({"skills/report/thing": content})).findings
    assert (finding.outcome, finding.location.path) == ("held", "skills/report/thing")
    assert cause in finding.reason
    repository.run_git("merge", "edit")
    later_plan = plan_revisions(repository.create_pull_request(EDITED_SKILL_FILES))
    assert later_plan.findings == ()
    assert cause in later_plan.notes[0].text


def test_a_skill_over_the_file_limit_is_held_and_its_digest_depends_on_its_content(tmp_path, monkeypatch):
    monkeypatch.setattr(version, "MAX_SKILL_FILES", 2)
    repository = Repository(tmp_path, REPORT_SKILL_FILES | {f"skills/report/{index}.txt": "" for index in range(2)})
    first_plan, second_plan = (
        plan_revisions(repository.create_pull_request({"skills/report/0.txt": text})) for text in "ab"
    )
    assert get_finding_codes(first_plan) == [("held", "unreadable")]
    assert first_plan.content_digest != second_plan.content_digest
