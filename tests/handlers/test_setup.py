"""The first run of the server and its setup page."""

import html
import json
import re
import stat
import subprocess

import pytest

from demo.stack import REFEREE_EXECUTABLE, AppStack
from tests.support.greeting_skill import BASE_FILES, README_CHANGE, reword_skill
from tests.support.stack_inspection import http_client

UNCONFIGURED_ENVIRONMENT = dict.fromkeys(
    (
        f"REFEREE_{name}"
        for name in "APP_ID PRIVATE_KEY WEBHOOK_SECRET CLIENT_ID CLIENT_SECRET PUBLIC_URL MODEL".split()
    ),
    "",
)


def test_first_run_without_a_model_registers_the_app_and_reviews_without_a_restart(tmp_path):
    with AppStack(tmp_path, UNCONFIGURED_ENVIRONMENT) as stack:
        url = stack.app.url
        assert "REFEREE_MODEL" in stack.app.log
        token = re.search(rf"{url}/setup\?token=(\S+)", stack.app.log)[1]
        assert http_client.post(f"{url}/webhook", content=b"{}").status_code == 503
        for unauthorized_path in ("setup", "setup?token=guess", "setup/callback?code=1&state=guess"):
            assert http_client.get(f"{url}/{unauthorized_path}").status_code == 403

        form_values = {"token": token, "organization": "example", "public_url": "https://referee.example/"}
        form = http_client.get(f"{url}/setup", params=form_values).text
        assert f'action="{stack.github.url}/organizations/example/settings/apps/new?state={token}"' in form
        manifest = json.loads(html.unescape(re.search(r'name="manifest" value="(.*?)"', form)[1]))
        assert manifest["hook_attributes"]["url"] == "https://referee.example/webhook"
        assert manifest["redirect_url"] == f"{url}/setup/callback"
        assert http_client.get(manifest["redirect_url"], params={"code": "stale", "state": token}).status_code == 502
        response = http_client.get(
            manifest["redirect_url"], params={"code": stack.github.app.register_manifest(manifest), "state": token}
        )
        assert response.headers["location"].endswith("/apps/skill-referee/installations/new")
        assert http_client.get(f"{url}/setup", params=form_values).status_code == 404
        for name in ("app.json", "referee.db", "referee.jobs.db"):
            assert stat.S_IMODE((tmp_path / "worker-1" / name).stat().st_mode) == 0o600

        repository = stack.github.create_repository("example/skills", BASE_FILES)
        passed_check = repository.open_pull_request(README_CHANGE).wait_for_check()
        assert passed_check.conclusion == "success"
        assert passed_check.details_url.startswith("https://referee.example/reports/")
        login_response = http_client.get(f"{url}/login")
        assert manifest["callback_urls"] == ["https://referee.example/login/callback"]
        assert "Secure" in login_response.headers["set-cookie"]
        assert http_client.get(login_response.headers["location"]).status_code == 200
        assert (
            json.loads((tmp_path / "worker-1/app.json").read_text())["client_secret"] == stack.github.app.client_secret
        )
        held_check = repository.open_pull_request(reword_skill()).wait_for_check()
        assert held_check.conclusion == "action_required"
        assert "REFEREE_MODEL" in held_check.summary


def test_check_links_to_its_pull_request_without_a_public_url_regardless_of_the_clone_url(tmp_path):
    with AppStack(tmp_path, {"REFEREE_PUBLIC_URL": "", "REFEREE_MODEL": ""}) as stack:
        repository = stack.github.create_repository("example/skills", BASE_FILES)
        mirror_payload = repository.to_payload() | {"clone_url": repository.git.git_directory.as_uri()}
        repository.to_payload = lambda: mirror_payload
        check = repository.open_pull_request(README_CHANGE).wait_for_check()
        assert (check.conclusion, check.details_url) == ("success", f"{stack.github.url}/example/skills/pull/1")


@pytest.mark.parametrize(
    ("setting", "value", "expected_message"),
    [
        ("REFEREE_PUBLIC_URL", "referee.example", "REFEREE_PUBLIC_URL must be"),
        ("REFEREE_CLIENT_ID", "Iv23example", "set both REFEREE_CLIENT_ID and REFEREE_CLIENT_SECRET"),
        ("REFEREE_DATA_DIR", f"{__file__}/below", "REFEREE_DATA_DIR"),
    ],
)
def test_server_exits_with_status_2_on_an_invalid_setting(tmp_path, setting, value, expected_message):
    command = [REFEREE_EXECUTABLE, "serve", "--port", "0"]
    process = subprocess.run(command, cwd=tmp_path, env={setting: value}, capture_output=True, text=True, timeout=60)
    assert process.returncode == 2
    assert expected_message in process.stderr
    assert "Traceback" not in process.stderr


def test_one_registration_serves_workers_with_separate_data_directories(tmp_path, database_url):
    with AppStack(tmp_path, UNCONFIGURED_ENVIRONMENT | {"REFEREE_DATABASE_URL": database_url}, workers=2) as stack:
        first_worker, second_worker = stack.workers
        token = re.search(r"/setup\?token=(\S+)", first_worker.log)[1]
        form_values = {"token": token, "public_url": "https://referee.example"}
        form = http_client.get(f"{second_worker.url}/setup", params=form_values).text
        manifest = json.loads(html.unescape(re.search(r'name="manifest" value="(.*?)"', form)[1]))
        callback_values = {"code": stack.github.app.register_manifest(manifest), "state": token}
        assert http_client.get(f"{first_worker.url}/setup/callback", params=callback_values).is_redirect
        first_worker.stop()
        stack.route_webhooks(second_worker)
        assert http_client.get(f"{second_worker.url}/setup", params=form_values).status_code == 404
        repository = stack.github.create_repository("example/skills", BASE_FILES)
        check = repository.open_pull_request(README_CHANGE).wait_for_check()
        assert check.details_url.startswith("https://referee.example/reports/")


def test_a_static_only_server_starts_without_a_warning_and_keeps_metrics_closed(tmp_path):
    with AppStack(tmp_path, {"REFEREE_MODEL": "none"}) as stack:
        assert '"warning"' not in stack.app.log
        assert http_client.get(f"{stack.app.url}/metrics", headers={"Authorization": "Bearer"}).status_code == 404
