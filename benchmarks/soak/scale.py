"""`python -m benchmarks.soak scale`."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.soak.invariants import Invariant
from benchmarks.soak.postgres import create_temporary_database
from benchmarks.soak.replays import (
    NumberingModelServer,
    check_repeated_replays,
    check_replay_attribution,
    load_replay_records,
)
from benchmarks.soak.workload import UNLIMITED_BUDGET_VARIABLES, Workload
from demo.github import wait_until
from demo.stack import AppStack

MIN_SPEEDUP = 1.8
# A harmless review takes two replays, so a worker finishes one review per model latency.
REPLAYS_PER_WORKER = 2
REVIEWS_PER_WORKER = 4
WORKER_VARIABLES = UNLIMITED_BUDGET_VARIABLES | {
    "REFEREE_CONCURRENCY": str(REPLAYS_PER_WORKER),
    "REFEREE_REVIEW_SLOTS": str(REVIEWS_PER_WORKER),
}


@dataclass(frozen=True)
class ScaleOutTest:
    """With model latency as the bottleneck, two workers must give 1.8 times the throughput, and survive a kill."""

    postgres: str
    reviews: int = 20  # The number that is timed, per worker.
    latency: float = 2.0
    timeout: float = 300

    def check_invariants(self, directory: Path) -> Iterator[Invariant]:
        model = NumberingModelServer(self.latency)
        with (
            create_temporary_database(self.postgres) as database_variables,
            model.serve_in_thread() as model_variables,
            AppStack(directory, WORKER_VARIABLES | database_variables | model_variables) as stack,
        ):
            workload = Workload(stack.github, repository_count=4)
            one_worker_rate = self._measure_reviews_per_minute(workload, worker_count=1)
            second_worker = stack.add_worker()
            two_worker_rate = self._measure_reviews_per_minute(workload, worker_count=2)
            speedup = two_worker_rate / one_worker_rate
            measurement = f"{speedup:.2f} ({one_worker_rate:.1f} and {two_worker_rate:.1f} reviews per minute)"
            yield Invariant(f"Speedup with two workers, at least {MIN_SPEEDUP}", speedup >= MIN_SPEEDUP, measurement)

            for index in range(2 * REVIEWS_PER_WORKER):
                workload.open_pull_request(is_breaking=index == 0)
            wait_until(lambda: _count_in_flight(model) > REPLAYS_PER_WORKER, "replays on both workers", self.timeout)
            second_worker.kill()
            kill_time = time.time()
            stack.route_webhooks(stack.app)
            workload.wait_until_finished(self.timeout)

            unfinished_count = workload.unfinished_count
            measurement = f"{unfinished_count} unfinished {time.time() - kill_time:.0f} s after the kill"
            yield Invariant("The remaining worker finished every review", unfinished_count == 0, measurement)
            yield from workload.check_invariants()
            records = load_replay_records(stack.app.environment)
            yield check_replay_attribution(model.responses, records)
            yield check_repeated_replays(model.responses, records, [kill_time])

    def _measure_reviews_per_minute(self, workload: Workload, worker_count: int) -> float:
        """Return the throughput while `worker_count` workers are saturated, which excludes ramp-up and ramp-down."""
        ramp_count = worker_count * REVIEWS_PER_WORKER
        timed_count = worker_count * self.reviews
        heads = [workload.open_pull_request() for _ in range(timed_count + 2 * ramp_count)]
        end_times = sorted(head.pull_request.wait_for_check(timeout=self.timeout).completed or 0 for head in heads)
        return 60 * timed_count / (end_times[ramp_count + timed_count] - end_times[ramp_count])


def _count_in_flight(model: NumberingModelServer) -> int:
    """Count the requests to `model` that have more than a quarter of its latency remaining."""
    threshold_time = time.time() + model.options.latency / 4
    return sum(response.response_time > threshold_time for response in model.responses)
