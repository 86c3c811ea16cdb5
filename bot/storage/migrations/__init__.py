"""Schema upgrades with Alembic.

To change the schema, edit `bot/storage/tables.py` and add `versions/NNNN_description.py`, whose `revision` is the next
number NNNN. A new database is created from `tables.py` and runs no revision. There are no downgrades.
"""

from pathlib import Path

from sqlalchemy import Column, Connection, Engine, MetaData, String, Table, func, inspect, select
lazy import alembic.command
lazy import alembic.config

from bot.domain.errors import RefereeError
from bot.storage.tables import metadata, schema_version

SCRIPT_DIRECTORY = Path(__file__).parent
_INITIAL_REVISION = "0001"
_SCHEMA_VERSION_WITH_ALEMBIC = 2  # See revision 0002.
_ADVISORY_LOCK_KEY = 0x52454645  # An arbitrary value that all releases share.

# Declared here because importing Alembic is slow: only a database with pending revisions needs it.
_alembic_version = Table("alembic_version", MetaData(), Column("version_num", String(32), primary_key=True))


def upgrade_schema(engine: Engine, script_directory: Path = SCRIPT_DIRECTORY) -> None:
    """Upgrade the database to the last revision in `script_directory`, in one transaction.

    Several workers may call this concurrently. Raises RefereeError if a newer release has upgraded the database.
    """
    known_revisions = list_revisions(script_directory)
    head_revision = known_revisions[-1]
    with engine.connect() as connection:
        if _read_revision(connection) == head_revision:
            return
    with engine.begin() as connection:
        _acquire_migration_lock(connection)
        revision = _read_revision(connection)  # Another worker may have upgraded it before the lock was acquired.
        if revision is None and not inspect(connection).has_table(schema_version.name):
            _create_schema(connection, head_revision)
            return
        if revision is None:  # Release 2a9e3ac created it, without Alembic.
            revision = _INITIAL_REVISION
            _stamp_revision(connection, revision)
        if revision not in known_revisions:
            raise RefereeError(
                f"The database has schema revision {revision}, but the latest in this release is {head_revision}. "
                "Upgrade Skill Referee, or restore a backup."
            )
        if revision != head_revision:
            run_revisions(connection, script_directory)


def list_revisions(script_directory: Path = SCRIPT_DIRECTORY) -> list[str]:
    """Return the revision IDs in `script_directory`, oldest first. They are read from the file names."""
    return sorted(path.name.partition("_")[0] for path in script_directory.glob("versions/[0-9]*.py"))


def run_revisions(connection: Connection, script_directory: Path = SCRIPT_DIRECTORY) -> None:
    """Run the pending revisions in the open transaction of `connection`."""
    config = alembic.config.Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(script_directory).replace("%", "%%"))  # ConfigParser expands "%".
    alembic.command.upgrade(config, "head")


def _read_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_alembic_version.name):
        return None
    revision: str | None = connection.scalar(select(_alembic_version.c.version_num))
    return revision


def _create_schema(connection: Connection, head_revision: str) -> None:
    metadata.create_all(connection)
    connection.execute(schema_version.insert().values(version=_SCHEMA_VERSION_WITH_ALEMBIC))
    _stamp_revision(connection, head_revision)


def _stamp_revision(connection: Connection, revision: str) -> None:
    _alembic_version.create(connection, checkfirst=True)
    connection.execute(_alembic_version.insert().values(version_num=revision))


def _acquire_migration_lock(connection: Connection) -> None:
    """Block until no other worker is migrating. The lock is released when the transaction ends."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # Without BEGIN, the driver autocommits each DDL statement.
    else:
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK_KEY)))
