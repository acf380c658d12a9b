"""The simulated autoscaler's loop. Each pass reads the cluster afresh, so it always sees its own writes."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import NoReturn

import yaml

from placement.api.names import Json, Ref
from placement.api.times import format_time
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound
from placement.kube.resource import CONFIG_MAP, NODE, POD
from placement.sandbox.autoscaler.cloud import Cloud
from placement.sandbox.autoscaler.pace import Pace
from placement.sandbox.autoscaler.requests import Requests, consumed_request
from placement.sandbox.autoscaler.scale_down import Spelling, scale_down
from placement.sandbox.autoscaler.seating import Pods, expendable, hosts_of, seat
from placement.sandbox.autoscaler.status import STATUS, describe
from placement.sandbox.fake_nodes import NodePool

log = logging.getLogger(__name__)

CONTROLS = Ref("kube-system", "simulated-autoscaler")
"""A ConfigMap through which a user sets what a test sets as attributes."""
_CHOICES = {"outOfStock": ("false", "true"), "ignoresRequests": ("false", "true"), "taints": tuple(Spelling)}
_MANAGER = "simulated-autoscaler"
_HEARTBEAT_SECONDS = 10


class SimulatedAutoscaler:
    def __init__(self, name: str, client: Client, pools: Sequence[NodePool]) -> None:
        self.ignores_requests = False
        """As a real one does without --enable-provisioning-requests."""
        self.taints = Spelling.OLD
        self.pace = Pace()
        self._name, self._client = name, client
        self._cloud = Cloud(name, client, pools, self.pace)
        self._requests = Requests(client, self._cloud, self.pace)
        self._controls = {key: str(choices[0]) for key, choices in _CHOICES.items()}
        self._status: Json = {}
        self._status_written = 0.0

    @property
    def out_of_stock(self) -> bool:
        """Each attempt to add a node fails, and puts its pool in backoff."""
        return self._cloud.out_of_stock

    @out_of_stock.setter
    def out_of_stock(self, value: bool) -> None:
        if self._cloud.out_of_stock and not value:
            self._cloud.backoffs.clear()
            self._requests.retry_now()
        self._cloud.out_of_stock = value

    async def start(self) -> None:
        await self._write(CONTROLS, self._controls)
        await self.run_once()

    async def run(self) -> NoReturn:
        logged = ""
        while True:
            await asyncio.sleep(self.pace.loop)
            try:
                await self.run_once()
            except KubeError as error:
                if str(error) != logged:
                    log.warning("%s: the simulated autoscaler will try again: %s", self._name, logged := str(error))

    async def run_once(self) -> None:
        await self._obey_controls()
        pods = await self._client.list(POD, field_selector="status.phase!=Succeeded,status.phase!=Failed")
        hosts, now = hosts_of(await self._client.list(NODE), pods), time.time()
        self._cloud.review(hosts, now)
        # Pods go before bookings, since any pod can take booked room.
        for pod in filter(_brings_nodes, pods):
            if (unseated := seat(hosts, [Pods(pod["spec"], 1)])) and await self._cloud.grow(hosts, unseated, now):
                seat(hosts, unseated)
        if not self.ignores_requests:
            await self._requests.serve(hosts, pods, now)
        await scale_down(self._client, self._cloud.pools, hosts, self.taints, self.pace, now)
        status = describe(self._cloud, [host.node for host in hosts])
        if status != self._status or now - self._status_written >= _HEARTBEAT_SECONDS:
            text = yaml.safe_dump({**status, "time": format_time(now)})
            await self._write(STATUS, {"status": f"# Written by the sandbox's simulated autoscaler.\n{text}"})
            self._status, self._status_written = status, now

    async def _obey_controls(self) -> None:
        try:
            given = (await self._client.get(CONFIG_MAP, *CONTROLS)).get("data") or {}
        except NotFound:
            given = {}
        controls = {key: str(choices[0]) for key, choices in _CHOICES.items()} | given
        for key, value in controls.items() - self._controls.items():
            if value not in _CHOICES.get(key, ()):
                known = "; ".join(f"{each}: {', '.join(choices)}" for each, choices in _CHOICES.items())
                log.warning("%s: ConfigMap %s: %s=%r is ignored. It takes %s", self._name, CONTROLS, key, value, known)
            elif key == "outOfStock":
                self.out_of_stock = value == "true"
            elif key == "ignoresRequests":
                self.ignores_requests = value == "true"
            else:
                self.taints = Spelling(value)
        self._controls = controls

    async def _write(self, ref: Ref, data: Json) -> None:
        await self._client.apply(CONFIG_MAP, {"metadata": ref._asdict(), "data": data}, field_manager=_MANAGER)


def _brings_nodes(pod: Json) -> bool:
    """One that consumes a request never does, even if there is no such request."""
    status = pod["status"]
    unschedulable = any(each.get("reason") == "Unschedulable" for each in status.get("conditions", ()))
    placed = pod["spec"].get("nodeName") or status.get("nominatedNodeName")
    return unschedulable and not (placed or expendable(pod) or consumed_request(pod))
