from pathlib import Path

import pytest

from tests.evals.sample_repositories import (
    EVALS_PATH,
    SKILL_DIRECTORY,
    create_catalog,
)

CASES = [{"id": "one", "prompt": "Do it.", "assertions": ["Does it"]}]


def load_task_ids(catalog, skill_directory):
    return [task.id for task in catalog.load_suite(skill_directory, skill_directory.rpartition("/")[2]).tasks]


@pytest.mark.parametrize(
    "path",
    [
        EVALS_PATH,
        f"{SKILL_DIRECTORY}/evals.json",
        f"{SKILL_DIRECTORY}/tests/evals.json",
        f"{SKILL_DIRECTORY}/evals/cases.json",
        "evals/triage/evals.json",
        "evals/triage.json",
        "tests/plugin/triage/evals.json",
        "testing/triage/evals/evals.json",
    ],
)
def test_evals_are_found_inside_and_outside_their_skill(tmp_path, path):
    catalog = create_catalog(tmp_path, {path: CASES}, skill_directories=(SKILL_DIRECTORY, "skills/other"))
    assert (
        load_task_ids(catalog, SKILL_DIRECTORY),
        catalog.list_eval_paths(SKILL_DIRECTORY),
        catalog.is_eval_file(path),
    ) == (["triage/one"], [path], True)
    assert (load_task_ids(catalog, "skills/other"), catalog.list_eval_paths("skills/other")) == ([], [])


@pytest.mark.parametrize(("skill_directory", "path"), [("", "evals/evals.json"), ("kit/skills/only", "kit/evals.json")])
def test_the_only_skill_is_assigned_the_evals_of_its_repository_or_plugin(tmp_path, skill_directory, path):
    assert (
        len(
            create_catalog(tmp_path, {path: CASES}, skill_directories=[skill_directory])
            .load_suite(skill_directory, "only")
            .tasks
        )
        == 1
    )


def test_skills_with_the_same_name_are_assigned_the_nearest_evals(tmp_path):
    files = {"tests/a/lint/evals.json": CASES, "tests/b/lint/evals.json": CASES}
    catalog = create_catalog(tmp_path, files, skill_directories=("plugins/a/skills/lint", "plugins/b/skills/lint"))
    assert catalog.list_eval_paths("plugins/b/skills/lint") == ["tests/b/lint/evals.json"]


def test_a_nested_skills_evals_are_not_assigned_to_the_enclosing_skill(tmp_path):
    catalog = create_catalog(
        tmp_path,
        {f"{SKILL_DIRECTORY}/inner/evals/evals.json": CASES},
        skill_directories=(SKILL_DIRECTORY, f"{SKILL_DIRECTORY}/inner"),
    )
    assert (load_task_ids(catalog, SKILL_DIRECTORY), load_task_ids(catalog, f"{SKILL_DIRECTORY}/inner")) == (
        [],
        ["inner/one"],
    )


def test_a_symlinked_evals_directory_is_read_and_withheld_under_both_paths(tmp_path):
    files = {f"{SKILL_DIRECTORY}/evals": Path("../../suite"), "suite/evals.json": CASES, "suite/key.md": ""}
    catalog = create_catalog(tmp_path, files)
    assert load_task_ids(catalog, SKILL_DIRECTORY) == ["triage/one"]
    assert catalog.is_eval_file("suite/key.md")
    assert catalog.is_eval_file(f"{SKILL_DIRECTORY}/evals/key.md")


def test_files_next_to_a_definition_are_withheld(tmp_path):
    fixture_skill_directory = f"{SKILL_DIRECTORY}/evals/files/demo"
    withheld_paths = [
        f"{SKILL_DIRECTORY}/evals/answers.md",
        f"{SKILL_DIRECTORY}/evals/grade.py",
        f"{fixture_skill_directory}/SKILL.md",
        "tests/triage/key.txt",
    ]
    files = {EVALS_PATH: CASES, "tests/triage/trigger-eval.json": [], f"{SKILL_DIRECTORY}/evals/files/evals.json": "{"}
    catalog = create_catalog(tmp_path, files | dict.fromkeys(withheld_paths, ""))
    assert all(map(catalog.is_eval_file, withheld_paths))
    assert load_task_ids(catalog, SKILL_DIRECTORY) == ["triage/one"]


@pytest.mark.parametrize(
    "path",
    [
        "references/evals.json",
        "assets/eval.yaml",
        "references/evals/evals.json",
        "references/testing/guide.md",
        "evals/how-to-write-them.md",
        "tests/test_script.py",
        "tasks/deploy.yaml",
        "templates/prompt.md",
    ],
)
def test_a_reference_is_not_withheld_for_its_name(tmp_path, path):
    catalog = create_catalog(tmp_path, {f"{SKILL_DIRECTORY}/{path}": CASES})
    assert (catalog.is_eval_file(f"{SKILL_DIRECTORY}/{path}"), catalog.list_eval_paths(SKILL_DIRECTORY)) == (False, [])


@pytest.mark.parametrize("skill_directory", ["skills/evals", "skills/testing/unit", "skills/evaluation/judge"])
def test_a_skill_is_not_withheld_for_its_directory_name(tmp_path, skill_directory):
    files = {f"{skill_directory}/evals/evals.json": CASES, "skills/evaluation/test-config.json": {}}
    catalog = create_catalog(tmp_path, files, skill_directories=[skill_directory])
    assert not catalog.is_eval_file(f"{skill_directory}/SKILL.md")
    assert catalog.is_eval_file(f"{skill_directory}/evals/evals.json")
    assert len(load_task_ids(catalog, skill_directory)) == 1


def test_a_shared_case_is_assigned_to_the_skill_that_it_names(tmp_path):
    cases = [
        {"id": "a", "prompt": "Sort these.", "expected_skill": "triage"},
        {"id": "b", "prompt": "/kit:other now", "assertions": ["Does it"]},
        {"id": "c", "prompt": "Do the other thing."},
    ]
    catalog = create_catalog(tmp_path, {"evals/evals.json": cases}, skill_directories=(SKILL_DIRECTORY, "skills/other"))
    assert (load_task_ids(catalog, SKILL_DIRECTORY), load_task_ids(catalog, "skills/other")) == (
        ["triage/a"],
        ["other/b"],
    )
    assert catalog.load_suite(SKILL_DIRECTORY, "triage").skip_reasons == (
        "evals/evals.json, case c: it does not say which skill it tests",
    )


def test_unreadable_application_evals_do_not_stop_the_review_of_a_skill(tmp_path):
    catalog = create_catalog(tmp_path, {"evals/evals.json": "{"}, skill_directories=[".claude/skills/triage"])
    (skip_reason,) = catalog.load_suite(".claude/skills/triage", "triage").skip_reasons
    assert skip_reason.startswith("evals/evals.json: line 1: is not valid JSON")


def test_evals_with_no_skill_in_their_scope_are_orphans(tmp_path):
    assert create_catalog(tmp_path, {"empty/evals/evals.json": CASES}).list_orphan_definitions() == [
        "empty/evals/evals.json"
    ]
