"""Inspect and control a running AppStack: its fake model, its databases and its check runs."""

import re
from contextlib import contextmanager

import httpx
from sqlalchemy import create_engine, make_url, text

from demo.github import wait_until

http_client = httpx.Client(trust_env=False, timeout=30)
METRICS_TOKEN = "metrics-token"


def fetch_metrics(worker):
    return http_client.get(f"{worker.url}/metrics", headers={"Authorization": f"Bearer {METRICS_TOKEN}"}).text


def fetch_model_request_count(stack):
    return http_client.get(f"{stack.model.url}/stats").json()["total"]["requests"]


@contextmanager
def override_model_options(stack, **options):
    previous_options = http_client.get(f"{stack.model.url}/options").json()
    http_client.patch(f"{stack.model.url}/options", json=options)
    try:
        yield
    finally:
        http_client.patch(f"{stack.model.url}/options", json=previous_options)


def wait_for_model_request(stack, previous_count):
    """Wait until the fake model has received more than `previous_count` requests."""
    wait_until(lambda: fetch_model_request_count(stack) > previous_count, "a model call")


def execute_sql(stack, sql, sqlite_suffix=".db"):
    """Execute `sql` on the App's database and return the rows. On SQLite, `sqlite_suffix` selects the database file."""
    default_url = f"sqlite:///{stack.root_directory}/worker-1/referee.db"
    url = make_url(stack.app.environment.get("REFEREE_DATABASE_URL", default_url))
    if url.drivername != "sqlite":
        url, sql = url.set(drivername="postgresql+psycopg"), sql.replace("workflow_status", "dbos.workflow_status")
    else:
        url = url.set(database=url.database.replace(".db", sqlite_suffix))
    engine = create_engine(url)
    try:
        with engine.begin() as connection:
            return connection.execute(text(sql)).all()
    finally:
        engine.dispose()


def extract_approval_code(check):
    return re.search(r"/referee (?:approve|override) ([0-9a-f]{32})", check.summary)[1]


def wait_until_idle(stack):
    """Wait until `stack` has no unfinished job, so that a test can assert that nothing more happens."""
    unfinished_jobs_sql = "select 1 from workflow_status where status in ('ENQUEUED', 'PENDING')"
    wait_until(lambda: not execute_sql(stack, unfinished_jobs_sql, ".jobs.db"), "the App to finish its jobs")
