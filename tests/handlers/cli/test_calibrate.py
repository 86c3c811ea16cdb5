import json

from tests.support.git_repository import Repository
from tests.support.review_fixture import build_receipts_skill


def test_calibrate_estimates_first_and_prints_the_replays_that_fit_the_budget(run_referee, tmp_path):
    files = build_receipts_skill() | {".github/referee.yml": "budget:\n  replays: 6\n"}
    result = run_referee(
        Repository(tmp_path / "repository", files).path, "calibrate", "--runs", "8", "--format", "json"
    )
    estimate, *_, error = result.stderr.splitlines()
    assert estimate.startswith("Calibration will take about 16 replays")
    assert "budget of 6 replays" in estimate
    assert (result.returncode, "incomplete" in error) == (2, True)
    [skill] = json.loads(result.stdout)["skills"]
    assert sum(check["runs"] for check in skill["checks"] if check["check"] == "finished") == 6
    assert "budget of 6 replays" in skill["error"]
