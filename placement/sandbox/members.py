"""A member cluster: a real API server and kube-scheduler, with fake nodes and a simulated autoscaler."""

import asyncio
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field

from placement.api.names import Json
from placement.kube.client import Client
from placement.kube.connection import connect
from placement.kube.errors import NotFound, NotInstalled
from placement.kube.resource import CRD, NODE
from placement.sandbox.autoscaler import SimulatedAutoscaler
from placement.sandbox.control_plane import ControlPlane
from placement.sandbox.errors import SandboxError
from placement.sandbox.fake_nodes import NOT_READY_TAINT, default_templates, node_pools, taints_of
from placement.sandbox.keeper import Child
from placement.sandbox.kinds import PROVISIONING_REQUEST, provisioning_crd
from placement.sandbox.kubelet import FakeKubelet
from placement.sandbox.programs import find

_READY_SECONDS = 120


@dataclass(frozen=True)
class MemberCluster:
    name: str
    plane: ControlPlane
    client: Client
    autoscaler: SimulatedAutoscaler
    kubelet: FakeKubelet
    _scheduler: Child
    _tasks: list[asyncio.Task[None]] = field(default_factory=list)

    def check(self) -> None:
        """Raise if any part of it has ended."""
        self.plane.check()
        self._scheduler.check()
        for task in self._tasks:
            if task.done():
                task.result()


@asynccontextmanager
async def member_cluster(
    name: str,
    *,
    templates: Sequence[Json] | None = None,
    autoscaler: bool = True,
    provisioning_api: str | None = "v1",
    crd: Json | None = None,
    admission_plugins: Sequence[str] = (),
) -> AsyncIterator[MemberCluster]:
    """Its nodes are Ready on entry. `crd` replaces our own CRD of ProvisioningRequest.

    With `autoscaler` false the simulated one acts only when its `run_once` is called.
    """
    pools = node_pools(default_templates() if templates is None else templates)
    async with AsyncExitStack() as stack:
        plane = await stack.enter_async_context(_control_plane(admission_plugins))
        program = (await asyncio.to_thread(find, "kube-scheduler"))["kube-scheduler"]
        flags = [f"--kubeconfig={plane.kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        scheduler = plane.keeper.spawn("kube-scheduler", [program, *flags])
        client = await stack.enter_async_context(connect(str(plane.kubeconfig)))
        simulated = SimulatedAutoscaler(name, client, pools)
        member = MemberCluster(name, plane, client, simulated, FakeKubelet(client), scheduler)
        stack.push_async_callback(_stop, member._tasks)
        member._tasks.append(asyncio.create_task(member.kubelet.run(), name=f"{name} kubelet"))
        if provisioning_api:
            await client.create(CRD, crd or provisioning_crd(provisioning_api))
        for pool in pools:
            for index in range(pool.minimum):
                await client.create(NODE, pool.node(index))
        try:
            async with asyncio.timeout(_READY_SECONDS):
                await _until_ready(member, serves_requests=bool(provisioning_api))
        except TimeoutError:
            raise SandboxError(f"{name} was not ready after {_READY_SECONDS} s") from None
        if autoscaler:
            await simulated.start()
            member._tasks.append(asyncio.create_task(simulated.run(), name=f"{name} autoscaler"))
        yield member


@asynccontextmanager
async def member_clusters(
    names: Sequence[str], *, templates: Sequence[Json] | None = None
) -> AsyncIterator[list[MemberCluster]]:
    """Starts as many at once as there are processors."""
    turns = asyncio.Semaphore(os.cpu_count() or 1)
    async with AsyncExitStack() as stack:

        async def start(name: str) -> MemberCluster:
            async with turns:
                return await stack.enter_async_context(member_cluster(name, templates=templates))

        async with asyncio.TaskGroup() as tasks:
            started = [tasks.create_task(start(name)) for name in names]
        yield [task.result() for task in started]


@asynccontextmanager
async def _control_plane(admission_plugins: Sequence[str]) -> AsyncIterator[ControlPlane]:
    """Started in a thread, so that several members can start at once."""
    starting = asyncio.ensure_future(asyncio.to_thread(ControlPlane(admission_plugins).__enter__))
    try:
        yield await asyncio.shield(starting)
    finally:
        await asyncio.wait([starting])  # a thread cannot be cancelled
        if not starting.exception():
            starting.result().__exit__()


async def _until_ready(member: MemberCluster, *, serves_requests: bool) -> None:
    while True:
        member.check()
        with suppress(NotInstalled, NotFound):
            if serves_requests:
                await member.client.list(PROVISIONING_REQUEST)
            nodes = await member.client.list(NODE)
            if not any(taint["key"] == NOT_READY_TAINT for node in nodes for taint in taints_of(node)):
                return
        await asyncio.sleep(0.1)


async def _stop(tasks: Sequence[asyncio.Task[None]]) -> None:
    for task in tasks:
        task.cancel()
    for outcome in await asyncio.gather(*tasks, return_exceptions=True):
        if isinstance(outcome, Exception):
            raise outcome
