import json
from importlib.metadata import version

import pytest

from tests.support.git_repository import Repository
from tests.support.review_fixture import BREAKING_EDIT, build_receipts_skill


@pytest.fixture
def edited_checkout(tmp_path):
    repository = Repository(tmp_path / "checkout", build_receipts_skill())
    repository.write_files(BREAKING_EDIT)
    return repository.path


def test_the_version_is_printed(run_referee, tmp_path):
    result = run_referee(tmp_path, "--version")
    assert (result.returncode, result.stdout) == (0, f"referee {version('skill-referee')}\n")


def test_a_dry_run_needs_no_key_and_a_review_does(run_referee, edited_checkout):
    settings = {"model": "anthropic:claude-haiku-4-5", "model_base_url": None}
    assert run_referee(edited_checkout, "review", "--dry-run", **settings).returncode == 0
    result = run_referee(edited_checkout, "review", **settings)
    assert (result.returncode, "ANTHROPIC_API_KEY" in result.stderr) == (2, True)


def test_the_price_setting_makes_the_dollar_budget_bind_an_unknown_model(run_referee, edited_checkout):
    result = run_referee(edited_checkout, "review", "--dry-run", "--format=json", model_price="1000000/1000000")
    estimate = json.loads(result.stdout)["estimate"]
    assert estimate["usd"] == estimate["tokens"] > 0
    assert run_referee(edited_checkout, "review", model_price="1000000/1000000").returncode == 3
    assert run_referee(edited_checkout, "review").returncode == 1


@pytest.mark.parametrize(
    ("model", "expected_text"), [("none", "model: none, so only static checks"), ("fake", "REFEREE_MODEL_PRICE")]
)
def test_doctor_describes_the_model(run_referee, tmp_path, model, expected_text):
    result = run_referee(tmp_path, "doctor", model=model)
    assert (result.returncode, expected_text in result.stdout) == (0, True)
