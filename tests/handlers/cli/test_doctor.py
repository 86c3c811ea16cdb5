"""What `referee doctor` says about a registered App."""

import pytest


@pytest.mark.parametrize("has_client_credentials", [False, True])
def test_doctor_says_when_sign_in_has_no_client_credentials(run_referee, stack, tmp_path, has_client_credentials):
    app = stack.github.app
    settings = {"app_id": app.id, "private_key": app.pem, "webhook_secret": app.webhook_secret}
    if has_client_credentials:
        settings |= {"client_id": "client", "client_secret": "secret"}
    result = run_referee(tmp_path, "doctor", model="none", github_api_url=stack.github.url, **settings)
    assert result.returncode == 0
    assert ("REFEREE_CLIENT_ID and REFEREE_CLIENT_SECRET" in result.stdout) is not has_client_credentials
