"""Compatibility with stored jobs. `jobs_1.jsonl` contains JOBS as release 2a9e3ac serialized them."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from bot.domain.digest import compute_digest
from bot.domain.repository import Repository
from bot.storage.job_messages import (
    Command,
    CommandName,
    PublishCheckJob,
    RerunJob,
    RunCommandJob,
    RunReviewJob,
    SyncMergeGroupJob,
    SyncPullRequestJob,
    UninstallJob,
    deserialize_job,
    serialize_job,
)
from bot.storage.legacy_inbox import drain_legacy_inbox

REPOSITORY = Repository(1, 2, "a/b", "url")
COMMAND_JOB = RunCommandJob(REPOSITORY, 3, "user", Command(CommandName.APPROVE, "id"), 4)
JOBS = [
    SyncPullRequestJob(REPOSITORY, 3, "user", "sha", True, datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)),
    SyncPullRequestJob(REPOSITORY, 3, "user", None, False),
    COMMAND_JOB,
    RerunJob(REPOSITORY, "sha", "user", (3,)),
    SyncMergeGroupJob(REPOSITORY, 3, "sha", "main", "base", "check", False),
    UninstallJob(2, (1,)),
    UninstallJob(2, None),
    RunReviewJob(REPOSITORY, "id"),
    PublishCheckJob(REPOSITORY, "sha", "check"),
]
STORED_JOBS = Path(__file__).with_name("jobs_1.jsonl").read_text().splitlines()


@pytest.mark.parametrize(("job", "stored_job"), list(zip(JOBS, STORED_JOBS, strict=True)), ids=[j.kind for j in JOBS])
def test_a_job_is_read_and_written_in_the_released_format(job, stored_job):
    assert deserialize_job(stored_job) == job
    assert json.loads(serialize_job(job).replace("+00:00", "Z")).items() >= json.loads(stored_job).items()


def test_a_command_job_has_the_released_digest():
    assert compute_digest(COMMAND_JOB, 0) == "bbe95a38ebd2d7a3cd2287cc5892c5fe"


def test_jobs_in_a_legacy_inbox_are_enqueued_once_and_in_order(tmp_path, open_database):
    with closing(sqlite3.connect(tmp_path / "referee.inbox.db", autocommit=True)) as inbox:
        inbox.execute("CREATE TABLE inbox (position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, job TEXT)")
        inbox.executemany("INSERT INTO inbox (id, job) VALUES (?, ?)", enumerate(STORED_JOBS))
    database = open_database(f"sqlite:///{tmp_path / 'referee.db'}")
    enqueued_jobs = []
    for _ in range(2):
        drain_legacy_inbox(database, lambda job, job_id: enqueued_jobs.append((int(job_id), job)))
    assert enqueued_jobs == list(enumerate(JOBS))
