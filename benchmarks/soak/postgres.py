"""A temporary PostgreSQL database for a soak test."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from sqlalchemy import make_url


@contextmanager
def create_temporary_database(server_url: str) -> Iterator[dict[str, str]]:
    """Create a database on `server_url`, yield the App's environment variables for it, and drop it on exit.

    If `server_url` is empty, yield no variables, so that the App uses SQLite.
    """
    if not server_url:
        yield {}
        return
    database_name = f"referee_soak_{uuid.uuid4().hex}"
    database_url = make_url(server_url).set(database=database_name)
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database_name}")
        try:
            yield {"REFEREE_DATABASE_URL": database_url.render_as_string(hide_password=False)}
        finally:
            connection.execute(f"DROP DATABASE {database_name} WITH (FORCE)")
