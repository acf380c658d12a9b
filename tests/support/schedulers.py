"""Schedulers to test: in this process, or in a real one that can be sent signals."""

import asyncio
import contextlib
import os
import re
import secrets
import sys
from pathlib import Path

import aiohttp

from placement.api import names
from placement.kube.connection import connect
from placement.scheduler.scheduler import Scheduler, Settings
from tests.support.waiting import eventually, running


@contextlib.asynccontextmanager
async def scheduling(kubeconfig, *namespaces, **settings):
    """A Scheduler with a connection of its own. The end of the block stops it as SIGTERM would."""
    async with connect(str(kubeconfig)) as client:
        scheduler, stop = Scheduler(client, Settings(namespaces, **settings)), asyncio.Event()
        async with running(scheduler.run(stop)) as task:
            yield scheduler
            stop.set()
            await asyncio.wait([task])


async def rested(scheduler):
    await eventually(lambda: scheduler.manager.at_rest)


async def known(scheduler, live, *clusters):
    await eventually(
        lambda: all(names.Ref(live.namespace, name) in scheduler.hub.inventory.clusters for name in clusters)
    )


async def digested(scheduler, live):
    """Waits until the scheduler has dealt with the namespace's Placements and slices as they are now.

    A watch is in order, so a slice that is nobody's shows that the earlier ones have arrived.
    """
    hub, marker = scheduler.hub, f"marker-{secrets.token_hex(4)}"
    foreign = {"metadata": {"namespace": live.namespace, "name": marker}, "decisions": []}
    slice_ref = names.Ref.of(await live.client.create(names.DECISION, foreign))
    await eventually(lambda: hub.slices.get(slice_ref))
    await live.delete(names.DECISION, marker)
    for obj in await live.client.list(names.PLACEMENT, live.namespace):
        await eventually(lambda obj=obj: _has_seen(hub, obj))
    await rested(scheduler)


def _has_seen(hub, obj):
    record = hub.placements.get(names.Ref.of(obj))
    return record and int(record.resource_version) >= int(obj["metadata"]["resourceVersion"])


class SchedulerProcess:
    """`placement scheduler`, as a child of the control plane's keeper, so that it cannot outlive the run."""

    command = "scheduler"

    def __init__(self, plane, kubeconfig, *arguments):
        command = ["-m", "placement", self.command, "--kubeconfig", kubeconfig, "--listen", "127.0.0.1:0", *arguments]
        env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
        self._child = plane.keeper.spawn(f"{self.command}-{secrets.token_hex(4)}", [sys.executable, *command], env=env)
        self.pid = self._child.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def log(self):
        return self._child.log.read_text()

    def kill(self):
        self._child.kill()

    def signal(self, number):
        self._child.process.send_signal(number)

    async def exit_status(self):
        await eventually(lambda: self._child.process.poll() is not None)
        return self._child.process.returncode

    async def logged(self, pattern):
        def found():
            match = re.search(pattern, self.log)
            assert match, self.log
            return match

        return await eventually(found)

    async def get(self, path):
        return await fetch((await self.logged(r"listening on ([\d.]+:\d+)"))[1], path)

    async def ready(self):
        async def is_ready():
            return (await self.get("/readyz"))[0] == 200

        await eventually(is_ready)


async def fetch(address, path):
    """The status and text of a GET."""
    async with aiohttp.ClientSession() as session, session.get(f"http://{address}{path}") as answer:
        return answer.status, await answer.text()
