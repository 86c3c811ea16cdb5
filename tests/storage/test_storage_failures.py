"""What users see when the database is locked or the disk is full."""

import asyncio
import json
import logging
import resource
import shutil
import sqlite3
import sys
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import event

from bot.config import Config
from bot.jobs.json_logging import JsonLogFormatter
from bot.storage import database as database_module
from bot.storage.database import DATABASE_OUTAGE_ERRORS, Database
from demo.stack import AppStack
from handlers import cli, monitoring
from handlers.cli import doctor
from tests.support.stack_inspection import http_client


@pytest.fixture
def locked_config(tmp_path, monkeypatch):
    """Yield the configuration of a database whose write lock another connection holds."""
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_SECONDS", 0.3)
    monkeypatch.setattr(database_module, "SLOW_TRANSACTION_SECONDS", 0.05)
    config = Config(_env_file=None, data_dir=tmp_path)
    Database(config).close()
    with closing(sqlite3.connect(tmp_path / "referee.db", autocommit=True)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield config


async def test_queued_transactions_share_one_lock_timeout_and_one_warning(locked_config, caplog):
    with closing(Database(locked_config)) as database:
        driver_errors = []
        event.listen(database.engine, "handle_error", driver_errors.append)
        errors = await asyncio.gather(*(database.check_connection() for _ in range(20)), return_exceptions=True)
    assert all(isinstance(error, DATABASE_OUTAGE_ERRORS) for error in errors)
    assert len(driver_errors) == 1
    assert caplog.text.count("may be locked by another process") == 1


def test_a_command_reports_a_locked_database_in_one_line(locked_config, monkeypatch, capsys):
    def write_to_database():
        with closing(Database(locked_config)) as database:
            asyncio.run(database.check_connection())

    monkeypatch.setattr(doctor, "run_command", write_to_database)
    assert cli.main(["doctor"]) == 2
    assert capsys.readouterr().err.startswith("referee: The database is locked: another process")


def test_doctor_reports_a_locked_database_and_continues(locked_config, monkeypatch, capsys):
    monkeypatch.setattr(doctor, "load_config", lambda: locked_config)
    assert cli.main(["doctor"]) == 2
    output = capsys.readouterr()
    assert "cannot be written: database is locked" in output.out
    assert "App:" in output.out
    assert "Traceback" not in output.err


def test_a_full_database_is_logged_without_a_traceback(open_database, tmp_path):
    with open_database(f"sqlite:///{tmp_path}/referee.db").engine.connect() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count = 1")
        with pytest.raises(DATABASE_OUTAGE_ERRORS) as error_info:
            connection.exec_driver_sql("INSERT INTO memos VALUES ('1', 'key', zeroblob(1000000), 0)")
    record = logging.makeLogRecord({"msg": "Could not store", "exc_info": (error_info.type, error_info.value, None)})
    fields = json.loads(JsonLogFormatter([]).format(record))
    assert fields["cause"] == "The database is unavailable: database or disk is full"
    assert "exception" not in fields


async def test_the_health_check_fails_without_free_disk_space(tmp_path, monkeypatch):
    monkeypatch.setattr(monitoring, "MIN_FREE_DISK_BYTES", shutil.disk_usage(tmp_path).total + 1)
    site = SimpleNamespace(config=Config(_env_file=None, data_dir=tmp_path))
    response = await monitoring.serve_health_check(
        SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(site=site)))
    )
    assert (response.status_code, response.body) == (503, b"The disk of REFEREE_DATA_DIR is full.\n")


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit is specific to Linux")
def test_the_server_is_unhealthy_while_it_cannot_write(tmp_path):
    with AppStack(tmp_path, {"REFEREE_MODEL": "none"}) as stack:
        for size_limit, expected_status in ((1, 503), (resource.RLIM_INFINITY, 200)):
            resource.prlimit(stack.app.process.pid, resource.RLIMIT_FSIZE, (size_limit, resource.RLIM_INFINITY))
            assert http_client.get(f"{stack.app.url}/healthz").status_code == expected_status
