"""Validation of the App's credentials and registration."""

import pytest

from bot.config import Config
from bot.domain.errors import RefereeError
from bot.github.credentials import CredentialStore
from bot.github.registration import build_registration_url, find_registration_errors
from demo.github import FakeGitHubServer


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    with FakeGitHubServer(tmp_path_factory.mktemp("github")) as github:
        yield github


@pytest.fixture
def build_config(github, tmp_path):
    def build_config(**overrides):
        credentials = {"app_id": str(github.app.id), "private_key": github.app.pem, "webhook_secret": "secret"}
        return Config(_env_file=None, data_dir=tmp_path, github_api_url=github.url, **credentials | overrides)

    return build_config


@pytest.mark.parametrize(
    ("api_url", "web_url"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.name.ghe.com/", "https://name.ghe.com"),
        ("https://api.example.com/api/v3", "https://api.example.com"),
    ],
)
def test_registration_url_uses_the_web_host_of_the_api(api_url, web_url):
    assert build_registration_url(api_url, "") == f"{web_url}/settings/apps/new"


@pytest.mark.parametrize(
    ("overrides", "expected_message"),
    [
        ({"webhook_secret": None}, "set REFEREE_WEBHOOK_SECRET"),
        ({"private_key": "not a key"}, "REFEREE_PRIVATE_KEY is not"),
        ({"private_key": None, "private_key_path": "missing.pem"}, "missing.pem.* cannot be read"),
    ],
)
def test_invalid_credentials_are_named_in_the_error(build_config, overrides, expected_message):
    with pytest.raises(RefereeError, match=expected_message):
        CredentialStore(build_config(**overrides))


async def test_private_key_is_accepted_on_one_line_and_with_a_bom_and_crlf(github, build_config, tmp_path):
    path = tmp_path / "key.pem"
    path.write_text(github.app.pem, "utf-8-sig", newline="\r\n")
    assert await find_registration_errors(build_config(private_key=None, private_key_path=path)) == []
    assert await find_registration_errors(build_config(private_key=github.app.pem.replace("\n", "\\n"))) == []


async def test_wrong_app_id_and_missing_events_and_permissions_are_reported(github, build_config, monkeypatch):
    (error,) = await find_registration_errors(build_config(app_id="1"))
    assert "the App's id" in error
    monkeypatch.setattr(github.app, "events", ["issue_comment", "pull_request"])
    monkeypatch.setitem(github.app.permissions, "checks", "read")
    assert await find_registration_errors(build_config()) == [
        "The App is not subscribed to the event merge_group.",
        "The App lacks the permission checks: write.",
    ]
