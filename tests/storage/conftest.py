from contextlib import ExitStack, closing

import pytest

from bot.config import Config
from bot.storage.database import Database


@pytest.fixture
def open_database():
    """A function that opens the database at a URL. Each database is closed after the test."""
    with ExitStack() as exit_stack:
        yield lambda url: exit_stack.enter_context(closing(Database(Config(_env_file=None, database_url=url))))


@pytest.fixture
def database(database_url, open_database):
    return open_database(database_url)
