import asyncio
import os
from contextlib import AsyncExitStack

import pytest

from bot.config import Config
from bot.sandbox import select_sandbox
from tests.support.replay_fixture import ReplayFixture


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in os.environ:
        if name.startswith(("REFEREE_", "OPENAI_", "ANTHROPIC_")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def any_sandbox():
    return asyncio.run(select_sandbox(Config(_env_file=None)))


@pytest.fixture
async def replay_fixture(any_sandbox):
    async with AsyncExitStack() as stack:
        yield ReplayFixture(stack, any_sandbox)
