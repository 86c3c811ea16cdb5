"""`python -m benchmarks.soak latency`."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path

from benchmarks.soak.invariants import Invariant
from benchmarks.soak.postgres import create_temporary_database
from benchmarks.soak.workload import UNLIMITED_BUDGET_VARIABLES, HeadCommit, Workload
from demo.github import FakeGitHubServer, wait_until
from demo.github.webhooks import WebhookDelivery, WebhookEvent
from demo.stack import AppStack

MAX_P99_SECONDS = 0.05
REPLAY_CONCURRENCY = 16
MODEL_LATENCY_SECONDS = 1.0
REVIEW_START_TIMEOUT_SECONDS = 60


@dataclass(frozen=True)
class WebhookLatencyTest:
    """Send webhooks that the App must store while reviews run: the p99 response time must be at most 50 ms."""

    rate: int = 50
    seconds: int = 30
    reviews: int = 20
    postgres: str = ""

    def check_invariants(self, directory: Path) -> Iterator[Invariant]:
        review_seconds = self.seconds + REVIEW_START_TIMEOUT_SECONDS
        task_count = math.ceil(review_seconds * REPLAY_CONCURRENCY / MODEL_LATENCY_SECONDS / self.reviews)
        model_options = ["--latency", str(MODEL_LATENCY_SECONDS)]
        with (
            create_temporary_database(self.postgres) as database_variables,
            AppStack(directory, UNLIMITED_BUDGET_VARIABLES | database_variables, model_options=model_options) as stack,
        ):
            # With one repository each, the reviews are scheduled round-robin.
            workload = Workload(stack.github, repository_count=self.reviews, task_count=task_count)
            heads = [workload.open_pull_request() for _ in range(self.reviews)]
            wait_until(
                lambda: all(map(_has_review_started, heads)) and _count_model_calls(stack),
                "the reviews",
                REVIEW_START_TIMEOUT_SECONDS,
            )
            events = self._generate_events(stack.github, heads)
            initial_call_count = _count_model_calls(stack)
            start_time = time.perf_counter()
            deliveries = self._deliver_events(stack.github, events)
            delivery_rate = len(deliveries) / (time.perf_counter() - start_time)

            running_count = workload.unfinished_count
            call_count = _count_model_calls(stack) - initial_call_count
            measurement = f"{running_count} of {self.reviews}, making {call_count} model calls"
            yield Invariant(
                "Reviews that ran throughout", running_count == self.reviews and call_count > 0, measurement
            )
            yield Invariant("Webhooks per second", delivery_rate >= 0.97 * self.rate, f"{delivery_rate:.1f}")
            yield from _check_deliveries(deliveries)

    def _generate_events(self, github: FakeGitHubServer, heads: Sequence[HeadCommit]) -> list[WebhookEvent]:
        """Return distinct events for `heads`. The App stores each one, and then fetches its pull request again."""
        with github.webhooks.capture_events() as events:
            for index in range(self.rate * self.seconds):
                head = heads[index % len(heads)]
                head.pull_request.emit_pull_request_event("synchronize", before=f"{index:040x}", after=head.sha)
        return events

    def _deliver_events(self, github: FakeGitHubServer, events: Sequence[WebhookEvent]) -> list[WebhookDelivery]:
        """Send `events` at a fixed rate, each on a new connection, so that a slow response delays no later event."""
        futures = []
        with ThreadPoolExecutor(len(events)) as executor:
            start_time = time.perf_counter()
            for index, event in enumerate(events):
                scheduled_time = start_time + index / self.rate
                time.sleep(max(scheduled_time - time.perf_counter(), 0))
                futures.append(executor.submit(github.webhooks.deliver_event, event))
        return [future.result() for future in futures]


def _check_deliveries(deliveries: Sequence[WebhookDelivery]) -> Iterator[Invariant]:
    violations = [f"status {delivery.status}" for delivery in deliveries if delivery.status != HTTPStatus.ACCEPTED]
    yield Invariant.from_violations("Webhooks that were stored", violations, len(deliveries))

    durations = sorted(delivery.seconds for delivery in deliveries)
    median = _get_quantile(durations, 0.5)
    p99 = _get_quantile(durations, 0.99)
    measurement = f"{p99 * 1000:.1f} ms (median {median * 1000:.1f}, maximum {durations[-1] * 1000:.1f})"
    yield Invariant(f"p99 response time within {MAX_P99_SECONDS * 1000:g} ms", p99 <= MAX_P99_SECONDS, measurement)


def _get_quantile(sorted_values: Sequence[float], fraction: float) -> float:
    """Return the nearest-rank quantile at `fraction` (0 to 1) of `sorted_values`."""
    return sorted_values[math.ceil(fraction * len(sorted_values)) - 1]


def _has_review_started(head: HeadCommit) -> bool:
    return any(len(set(run.title_history)) > 1 for run in head.check_runs)


def _count_model_calls(stack: AppStack) -> int:
    return stack.fetch_model_stats()["total"]["requests"]
