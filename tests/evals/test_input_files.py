from pathlib import Path

import pytest

from bot.domain.errors import UnreadableError
from tests.evals.sample_repositories import (
    SKILL_DIRECTORY,
    get_input_texts,
    load_task,
)

FILES_DIRECTORY = f"{SKILL_DIRECTORY}/evals/files"


@pytest.mark.parametrize(
    ("input_entry", "expected_path"),
    [
        ("evals/files/a.csv", "evals/files/a.csv"),
        ("files/a.csv", "files/a.csv"),
        (f"{FILES_DIRECTORY}/a.csv", f"{FILES_DIRECTORY}/a.csv"),
        (".\\files\\a.csv", "files/a.csv"),
        ("../evals/files/a.csv", "evals/files/a.csv"),
        ("files/", "files/a.csv"),
        ("files/**/*.csv", "files/a.csv"),
        ("files/{a,b}.csv", "files/a.csv"),
        ({"source": "files/a.csv", "path": "in/b.csv"}, "in/b.csv"),
        ({"path": "/workspace/c.csv", "content": "1,2"}, "c.csv"),
    ],
)
def test_an_input_is_copied_to_the_path_that_the_prompt_would_use(tmp_path, input_entry, expected_path):
    task = load_task(tmp_path, {f"{FILES_DIRECTORY}/a.csv": "1,2"}, files=[input_entry])
    assert (get_input_texts(task), task.skipped_checks) == ({expected_path: "1,2"}, ())


@pytest.mark.parametrize(
    ("input_entry", "expected_reason"),
    [
        ("files/gone.csv", "it is missing"),
        ("files/" + "{a,b}" * 9, "is not valid"),
        ("../../../outside.txt", "leaves the repository"),
        ("/srv/outside.txt", "leaves the repository"),
        ("https://example.com/a.csv", "leaves the repository"),
        ("files/link", "symlink that leaves the repository"),
        ("files/big.bin", "LFS pointer"),
        ("evals/evals.json", "defines the evals"),
        ("files/alias", "defines the evals"),
        ({"path": "../up.txt", "content": "x"}, "outside the workspace"),
        ({"source": "SKILL.md", "path": "/etc/x"}, "outside the workspace"),
    ],
)
def test_an_unusable_input_is_reported_as_skipped(tmp_path, input_entry, expected_reason):
    (tmp_path / "outside.txt").write_text("secret")
    files = {
        f"{FILES_DIRECTORY}/link": tmp_path / "outside.txt",
        f"{FILES_DIRECTORY}/alias": Path("../evals.json"),
        f"{FILES_DIRECTORY}/big.bin": "version https://git-lfs.github.com/spec/v1\n",
    }
    task = load_task(tmp_path, files, files=[input_entry])
    assert task.files == ()
    assert [expected_reason in skip_reason for skip_reason in task.skipped_checks] == [True]


@pytest.mark.parametrize("input_entry", ["evals", "evals/**", "evals/**/*"])
def test_a_directory_or_glob_excludes_definitions_answer_keys_and_graders(tmp_path, input_entry):
    withheld_paths = ["files/expected_output.md", "files/solution/main.py", "graders/a.py", "files/verify.sh"]
    files = {f"{SKILL_DIRECTORY}/evals/{path}": "key" for path in withheld_paths} | {
        f"{SKILL_DIRECTORY}/evals/trigger-eval.json": [],
        f"{FILES_DIRECTORY}/alias.json": Path("../evals.json"),
        f"{FILES_DIRECTORY}/Solution.sln": "input",
    }
    task = load_task(tmp_path, files, files=[input_entry], assertions=[{"type": "script", "path": "files/verify.sh"}])
    assert get_input_texts(task) == {"evals/files/Solution.sln": "input"}
    assert len(task.skipped_checks) == 3


def test_a_file_named_like_an_answer_key_is_included_if_listed_explicitly(tmp_path):
    files = {f"{FILES_DIRECTORY}/expected.csv": "1", f"{SKILL_DIRECTORY}/evals/test-data.json": "{}"}
    task = load_task(tmp_path, files, files=["files/expected.csv", "test-data.json"])
    assert list(get_input_texts(task)) == ["files/expected.csv", "test-data.json"]


def test_one_path_is_never_both_file_and_directory(tmp_path):
    task = load_task(tmp_path, files={"a": "1", "a/b": "2"})
    assert (get_input_texts(task), len(task.skipped_checks)) == ({"a": "1"}, 1)


def test_inputs_that_exceed_the_limit_are_rejected(tmp_path):
    with pytest.raises(UnreadableError, match="limit of 1,000 files or 20 MB"):
        load_task(tmp_path, {f"{FILES_DIRECTORY}/{index}": "" for index in range(1_001)}, files=["files"])
    with pytest.raises(UnreadableError, match="limit of 1,000 files or 20 MB"):
        load_task(
            tmp_path,
            {f"{FILES_DIRECTORY}/a": b"x" * (1 << 20)},
            files=[{"src": "files/a", "dest": index} for index in range(21)],
        )
