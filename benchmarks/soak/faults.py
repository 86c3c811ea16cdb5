"""`python -m benchmarks.soak faults`."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.soak.invariants import Invariant
from benchmarks.soak.postgres import create_temporary_database
from benchmarks.soak.workload import UNLIMITED_BUDGET_VARIABLES, Workload
from demo.github import FakeGitHubServer, Fault
from demo.stack import AppStack

# The fraction of GitHub's failures that each injected fault causes. Git's HTTP requests fail like any other.
FRACTION_BY_FAULT = {
    Fault.ERROR: 0.45,
    Fault.ERROR_AFTER_WRITE: 0.3,
    Fault.EXPIRED_TOKEN: 0.1,
    Fault.RATE_LIMIT: 0.05,
    Fault.SECONDARY_LIMIT: 0.05,
    Fault.HANG: 0.05,
}
# The fraction of the model's failures for each option of the fake model, in the order in which it samples them.
FRACTION_BY_MODEL_FAULT = {"rate_limit": 0.15, "server_error": 0.4, "empty": 0.15, "aborted": 0.15, "truncated": 0.15}
ANSWER_FAULTS = ("empty", "aborted", "truncated")  # They have status 200, so the statistics count them as requests.
MAX_UNFINISHED_HEADS = 40
MAX_DELIVERY_DELAY_SECONDS = 3.0
DUPLICATE_DELIVERY_RATE = 0.3
BREAKING_EDIT_RATE = 0.3
PUSH_RATE = 0.3  # A push inverts the expected verdict, so that a stale result is detected.


@dataclass(frozen=True)
class FaultInjectionTest:
    """Fail requests, and duplicate and reorder deliveries: verdicts must be correct, and no breaking head may pass."""

    pulls: int = 500
    rate: float = 0.2
    postgres: str = ""
    seed: int = 0
    timeout: float = 1800

    def check_invariants(self, directory: Path) -> Iterator[Invariant]:
        with (
            create_temporary_database(self.postgres) as database_variables,
            AppStack(
                directory,
                UNLIMITED_BUDGET_VARIABLES | {"REFEREE_RETRY_DELAY": "1"} | database_variables,
                model_options=self._build_model_options(),
                seed=self.seed,
            ) as stack,
        ):
            deadline = time.monotonic() + self.timeout
            self._inject_faults(stack.github)
            workload = Workload(stack.github, repository_count=max(self.pulls // 20, 2), use_judge=True)
            with suppress(TimeoutError):
                self._open_pull_requests(workload, deadline)
            workload.wait_until_finished(deadline - time.monotonic())
            time.sleep(2 * MAX_DELIVERY_DELAY_SECONDS)  # A delayed delivery could still change a result.
            workload.wait_until_finished(deadline - time.monotonic())

            opened_count = sum(head.is_current for head in workload.heads)
            measurement = f"{opened_count} of {self.pulls}"
            yield Invariant("Pull requests opened in time", opened_count == self.pulls, measurement)
            yield from self._check_faults_occurred(stack)
            yield from workload.check_invariants()
            violations = [str(head) for head in workload.heads if head.has_duplicate_check]
            yield Invariant.from_violations(
                "Heads on which no retried write created a second check run", violations, len(workload.heads)
            )

    def _build_model_options(self) -> list[str]:
        options = []
        remaining_probability = 1.0  # The fake model samples a fault only for requests that got no earlier one.
        for name, fraction in FRACTION_BY_MODEL_FAULT.items():
            options += [f"--{name.replace('_', '-')}", str(fraction * self.rate / remaining_probability)]
            remaining_probability -= fraction * self.rate
        return options

    def _inject_faults(self, github: FakeGitHubServer) -> None:
        github.webhooks.duplicate_rate = DUPLICATE_DELIVERY_RATE
        github.webhooks.max_delay = MAX_DELIVERY_DELAY_SECONDS
        for fault, fraction in FRACTION_BY_FAULT.items():
            github.faults.inject_fault(fault, times=math.inf, rate=fraction * self.rate)

    def _open_pull_requests(self, workload: Workload, deadline: float) -> None:
        rng = Random(self.seed)
        for _ in range(self.pulls):
            workload.wait_for_capacity(MAX_UNFINISHED_HEADS, deadline)
            workload.open_pull_request(is_breaking=rng.random() < BREAKING_EDIT_RATE, from_fork=rng.random() < 0.1)
            if rng.random() < PUSH_RATE:
                head = rng.choice([head for head in workload.heads[-MAX_UNFINISHED_HEADS:] if head.is_current])
                workload.push_commit(head.pull_request, is_breaking=not head.is_breaking, force=rng.random() < 0.5)

    def _check_faults_occurred(self, stack: AppStack) -> Iterator[Invariant]:
        github_failure_count = sum(bool(request.fault) for request in stack.github.requests)
        yield self._check_failure_rate("GitHub", github_failure_count, len(stack.github.requests))

        model_stats = stack.fetch_model_stats()
        model_failure_count = sum(model_stats["faults"].values())
        answer_fault_counts = {name: model_stats["faults"].get(name, 0) for name in ANSWER_FAULTS}
        model_call_count = model_failure_count + model_stats["total"]["requests"] - sum(answer_fault_counts.values())
        yield self._check_failure_rate("Model", model_failure_count, model_call_count)
        measurement = ", ".join(f"{count} {name}" for name, count in answer_fault_counts.items())
        yield Invariant("Faulty answers with status 200", all(answer_fault_counts.values()), measurement)

        guids = [delivery.event.guid for delivery in stack.github.webhooks.deliveries]
        duplicate_count = len(guids) - len(set(guids))
        yield Invariant("Duplicate deliveries", duplicate_count > 0, f"{duplicate_count} of {len(guids)}")

    def _check_failure_rate(self, service_name: str, failure_count: int, call_count: int) -> Invariant:
        """Check that `failure_count` is at most 3 standard deviations below its expected value for `call_count`."""
        expected_count = self.rate * call_count
        min_count = expected_count - 3 * math.sqrt(expected_count)
        measurement = f"{failure_count} of {call_count} ({failure_count / (call_count or 1):.1%})"
        return Invariant(f"{service_name} calls that failed", failure_count >= min_count, measurement)
