import json

import pytest

from tests.support.git_repository import Repository
from tests.support.review_fixture import BREAKING_EDIT, EVALS_PATH, HARMLESS_EDIT, build_receipts_skill, build_task


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository", build_receipts_skill())


def test_a_broken_working_tree_exits_1_with_the_public_json_and_a_page(run_referee, repository, tmp_path):
    repository.write_files(BREAKING_EDIT)
    result = run_referee(repository.path, "review", "--format", "json", "--html", str(tmp_path / "page.html"))
    report = json.loads(result.stdout)
    assert (result.returncode, report["verdict"]) == (1, "block")
    pair, [hunk] = report["pairs"][0], report["ablation"]
    assert (pair["id"], pair["outcome"], pair["decided_by"]) == ("receipts/lunch", "regression", "control")
    assert (pair["head"]["passed"], pair["parent"]["passed"]) == (0, pair["parent"]["runs"])
    assert (hunk["path"], hunk["observed_change"]) == ("skills/receipts/SKILL.md", "lower_with_edit")
    evidence_count = sum(row["parent"]["runs"] + row["head"]["runs"] for row in report["pairs"])
    assert report["usage"]["replays"] == evidence_count + 1  # the validation of the probe
    assert "receipts/lunch" in (tmp_path / "page.html").read_text()
    assert "Replaying" in result.stderr and "\x1b" not in result.stderr


def test_a_harmless_branch_exits_0(run_referee, repository, tmp_path):
    repository.create_pull_request(HARMLESS_EDIT)
    result = run_referee(tmp_path, "review", str(repository.path), "--base", "main", "--head", "edit")
    assert (result.returncode, result.stdout.splitlines()[0]) == (0, "Passed: no regression found in 2 tasks")


@pytest.mark.parametrize(("settings", "expected_status"), [("", 3), ("mode: advisory", 0)])
def test_a_removed_task_exits_3_unless_advisory(run_referee, repository, settings, expected_status):
    repository.commit_files({".github/referee.yml": settings})
    repository.write_files({EVALS_PATH: {"evals": [build_task("taxi", "Total")]}})
    result = run_referee(repository.path, "review", "--format", "markdown", model=None)
    assert (result.returncode, "Held" in result.stdout, "receipts/lunch" in result.stdout) == (
        expected_status,
        True,
        True,
    )


@pytest.mark.parametrize(("settings", "expected_status"), [("", 2), ("mode: advisory", 0)])
def test_a_broken_eval_file_exits_2_unless_advisory(run_referee, repository, settings, expected_status):
    repository.commit_files({".github/referee.yml": settings})
    repository.write_files({EVALS_PATH: "{"})
    result = run_referee(repository.path, "review", model=None)
    assert (result.returncode, f"{EVALS_PATH}, line 1" in result.stderr) == (expected_status, True)


def test_a_dry_run_shows_the_plan_and_its_cost_and_calls_no_model(run_referee, repository):
    repository.write_files(BREAKING_EDIT)
    result = run_referee(repository.path, "review", "--dry-run", model="anthropic:claude-haiku-4-5")
    assert result.returncode == 0
    assert "receipts/lunch: 3 checks, 3 blocking" in result.stdout
    assert "about 4 replays" in result.stdout and "$0.0" in result.stdout
    report = json.loads(
        run_referee(repository.path, "review", "--format=json", model="anthropic:claude-haiku-4-5").stdout
    )
    assert report["reused"] == 0


@pytest.mark.parametrize(
    ("arguments", "settings", "expected_error"),
    [
        ((), {"model": None}, "REFEREE_MODEL"),
        ((), {"concurrency": "many"}, "REFEREE_CONCURRENCY"),
        (("--base", "nowhere"), {}, "nowhere"),
        (("--html", "no/such/page.html"), {}, "no directory no/such"),
        (("missing",), {}, "missing is not a "),
    ],
)
def test_invalid_arguments_or_settings_exit_2_with_an_error_message(
    run_referee, repository, arguments, settings, expected_error
):
    repository.write_files(HARMLESS_EDIT)
    result = run_referee(repository.path, "review", *arguments, **settings)
    assert (result.returncode, expected_error in result.stderr, "Traceback" in result.stderr) == (2, True, False)


def test_a_dotenv_is_read_unless_git_tracks_it(run_referee, repository):
    repository.write_files(HARMLESS_EDIT | {".env": "\ufeffREFEREE_MODEL=from-dotenv\r\n"})
    assert "from-dotenv" in run_referee(repository.path, "review", model=None).stdout
    repository.run_git("add", ".env")
    result = run_referee(repository.path, "review", model=None)
    assert (result.returncode, ".env is tracked" in result.stderr) == (2, True)
