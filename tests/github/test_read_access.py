from contextlib import aclosing

import pytest

from bot.config import Config
from bot.github import read_access
from bot.github.client import AppClient
from bot.github.credentials import CredentialStore
from bot.github.read_access import ReadAccessChecker
from demo.github import FakeGitHubServer


@pytest.fixture
def github(tmp_path):
    with FakeGitHubServer(tmp_path) as github:
        github.create_repository("example/skills", {"README.md": ""})
        yield github


@pytest.fixture
async def app_client(github, tmp_path):
    credentials = {"app_id": str(github.app.id), "private_key": github.app.pem, "webhook_secret": "secret"}
    config = Config(_env_file=None, data_dir=tmp_path, **credentials)
    async with aclosing(AppClient(github.url, CredentialStore(config))) as app_client:
        yield app_client


async def test_visitors_use_only_their_share_of_the_rate_limit_and_a_304_is_free(github, app_client, monkeypatch):
    monkeypatch.setattr(read_access, "MAX_CHARGED_LOOKUPS_PER_HOUR", 3)
    checker = ReadAccessChecker(app_client, github.url)
    for _ in range(5):
        assert await checker.find_public_repository("example/skills", 1)
    for _ in range(5):
        assert await checker.find_public_repository("example/unknown", 1) is None
    assert sum(request.status == 404 for request in github.requests) == 2


async def test_an_internal_repository_is_not_public(github, app_client):
    repository = github.repositories["example/skills"]
    payload = repository.to_payload() | {"visibility": "internal"}
    repository.to_payload = lambda: payload
    assert await ReadAccessChecker(app_client, github.url).find_public_repository("example/skills", 1) is None


async def test_an_enterprise_server_is_asked_anonymously(github, app_client):
    assert await ReadAccessChecker(app_client, f"{github.url}/api/v3").find_public_repository("example/skills", 1)
    assert [request.headers.get("authorization") for request in github.requests] == [None]
