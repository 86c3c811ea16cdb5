"""Schema creation and upgrades, on each database."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, make_url
from sqlalchemy.exc import DBAPIError

from bot.domain.errors import RefereeError
from bot.storage import tables
from bot.storage.database import create_database_engine
from bot.storage.migrations import SCRIPT_DIRECTORY, list_revisions, run_revisions, upgrade_schema
from bot.storage.schemas import serialize_value
from tests.report.sample_reports import build_blocked_report

HEAD_REVISION = list_revisions()[-1]
ADD_COLUMN = "ALTER TABLE memos ADD COLUMN note TEXT"
INSERT_CACHE_ENTRY = "INSERT INTO memos VALUES ('1', 'key', 'retained', 0)"


@pytest.fixture
def engine(database_url):
    """An engine for an empty database."""
    engine = create_database_engine(make_url(database_url.replace("postgresql:", "postgresql+psycopg:")))
    yield engine
    engine.dispose()


def execute_sql(engine, *statements):
    with engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def select_rows(engine, query):
    with engine.connect() as connection:
        return connection.exec_driver_sql(query).all()


def create_version_1_schema(engine):
    script = Path(__file__).with_name("schema_1.sql").read_text()
    if engine.name == "sqlite":
        script = script.replace("DOUBLE PRECISION", "DOUBLE")  # The type name that the release used on SQLite.
    execute_sql(engine, *script.split(";")[:-1])


def create_future_revisions(directory, *statements):
    """Return a copy of the script directory with one more revision for each of `statements`."""
    script_directory = shutil.copytree(SCRIPT_DIRECTORY, directory / "100% migrations")
    for statement in statements:
        parent = list_revisions(script_directory)[-1]
        revision = f"{int(parent) + 1:04}"
        (script_directory / f"versions/{revision}_test.py").write_text(
            f"from alembic import op\nrevision = {revision!r}\ndown_revision = {parent!r}\n"
            f"def upgrade():\n    op.execute({statement!r})\n"
        )
    return script_directory


def get_column_names(engine, table_name):
    return {column["name"] for column in inspect(engine).get_columns(table_name)}


def assert_schema_is_current(engine):
    with engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
    # Alembic compares neither primary keys nor the conditions of partial indexes.
    inspector = inspect(engine)
    for table in tables.metadata.sorted_tables:
        assert inspector.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.c.keys()
        reflected_indexes = {index["name"]: index for index in inspector.get_indexes(table.name)}
        for index in table.indexes:
            option = f"{engine.name}_where"
            condition = reflected_indexes[index.name].get("dialect_options", {}).get(option)
            expected_condition = index.dialect_kwargs.get(option)
            if expected_condition is None:
                assert condition is None
            else:
                assert str(condition).strip("()") == str(expected_condition).replace(f"{table.name}.", "")
    assert select_rows(engine, "SELECT * FROM alembic_version") == [(HEAD_REVISION,)]
    assert select_rows(engine, "SELECT * FROM schema_version") == [(2,)]  # Release 2a9e3ac rejects a version above 1.


def test_file_names_list_the_revisions_in_dependency_order():
    revisions_newest_first = [script.revision for script in ScriptDirectory(SCRIPT_DIRECTORY).walk_revisions()]
    assert list_revisions() == revisions_newest_first[::-1]
    assert ScriptDirectory(SCRIPT_DIRECTORY).get_heads() == [HEAD_REVISION]


def test_the_revisions_create_exactly_the_declared_tables(engine):
    with engine.begin() as connection:
        run_revisions(connection)
    assert_schema_is_current(engine)


@pytest.mark.parametrize("is_version_1", [False, True])
def test_workers_that_start_concurrently_migrate_once(engine, database_url, open_database, is_version_1):
    if is_version_1:
        create_version_1_schema(engine)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(open_database, [database_url] * 4))
    assert_schema_is_current(engine)


def test_a_version_1_database_is_adopted_with_its_data(engine):
    create_version_1_schema(engine)
    execute_sql(engine, INSERT_CACHE_ENTRY)
    upgrade_schema(engine)
    assert_schema_is_current(engine)
    assert select_rows(engine, "SELECT value FROM memos") == [("retained",)]


def test_stored_reports_are_summarized_and_an_unreadable_one_does_not_stop_the_upgrade(engine):
    create_version_1_schema(engine)
    reports = {"readable": serialize_value(build_blocked_report()), "unreadable": "{}", "expired": None}
    with engine.begin() as connection:
        for number, (attempt_id, report) in enumerate(reports.items()):
            row = dict.fromkeys(("repository", "merge_group", "head", "base_ref", "check_name", "stage"), "")
            row |= {"id": attempt_id, "page": attempt_id, "number": number, "report": report}
            row |= {"again": False, "draft": False, "starts": 1, "created": 0}
            connection.execute(tables.attempts.insert().values(row))
    upgrade_schema(engine)
    assert select_rows(engine, "SELECT attempt, verdict FROM review_summaries") == [("readable", "block")]
    assert dict(select_rows(engine, "SELECT id, report FROM attempts")) == reports


def test_a_revision_runs_once_and_retains_data_and_an_older_release_then_rejects_the_database(engine, tmp_path):
    upgrade_schema(engine)
    execute_sql(engine, INSERT_CACHE_ENTRY)
    script_directory = create_future_revisions(tmp_path, ADD_COLUMN)
    for _ in range(2):
        upgrade_schema(engine, script_directory)
    assert select_rows(engine, "SELECT value, note FROM memos") == [("retained", None)]
    with pytest.raises(RefereeError, match="Upgrade Skill Referee"):
        upgrade_schema(engine)


def test_a_failing_revision_rolls_back_the_whole_upgrade(engine, tmp_path):
    create_version_1_schema(engine)
    script_directory = create_future_revisions(tmp_path, ADD_COLUMN, "ALTER TABLE missing ADD COLUMN note TEXT")
    with pytest.raises(DBAPIError):
        upgrade_schema(engine, script_directory)
    assert "note" not in get_column_names(engine, "memos")
    assert not inspect(engine).has_table("alembic_version")
    assert select_rows(engine, "SELECT * FROM schema_version") == [(1,)]
    upgrade_schema(engine)
    assert_schema_is_current(engine)


def test_opening_a_new_or_current_database_does_not_import_alembic(database_url):
    script = (
        "import sys\n"
        "from bot.config import Config\n"
        "from bot.storage.database import Database\n"
        "for _ in range(2):\n"
        "    Database(Config(_env_file=None, database_url=sys.argv[1])).close()\n"
        "assert 'alembic' not in sys.modules\n"
    )
    subprocess.run([sys.executable, "-c", script, database_url], check=True, cwd=Path(__file__).parents[2])
