"""Redelivery of failed webhooks."""

from contextlib import aclosing
from dataclasses import replace

import pytest

from bot.config import Config
from bot.github.client import AppClient
from bot.github.credentials import CredentialStore
from bot.github.deliveries import DeliveryRecovery
from demo.github import FakeGitHubServer, wait_until
from handlers.webhook import is_handled_event
from tests.support.greeting_skill import BASE_FILES, README_CHANGE


@pytest.fixture
def github(tmp_path):
    """Yield a server with one pull request whose webhook deliveries failed."""
    with FakeGitHubServer(tmp_path / "github") as github:
        github.create_repository("example/skills", BASE_FILES).open_pull_request(README_CHANGE)
        yield github


@pytest.fixture
async def simulate_minutes(github, tmp_path):
    """Yield a function that runs one recovery pass per simulated minute and returns the number of redeliveries."""
    credentials = {"app_id": str(github.app.id), "private_key": github.app.pem, "webhook_secret": "secret"}
    config = Config(_env_file=None, data_dir=tmp_path, **credentials)
    async with aclosing(AppClient(github.url, CredentialStore(config))) as app:
        recovery = DeliveryRecovery(app, is_handled_event)
        deliveries = github.webhooks.deliveries

        async def simulate_minutes(minute_count):
            request_offset, initial_delivery_count = len(github.requests), len(deliveries)

            def count_redeliveries():
                return sum(request.method == "POST" for request in github.requests[request_offset:])

            for _ in range(minute_count):
                await recovery.redeliver_failed_events()
                wait_until(lambda: len(deliveries) == initial_delivery_count + count_redeliveries(), "the redelivery")
                deliveries[:] = [replace(delivery, delivered_at=delivery.delivered_at - 60) for delivery in deliveries]
            return count_redeliveries()

        yield simulate_minutes


async def test_failed_delivery_is_retried_at_increasing_intervals_during_a_long_outage(simulate_minutes):
    assert await simulate_minutes(10) == 10
    assert await simulate_minutes(30) == 2
    assert await simulate_minutes(30) == 1


async def test_successful_delivery_is_not_retried(github, simulate_minutes):
    await simulate_minutes(1)
    github.webhooks.deliveries[-1] = replace(github.webhooks.deliveries[-1], status=202)
    assert await simulate_minutes(20) == 0
