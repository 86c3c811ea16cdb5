"""Fixtures for tests that drive a running App through the fake GitHub server."""

import itertools

import pytest

from demo.stack import AppStack
from tests.support.greeting_skill import BASE_FILES
from tests.support.stack_inspection import METRICS_TOKEN, wait_until_idle

_installation_ids = itertools.count(1)


@pytest.fixture(scope="session")
def running_stack(tmp_path_factory):
    # An automatic retry would call the model during a later test.
    environment = {"REFEREE_REVIEW_SLOTS": "4", "REFEREE_METRICS_TOKEN": METRICS_TOKEN, "REFEREE_RETRY_DELAY": "0"}
    with AppStack(tmp_path_factory.mktemp("stack"), environment) as stack:
        yield stack


@pytest.fixture
def stack(running_stack):
    """Yield the shared stack. After the test, wait until it is idle and assert that it logged no exception."""
    log_offset = len(running_stack.app.log)
    yield running_stack
    running_stack.github.faults.clear()
    wait_until_idle(running_stack)
    assert '"exception"' not in running_stack.app.log[log_offset:]


@pytest.fixture
def create_repository(stack):
    """Return a repository factory. Each repository has a separate installation, token, rate limit and budget."""

    def create_with_files(files=BASE_FILES):
        installation_id = next(_installation_ids)
        return stack.github.create_repository(f"example/skills-{installation_id}", files, installation=installation_id)

    return create_with_files


@pytest.fixture
def repository(create_repository):
    return create_repository()
