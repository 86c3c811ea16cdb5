import pytest

from tests.support.sandbox_shell import open_shell


@pytest.fixture(params=["bubblewrap", "bashkit"])
async def shell(request):
    return await open_shell(request.param)


@pytest.fixture
async def bubblewrap():
    return await open_shell("bubblewrap")


@pytest.fixture
async def bashkit():
    return await open_shell("bashkit")
