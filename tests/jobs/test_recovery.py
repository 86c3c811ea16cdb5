"""Recovery from crashes, restarts and database outages, with one or several workers."""

import signal
import sqlite3
from contextlib import closing

from sqlalchemy import create_engine, make_url, text

from demo.github import wait_until
from demo.stack import AppStack
from tests.support.greeting_skill import BASE_FILES, README_CHANGE, REGRESSION_CHANGE, reword_skill
from tests.support.stack_inspection import (
    METRICS_TOKEN,
    execute_sql,
    fetch_metrics,
    fetch_model_request_count,
    http_client,
    override_model_options,
    wait_for_model_request,
    wait_until_idle,
)

CONCURRENCY = 2


def test_jobs_resume_and_missed_webhooks_are_redelivered_after_a_kill_and_a_stop(tmp_path, database_url):
    with AppStack(tmp_path, {"REFEREE_DATABASE_URL": database_url, "REFEREE_CONCURRENCY": str(CONCURRENCY)}) as stack:
        repository = stack.github.create_repository(
            "example/skills", BASE_FILES | {".github/referee.yml": "ablation: false\n"}
        )
        with override_model_options(stack, latency=0.2):
            pull_request = repository.open_pull_request(REGRESSION_CHANGE)
            wait_for_model_request(stack, 6)
            stack.app.kill()
            replays_at_kill = execute_sql(stack, "select side, number, pair, transcript, created from replays")
            missed_pull_request = repository.open_pull_request(README_CHANGE)
            missed_pull_request.emit_pull_request_event("assigned")
            initial_request_count = fetch_model_request_count(stack)
            stack.app.start()
            wait_for_model_request(stack, initial_request_count)
            assert stack.app.stop() == 0
            assert not pull_request.checks[-1].completed
        backdate_jobs_sql = "update workflow_status set created_at = 1 where status = 'SUCCESS' returning 1"
        assert execute_sql(stack, backdate_jobs_sql, ".jobs.db")
        stack.app.start()
        wait_until(
            lambda: not execute_sql(stack, "select 1 from workflow_status where created_at = 1", ".jobs.db"), "expiry"
        )
        assert missed_pull_request.wait_for_check().conclusion == "success"
        wait_until_idle(stack)
        assert [run.conclusion for run in pull_request.checks] == ["failure"]
        replays = execute_sql(stack, "select side, number, pair, transcript, created from replays")
        assert set() < set(replays_at_kill) < set(replays)
        assert stack.fetch_model_stats()["agent"]["requests"] <= len(replays) + 2 * CONCURRENCY
        assert '"exception"' not in stack.app.log
        assert {
            delivery.event.payload["action"] for delivery in stack.github.webhooks.deliveries if delivery.redelivery
        } == {"opened"}


def test_a_takeover_is_retried_after_a_database_error(tmp_path):
    with (
        AppStack(tmp_path) as stack,
        closing(sqlite3.connect(tmp_path / "worker-1/referee.jobs.db")) as jobs_connection,
    ):
        with override_model_options(stack, latency=600):
            pull_request = stack.github.create_repository("example/skills", BASE_FILES).open_pull_request(
                reword_skill()
            )
            wait_for_model_request(stack, 0)
            stack.app.stop()
        (tmp_path / "worker-1/worker-0.lock").unlink()  # forces a new worker ID on restart
        jobs_connection.execute(
            "create trigger injected_error before update on workflow_status "
            "when old.status = 'PENDING' and new.status = 'ENQUEUED' "
            "begin select raise(abort, 'transient error'); end"
        )
        stack.app.start()
        wait_until(lambda: "transient error" in stack.app.log, "a takeover attempt")
        jobs_connection.execute("drop trigger injected_error")
        assert pull_request.wait_for_check().conclusion == "success"
        wait_until(lambda: len(execute_sql(stack, "select 1 from workers")) == 1, "the old worker to be deleted")


def test_workers_cancel_and_take_over_each_others_reviews_and_survive_a_database_outage(tmp_path, postgres_url):
    with AppStack(
        tmp_path, {"REFEREE_DATABASE_URL": postgres_url, "REFEREE_METRICS_TOKEN": METRICS_TOKEN}, workers=2
    ) as stack:
        repository = stack.github.create_repository("example/skills", BASE_FILES)

        def find_busy_worker():
            return next(worker for worker in stack.workers if "reviews_running 1.0" in fetch_metrics(worker))

        with override_model_options(stack, latency=600):
            pull_request = repository.open_pull_request(reword_skill())
            wait_for_model_request(stack, 0)
            stack.route_webhooks(*set(stack.workers) - {find_busy_worker()})
            pull_request.force_push(README_CHANGE)
            wait_until_idle(stack)

            initial_request_count = fetch_model_request_count(stack)
            pull_request.push_commit(reword_skill("terse"))
            wait_for_model_request(stack, initial_request_count)
            stalled_worker = find_busy_worker()
            stalled_worker.process.send_signal(signal.SIGSTOP)  # simulates an unreachable host
        assert pull_request.wait_for_check().conclusion == "success"
        stalled_worker.process.send_signal(signal.SIGCONT)
        wait_until(
            lambda: "reviews_running 0.0" in fetch_metrics(stalled_worker),
            "the stalled worker to abandon its review",
        )
        stalled_worker.kill()
        assert len(pull_request.checks) == 1

        (remaining_worker,) = set(stack.workers) - {stalled_worker}
        stack.route_webhooks(remaining_worker)
        set_connections_allowed(postgres_url, allowed=False)
        assert http_client.get(f"{remaining_worker.url}/healthz").status_code == 503
        late_pull_request = repository.open_pull_request({"NOTES.md": "Late\n"})
        failed_delivery = stack.github.webhooks.deliveries[-1]
        assert failed_delivery.status == 503
        set_connections_allowed(postgres_url, allowed=True)
        assert stack.github.webhooks.deliver_event(failed_delivery.event).ok
        assert late_pull_request.wait_for_check().conclusion == "success"
        assert http_client.get(f"{remaining_worker.url}/healthz").status_code == 200


def set_connections_allowed(database_url, *, allowed):
    url = make_url(database_url)
    engine = create_engine(url.set(drivername="postgresql+psycopg", database="postgres"), isolation_level="AUTOCOMMIT")
    with engine.connect() as connection:
        connection.execute(text(f"alter database {url.database} allow_connections {allowed}"))
        connection.execute(
            text(f"select pg_terminate_backend(pid) from pg_stat_activity where datname = '{url.database}'")
        )
    engine.dispose()
