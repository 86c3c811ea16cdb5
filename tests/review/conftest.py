from contextlib import AsyncExitStack

import pytest

from demo.model import FakeModelServer
from demo.model.serving import serve_app
from tests.support.review_fixture import ReviewFixture


@pytest.fixture
async def review_fixture(tmp_path):
    async with AsyncExitStack() as exit_stack:
        model = FakeModelServer()
        model_url = await exit_stack.enter_async_context(serve_app(model))
        yield ReviewFixture(tmp_path, exit_stack, model, model_url)
