"""The webhook endpoint's responses to valid and invalid deliveries."""

import hmac
import json
import math
import socket
from urllib.parse import urlencode

import pytest

from bot.jobs.queue import MAX_PARTITION_BACKLOG
from demo.github import Fault
from tests.support.greeting_skill import README_CHANGE
from tests.support.stack_inspection import fetch_metrics, http_client

MAX_BODY_BYTES = 25 * 2**20


def post_webhook(stack, body, event="pull_request", **headers):
    signature = hmac.new(stack.github.app.webhook_secret.encode(), body, "sha256").hexdigest()
    headers = {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}"} | headers
    return http_client.post(
        f"{stack.app.url}/webhook", content=body, headers={name: value for name, value in headers.items() if value}
    )


@pytest.mark.parametrize("signature", [None, "sha256=" + "0" * 64, "sha1=abc", "sha256=é".encode()])
def test_a_wrong_signature_is_401(stack, signature):
    assert post_webhook(stack, b"{}", **{"X-Hub-Signature-256": signature}).status_code == 401


@pytest.mark.parametrize(
    "body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"action": "opened", "installation": {"id": 1}}'], ids=len
)
def test_a_malformed_body_is_400(stack, body):
    assert post_webhook(stack, body).status_code == 400


@pytest.mark.parametrize(
    ("event", "body"),
    [("ping", {"zen": "Hi"}), ("novelty", {"action": {}}), ("pull_request", {"action": "new", "installation": {}})],
)
def test_an_unknown_event_or_action_is_accepted(stack, event, body):
    assert post_webhook(stack, json.dumps(body).encode(), event).status_code == 200


def test_a_body_declared_too_large_is_413_before_it_is_sent(stack):
    with socket.create_connection(("127.0.0.1", stack.app.port), timeout=30) as connection:
        connection.sendall(
            f"POST /webhook HTTP/1.1\r\nHost: app\r\nContent-Length: {MAX_BODY_BYTES + 1}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_chunked_body_over_the_limit_is_413(stack):
    assert http_client.post(f"{stack.app.url}/webhook", content=(b" " * 2**20 for _ in range(26))).status_code == 413


def test_a_body_at_the_limit_is_accepted(stack):
    assert post_webhook(stack, b"{}".ljust(MAX_BODY_BYTES), "ping").status_code == 200


def test_a_form_encoded_delivery_is_reviewed(stack, repository):
    with stack.github.webhooks.capture_events() as events:
        pull_request = repository.open_pull_request(README_CHANGE)
    body = urlencode({"payload": json.dumps(events[-1].payload)}).encode()
    assert post_webhook(stack, body, **{"Content-Type": "application/x-www-form-urlencoded"}).status_code == 202
    assert pull_request.wait_for_check().conclusion == "success"


def test_metrics_and_logs_record_reviews_and_contain_no_secrets(stack, repository):
    repository.open_pull_request(README_CHANGE).wait_for_check()
    metrics = fetch_metrics(stack.app)
    assert 'referee_reviews_total{verdict="pass"}' in metrics
    assert 'referee_webhooks_total{event="pull_request",status="202"}' in metrics
    assert repository.name not in metrics
    lines = [json.loads(line) for line in stack.app.log.splitlines()]
    assert any(line.get("repository") == repository.name for line in lines)
    assert not any(secret in stack.app.log for secret in (*stack.github.app.tokens, stack.github.app.webhook_secret))


@pytest.mark.parametrize("authorization", ["", "Bearer", "Bearer guess", "Basic metrics-token"])
def test_metrics_require_the_bearer_token(stack, authorization):
    response = http_client.get(f"{stack.app.url}/metrics", headers={"Authorization": authorization})
    assert response.status_code == 401
    assert "referee_" not in response.text


def test_a_flood_of_events_is_429_for_that_pull_request_only(stack, repository):
    with stack.github.webhooks.capture_events() as events:
        flooded_pull_request = repository.open_pull_request(README_CHANGE, draft=True)
    body = json.dumps(events[-1].payload).encode()
    # The first job retries until the fault is cleared, and blocks the others.
    stack.github.faults.inject_fault(Fault.ERROR, f"{repository.name}/pulls/1$", times=math.inf)
    statuses = [
        post_webhook(stack, body, **{"X-GitHub-Delivery": str(index)}).status_code
        for index in range(MAX_PARTITION_BACKLOG + 2)
    ]
    assert statuses == [202] * MAX_PARTITION_BACKLOG + [429] * 2
    assert repository.open_pull_request(README_CHANGE).wait_for_check().conclusion == "success"
    stack.github.faults.clear()
    assert flooded_pull_request.wait_for_check().conclusion == "action_required"
