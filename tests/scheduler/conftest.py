import pytest

from tests.support.live import Live
from tests.support.schedulers import scheduling


@pytest.fixture
def live(client, namespace):
    return Live(client, namespace)


@pytest.fixture
def start(proxy, namespace):
    """`async with start()` runs a scheduler for the test's namespace, through the proxy."""
    return lambda *more, **settings: scheduling(proxy.kubeconfig, namespace, *more, **settings)


@pytest.fixture
async def scheduler(start):
    async with start() as started:
        yield started
