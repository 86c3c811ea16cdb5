"""Eval files are found by their content, withheld from the agent, and either read or named."""

import pytest

from bot.evals import discovery
from bot.git.blob_reader import BlobReader
from tests.evals.sample_repositories import SKILL_DIRECTORY, create_catalog, get_labels, load_suite

SUITE = {"evals": [{"id": "one", "prompt": "Do it.", "assertions": ["Does it"]}]}
TWO_SKILLS = (SKILL_DIRECTORY, "skills/other")


@pytest.mark.parametrize(
    ("path", "content"),
    [
        (f"{SKILL_DIRECTORY}/evals/billing.json", SUITE),
        (f"{SKILL_DIRECTORY}/evals/smoke/billing.yaml", SUITE),
        (f"{SKILL_DIRECTORY}/tests/billing.json", SUITE),
        (f"{SKILL_DIRECTORY}/test-cases.json", SUITE),
        (f"{SKILL_DIRECTORY}/references/evals.json", SUITE | {"skill_name": "triage"}),
        (f"{SKILL_DIRECTORY}/evals/a.jsonl", '{"prompt": "Go", "expected_output": "Gone"}\n'),
        (f"{SKILL_DIRECTORY}/evals/a.json", {"prompts": [{"text": "Go", "should_trigger": True}]}),
        (f"{SKILL_DIRECTORY}/evals/a.json", [{"prompt": "Go", "expect": "triage"}]),
        ("evals/triage/prompts.csv", '\ufeffID;Should trigger;Prompt\r\n1;TRUE;"Go, now"\r\n'),
        ("evals/routing.json", SUITE | {"skill_name": "triage"}),
        ("skills-test/triage/evals/evals.json", SUITE),
        ("quality/evals.json", SUITE | {"skill_name": "triage"}),
    ],
)
def test_a_suite_is_read_and_withheld_whatever_its_name(tmp_path, path, content):
    catalog = create_catalog(tmp_path, {path: content}, TWO_SKILLS)
    (task,) = catalog.load_suite(SKILL_DIRECTORY, "triage").tasks
    assert (task.source_path, len(get_labels(task)), catalog.is_eval_file(path)) == (path, 1, True)
    assert catalog.load_suite("skills/other", "other").tasks == ()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("evals/billing.json", {"frage": "Go", "antwort": "Gone"}),
        ("evals/billing.md", "## Prompt\nGo\n## Expected\nGone"),
        ("evals/run-results.json", SUITE),
        ("tests/billing.json", '{"prompt": "Go", "expected": '),
        ("eval.yaml", {"tests": [{"ask": "Go"}]}),
        ("eval.yaml", {"prompts": ["{% for a in b %}"], "providers": ["echo"], "tests": [{"vars": {"b": 1}}]}),
        ("eval.yaml", {"tasks": [{"instruction": ["a"]}]}),
    ],
)
def test_an_unusable_suite_is_named_and_withheld_without_an_error(tmp_path, name, content):
    path = f"{SKILL_DIRECTORY}/{name}"
    catalog = create_catalog(tmp_path, {path: content})
    suite = catalog.load_suite(SKILL_DIRECTORY, "triage")
    assert (suite.tasks, [path in reason for reason in suite.skip_reasons]) == ((), [True])
    assert catalog.is_eval_file(path)


@pytest.mark.parametrize("name", ["tests/sums.json", "evaluation/weights.json", "test-settings.json"])
def test_a_skills_own_data_is_not_withheld(tmp_path, name):
    catalog = create_catalog(tmp_path, {f"{SKILL_DIRECTORY}/{name}": [{"numbers": [1, 2], "expected": 3}]})
    assert not catalog.is_eval_file(f"{SKILL_DIRECTORY}/{name}")


def test_an_input_file_is_not_also_a_suite(tmp_path):
    files = {"evals.json": [{"prompt": "Review it.", "files": ["sample.json"]}], "sample.json": SUITE}
    suite = load_suite(tmp_path, {f"{SKILL_DIRECTORY}/evals/{name}": content for name, content in files.items()})
    assert ([task.prompt for task in suite.tasks], suite.skip_reasons) == (["Review it."], ())


def test_the_solution_that_a_definition_names_is_withheld(tmp_path):
    text = "tasks:\n  - instruction: Go.\n    solution: solutions/solve.sh\n"
    files = {f"{SKILL_DIRECTORY}/eval.yaml": text, f"{SKILL_DIRECTORY}/solutions/solve.sh": ""}
    assert create_catalog(tmp_path, files).is_eval_file(f"{SKILL_DIRECTORY}/solutions/solve.sh")


def test_indexing_reads_only_a_bounded_number_of_uncertain_files(tmp_path, monkeypatch):
    read_ids = set()
    read_blob = BlobReader.read_blob
    monkeypatch.setattr(
        BlobReader, "read_blob", lambda self, blob_id: read_ids.add(blob_id) or read_blob(self, blob_id)
    )
    monkeypatch.setattr(discovery, "MAX_SNIFFED_FILES", 2)
    paths = ["evals/a.json", "evals/b.json", "evals/c.json", "app/tests/a.json", f"{SKILL_DIRECTORY}/evals/a.json"]
    catalog = create_catalog(tmp_path, dict.fromkeys(paths, SUITE), TWO_SKILLS)
    assert read_ids == {":evals/a.json", ":evals/b.json"}
    assert "evals/c.json: not read as cases" in catalog.load_suite(SKILL_DIRECTORY, "triage").skip_reasons


def test_a_plugins_case_for_another_plugins_skill_is_named(tmp_path):
    files = {"kit/evals/evals.json": [{"id": "one", "prompt": "Go", "expected_skill": "triage"}]}
    catalog = create_catalog(tmp_path, files, (SKILL_DIRECTORY, "kit/skills/a", "kit/skills/b"))
    assert catalog.load_suite("kit/skills/a", "a").skip_reasons[0].startswith("kit/evals/evals.json, case one")
