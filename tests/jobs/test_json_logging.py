import json
import logging

import pytest

from bot.jobs.json_logging import JsonLogFormatter


@pytest.mark.parametrize(
    "text",
    [
        "the key hunter2-hunter2",
        "token ghs_42_abc.hunter2.def",
        "Bearer eyJhbGciOi.hunter2.x",
        "postgresql://referee:hunter2@database/referee",
        "-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----",
        "GET /reports/hunter2",
    ],
)
def test_secrets_are_redacted_from_messages_and_tracebacks(text):
    error = ValueError(text)
    record = logging.LogRecord("bot", logging.ERROR, "", 0, "Failed:\n%s", (text,), (ValueError, error, None))
    line = JsonLogFormatter(["hunter2-hunter2"]).format(record)
    assert "hunter2" not in line
    assert "\n" not in line
    assert json.loads(line)["message"].startswith("Failed:")
