"""Each worker has one real API server. It starts when a test first needs it."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import HealthCheck, settings

from placement.engine import beginning
from placement.kube import informer, queue
from placement.kube.connection import connect
from placement.sandbox.control_plane import ControlPlane
from tests.support.cluster import create_namespace, empty_namespace, prepare_hub
from tests.support.proxy import Proxy

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.fixture(autouse=True)
def no_unexpected_errors(caplog):
    """Queues and informers survive a bug by logging it, which must not pass for success.

    A test that causes such an error on purpose ends with `caplog.clear()`.
    """
    yield
    records = [record for phase in ("setup", "call", "teardown") for record in caplog.get_records(phase)]
    ours = [record for record in records if record.name.startswith("placement")]
    assert [record.getMessage() for record in ours if record.levelno >= logging.ERROR] == []


@pytest.fixture(autouse=True)
def short_backoffs(monkeypatch):
    """A few faults in a row would otherwise leave a test idle for up to 30 s, which is all that `eventually` waits."""
    monkeypatch.setattr(informer, "_LONGEST_RETRY", 0.5)
    monkeypatch.setattr(queue, "_CONFLICT_RETRY", (queue._CONFLICT_RETRY[0], 0.5))
    monkeypatch.setattr(queue, "_FAILURE_RETRY", (queue._FAILURE_RETRY[0], 2.0))


@pytest.fixture(autouse=True)
def inventories_are_filled_at_once(request, monkeypatch):
    """Every test on an API server starts with a new inventory, for which a first decision would wait seconds."""
    if "hub" in request.fixturenames and "filling" not in request.node.name:
        monkeypatch.setattr(beginning, "FILLING_SECONDS", 0)


@pytest.fixture(scope="session")
def control_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="session")
def hub(control_plane):
    """The control plane, with the CRDs applied."""
    with ThreadPoolExecutor(1) as pool:  # asyncio.run would unset this thread's event loop
        pool.submit(asyncio.run, prepare_hub(control_plane)).result()
    return control_plane


@pytest.fixture
async def client(hub):
    async with connect(str(hub.kubeconfig)) as connected:
        yield connected


@pytest.fixture
async def new_namespace(client):
    """`await new_namespace(labels)` makes a namespace, which is emptied of the hub's kinds after the test."""
    created = []

    async def create(labels=None):
        created.append(name := await create_namespace(client, labels))
        return name

    yield create
    for name in created:
        await empty_namespace(client.direct(), name)


@pytest.fixture
async def namespace(new_namespace):
    return await new_namespace()


@pytest.fixture
async def proxy(hub, tmp_path):
    async with Proxy(hub, tmp_path) as started:
        yield started


@pytest.fixture
async def proxied(proxy):
    """A client whose requests go through `proxy`."""
    async with connect(str(proxy.kubeconfig)) as connected:
        yield connected
