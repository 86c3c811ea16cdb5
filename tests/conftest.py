import os
import uuid

import pytest
lazy import psycopg
lazy from sqlalchemy import make_url

pytest_plugins = ["tests.support.app_fixtures"]

POSTGRES_URL = os.environ.get("REFEREE_TEST_POSTGRES_URL")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """Return the URL of an empty database for each backend. PostgreSQL requires REFEREE_TEST_POSTGRES_URL."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'referee.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture
def postgres_url():
    if not POSTGRES_URL:
        pytest.skip("REFEREE_TEST_POSTGRES_URL is not set")
    database_name = f"referee_test_{uuid.uuid4().hex}"
    server_url = make_url(POSTGRES_URL).set(drivername="postgresql")
    with psycopg.connect(server_url.render_as_string(hide_password=False), autocommit=True) as admin_connection:
        admin_connection.execute(f"CREATE DATABASE {database_name}")
        yield server_url.set(database=database_name).render_as_string(hide_password=False)
        admin_connection.execute(f"DROP DATABASE {database_name} WITH (FORCE)")
