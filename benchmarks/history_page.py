"""Measures the history page of a repository with many generated reviews, through the App and the fake GitHub."""

import argparse
import asyncio
import random
import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from bot.config import Config
from bot.domain.changes import ChangeKind, ChangeResult, ChangeStatus, Footprint, SideFootprint
from bot.domain.counts import PassCount
from bot.domain.files import Location
from bot.domain.outcomes import Outcome, Reason, Verdict
from bot.domain.report import PairResult, Report
from bot.domain.repository import Repository
from bot.domain.rows import Finding
from bot.domain.usage import Usage
from bot.report.approvals import build_approval
from bot.report.builder import update_verdict
from bot.storage.approvals import ApprovalStore
from bot.storage.attempts import Attempt, AttemptStore, PullRequestMetadata
from bot.storage.database import Database
from demo.stack import AppStack

SKILL_COUNT = 50
TASKS_PER_SKILL = 10
REVIEWS_PER_PULL_REQUEST = 2
HISTORY_SECONDS = 365 * 86400
REQUEST_COUNT = 20


def generate_report(review_index: int, rng: random.Random) -> Report:
    skill = f"skill-{rng.randrange(SKILL_COUNT):02}"
    pairs = []
    for task_index in range(TASKS_PER_SKILL):
        outcome, reason, count = Outcome.SAME, Reason.PASSED, PassCount(4, 4)
        if rng.random() < 0.02 * task_index:
            outcome, reason, count = Outcome.NOISY, Reason.PARENT_VARIES, PassCount(2, 4)
        elif rng.random() < 0.02:
            outcome, reason, count = Outcome.ALREADY_FAILING, Reason.ALREADY_FAILING, PassCount(0, 4)
        task_id, key = f"{skill}/task-{task_index}", f"{rng.getrandbits(128):032x}"
        pairs.append(PairResult(task_id, key, outcome, reason, "", policy_digest="", parent=count, head=count))
    hold = Finding(f"{skill}/old", str(review_index), Outcome.HELD, Reason.TASK_REMOVED, "A task was removed.")
    location = Location(f"skills/{skill}/SKILL.md", 12, 12)
    change = ChangeResult(
        skill, location, ChangeKind.ADDED, "Cites the ticket", ChangeStatus.UNTESTED, remark="No probe."
    )
    footprint = SideFootprint(40, 1000 + review_index // 10 + rng.randrange(200))
    report = Report(
        Verdict.PASS,
        "",
        pairs=tuple(pairs),
        findings=(hold,) if rng.random() < 0.2 else (),
        changes=(change,) if rng.random() < 0.3 else (),
        footprint=(Footprint(skill, footprint, footprint),),
        usage=Usage(80, 300_000, 0.19),
    )
    return update_verdict(report)


async def save_reviews(database: Database, repository: Repository, review_count: int) -> None:
    store, rng, now = AttemptStore(database, repository), random.Random(0), time.time()
    for index in range(review_count):
        pull_number = index // REVIEWS_PER_PULL_REQUEST + 1
        attempt = Attempt(
            str(repository.id),
            str(index),
            pull_number,
            f"{rng.getrandbits(160):040x}",
            "main",
            "Skill Referee",
            created_at=now - HISTORY_SECONDS * (1 - index / review_count),
            metadata=PullRequestMetadata(description="Shorten the instructions"),
        )
        report = generate_report(index, rng)
        await store.create_attempt(attempt)
        await store.save_report(attempt, report, "", should_ablate=False)
        if report.findings and rng.random() < 0.5:
            approval_store = ApprovalStore(database, attempt.repository_id, pull_number)
            await approval_store.save_approvals([build_approval(report.findings[0], "maintainer")])


def measure_page(stack: AppStack, path: str) -> None:
    durations = []
    with closing(stack.app.connect()) as connection:
        for _ in range(REQUEST_COUNT):
            start_time = time.perf_counter()
            connection.request("GET", path)
            response = connection.getresponse()
            body = response.read()
            durations.append(1000 * (time.perf_counter() - start_time))
            if response.status != 200:
                raise RuntimeError(f"{path} returned {response.status}.")
    print(f"Median {statistics.median(durations):.0f} ms, maximum {max(durations):.0f} ms, {len(body) // 1000} kB")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.history_page", description=__doc__)
    parser.add_argument("--reviews", type=int, default=10_000)
    parser.add_argument("--database-url", help="an empty database (default: a temporary SQLite file)")
    arguments = parser.parse_args()
    with TemporaryDirectory() as directory:
        database_url = arguments.database_url or f"sqlite:///{directory}/referee.db"
        environment = {"REFEREE_MODEL": "none", "REFEREE_DATABASE_URL": database_url}
        with AppStack(Path(directory), environment) as stack:
            fake_repository = stack.github.create_repository("example/skills", {"README.md": ""})
            repository = Repository(fake_repository.id, fake_repository.installation, fake_repository.name, "")
            with closing(Database(Config(_env_file=None, database_url=database_url))) as database:
                asyncio.run(save_reviews(database, repository, arguments.reviews))
            measure_page(stack, f"/repos/{repository.full_name}")


if __name__ == "__main__":
    main()
