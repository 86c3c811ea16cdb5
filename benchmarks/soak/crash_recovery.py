"""`python -m benchmarks.soak kills`."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random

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

MODEL_LATENCY_SECONDS = 0.1
CONCURRENT_REVIEW_COUNT = 3  # Replenished after each restart.
MAX_REQUESTS_BETWEEN_KILLS = 120  # To GitHub and the model: about 1.5 reviews of a breaking edit.


@dataclass(frozen=True)
class CrashRecoveryTest:
    """Send SIGKILL at random points: every verdict must be correct, and only in-flight replays may run again."""

    kills: int = 100
    postgres: str = ""
    seed: int = 0
    timeout: float = 300

    def check_invariants(self, directory: Path) -> Iterator[Invariant]:
        model = NumberingModelServer(MODEL_LATENCY_SECONDS)
        rng = Random(self.seed)
        with (
            create_temporary_database(self.postgres) as database_variables,
            model.serve_in_thread() as model_variables,
            AppStack(directory, UNLIMITED_BUDGET_VARIABLES | database_variables | model_variables) as stack,
        ):
            workload = Workload(stack.github, repository_count=2, task_count=2, use_judge=True)
            kill_times = []
            mid_review_kill_count = 0
            for _ in range(self.kills):
                while workload.unfinished_count < CONCURRENT_REVIEW_COUNT:
                    workload.open_pull_request(is_breaking=rng.random() < 0.5)
                _wait_for_requests(stack, model, workload, rng.randrange(MAX_REQUESTS_BETWEEN_KILLS))
                time.sleep(rng.uniform(0, MODEL_LATENCY_SECONDS))
                if workload.unfinished_count:
                    mid_review_kill_count += 1
                stack.app.kill()
                kill_times.append(time.time())
                if rng.random() < 0.2:
                    workload.open_pull_request(is_breaking=rng.random() < 0.5)  # Its webhook delivery fails.
                stack.app.start()
            workload.wait_until_finished(self.timeout)
            stack.app.stop()

            records = load_replay_records(stack.app.environment)
            measurement = f"{mid_review_kill_count} of {self.kills}"
            yield Invariant("Kills during a review", 2 * mid_review_kill_count >= self.kills, measurement)
            yield from workload.check_invariants()
            yield check_replay_attribution(model.responses, records)
            yield check_repeated_replays(model.responses, records, kill_times)


def _wait_for_requests(stack: AppStack, model: NumberingModelServer, workload: Workload, request_count: int) -> None:
    """Wait until the App has made `request_count` more requests, or has finished `workload`.

    Counting requests instead of seconds distributes the kills equally on slow and fast machines.
    """

    def count_requests() -> int:
        return len(stack.github.requests) + model.stats["total"]["requests"]

    target_count = count_requests() + request_count
    with suppress(TimeoutError):
        wait_until(lambda: count_requests() >= target_count or not workload.unfinished_count, "requests", timeout=30)
