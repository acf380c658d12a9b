import asyncio
import logging
import time

import pytest
from prometheus_client import REGISTRY

from placement.kube.errors import Conflict, Unreachable
from placement.kube.queue import WorkQueue
from tests.support.waiting import eventually, running


class Work:
    """Records keys. It waits while the gate is closed, then raises the next of `errors`."""

    def __init__(self, *errors):
        self.keys, self.errors, self.gate = [], list(errors), asyncio.Event()
        self.gate.set()

    async def __call__(self, key):
        self.keys.append(key)
        await self.gate.wait()
        if self.errors:
            raise self.errors.pop(0)


@pytest.fixture
def queue():
    return WorkQueue("test", tenant=lambda key: key[0])


@pytest.mark.parametrize(
    ("added", "expected"),
    [
        pytest.param("a1:0 a2:0 a1:0", "a1 a2", id="a key is queued once"),
        pytest.param("a1:1 a2:0", "a2 a1", id="a lower lane goes first"),
        pytest.param("a1:1 a2:1 a2:0", "a2 a1", id="adding again promotes"),
        pytest.param("a1:0 a2:0 a1:1", "a1 a2", id="adding again never demotes"),
        pytest.param("a1:0 a2:0 a3:0 b1:0 c1:0 b2:0", "a1 b1 c1 a2 b2 a3", id="tenants take turns"),
    ],
)
async def test_order(queue, added, expected):
    for entry in added.split():
        queue.add(entry[:2], int(entry[3]))
    async with running(queue.run(work := Work(), workers=1)):
        await queue.drained()
    assert work.keys == expected.split()


async def test_a_key_in_work_waits_for_that_work_to_end(queue):
    (work := Work()).gate.clear()
    async with running(queue.run(work, workers=4)):
        queue.add("a1")
        await eventually(lambda: work.keys)
        for key in ("a1", "a1", "b1"):
            queue.add(key)
        await eventually(lambda: "b1" in work.keys)
        assert (work.keys, len(queue), queue.idle) == (["a1", "b1"], 1, False)
        work.gate.set()
        await queue.drained()
    assert work.keys == ["a1", "b1", "a1"]


async def test_a_key_has_one_timer(queue):
    for key in ("cancelled", "forgotten", "postponed"):
        queue.add_at(key, time.time() + 0.1)
    queue.add_at("cancelled", None)
    queue.forget("forgotten")
    queue.add_at("postponed", time.time() + 3600)
    queue.add_at("advanced", time.time() + 3600)
    queue.add_at("advanced", time.time() + 0.2)
    async with running(queue.run(work := Work(), workers=1)):
        await eventually(lambda: work.keys)
    assert work.keys == ["advanced"]


async def test_failures_are_logged_by_kind_and_retried(queue, caplog):
    caplog.set_level(logging.DEBUG, "placement.kube.queue")
    work = Work(ValueError("a bug"), Unreachable("no hub"), Conflict(409, "Conflict", "changed"))
    queue.add("a1")
    async with running(queue.run(work, workers=2)):
        await eventually(lambda: len(work.keys) == 4)
    logged = [(record.levelname, bool(record.exc_info)) for record in caplog.records]
    assert logged == [("ERROR", True), ("WARNING", False), ("DEBUG", False)]
    caplog.clear()


async def test_adding_cuts_a_backoff_short(queue, monkeypatch):
    monkeypatch.setattr("placement.kube.queue.backoff", lambda *_: 3600)
    async with running(queue.run(work := Work(Unreachable("no hub")), workers=1)):
        for _ in range(2):
            queue.add("a1")
            await queue.drained()
    assert work.keys == ["a1", "a1"]


async def test_a_paused_queue_keeps_its_keys(queue):
    queue.pause()
    queue.add("a1")
    async with running(queue.run(work := Work(), workers=2)):
        await eventually(lambda: REGISTRY.get_sample_value("placement_queue_oldest_seconds", {"queue": "test"}) > 0.02)
        assert (work.keys, REGISTRY.get_sample_value("placement_queue_depth", {"queue": "test"})) == ([], 1)
        queue.resume()
        await queue.drained()
    assert work.keys == ["a1"]


@pytest.mark.parametrize(("grace", "finishes"), [(60, True), (0, False)])
async def test_stopping_waits_for_work_in_flight_within_the_grace(queue, grace, finishes):
    (work := Work(Unreachable("reached the end"))).gate.clear()
    queue.add("a1")
    queue.add("a2")
    async with running(queue.run(work, workers=1)) as run:
        await eventually(lambda: work.keys)
        if finishes:
            asyncio.get_running_loop().call_soon(work.gate.set)
        await queue.stop(grace)
        await run
    assert (work.keys, not work.errors) == (["a1"], finishes)
