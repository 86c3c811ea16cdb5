from sqlalchemy import select

from bot.domain.repository import Repository
from bot.storage import tables
from bot.storage.attempts import Attempt, AttemptStore
from bot.storage.retention import delete_expired_rows
from bot.storage.statements import insert_missing_rows

OLD_TIME, CUTOFF_TIME, RECENT_TIME = 1.0, 2.0, 3.0


def insert_row(database, table, **values):
    with database.engine.begin() as connection:
        insert_missing_rows(connection, table, [values])


def select_rows(database, *columns):
    with database.engine.connect() as connection:
        return connection.execute(select(*columns)).all()


async def test_the_replays_of_a_pair_expire_together(database):
    for repository_id, pair_key, index, created_at in [
        ("1", "old", 0, OLD_TIME),
        ("1", "mixed", 0, OLD_TIME),
        ("1", "mixed", 1, RECENT_TIME),
        ("2", "mixed", 0, OLD_TIME),
    ]:
        key = {"repository": repository_id, "pair": pair_key, "side": "head", "number": index}
        insert_row(database, tables.replays, **key, policy="", transcript="", created=created_at)
    await delete_expired_rows(database, CUTOFF_TIME)
    remaining_rows = select_rows(database, tables.replays.c["repository", "pair", "number"])
    assert sorted(remaining_rows) == [("1", "mixed", 0), ("1", "mixed", 1)]


async def test_old_reports_expire_except_that_of_an_open_pull_request_and_approvals_never_do(database):
    fields_by_attempt_id = {
        "recent": {"created_at": RECENT_TIME, "retired_by_job_id": "job"},
        "superseded": {"created_at": OLD_TIME, "retired_by_job_id": "job"},
        "open": {"created_at": OLD_TIME},
        "stale group": {"created_at": OLD_TIME, "merge_group_sha": "sha"},
    }
    attempt_store = AttemptStore(database, Repository(1, 1, "example/skills", ""))
    for attempt_id, fields in fields_by_attempt_id.items():
        attempt = Attempt("1", attempt_id, 1, "sha", "main", "", serialized_report="{}", **fields)
        await attempt_store.create_attempt(attempt)
    approval_key = {"repository": "1", "number": 1, "subject": "subject", "overrides": False}
    insert_row(database, tables.approvals, **approval_key, login="writer", created=OLD_TIME)
    await delete_expired_rows(database, CUTOFF_TIME)
    reports = dict(select_rows(database, tables.attempts.c["id", "report"]))
    assert reports == {"open": "{}", "recent": "{}", "superseded": None, "stale group": None}
    assert select_rows(database, tables.approvals.c.login) == [("writer",)]
