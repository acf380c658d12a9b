"""The simulated autoscaler's loop. Each pass reads the cluster afresh, so it always sees its own writes."""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NoReturn

import yaml

from placement.api.names import Json, Ref
from placement.api.times import parse_time
from placement.kube.client import Client
from placement.kube.errors import KubeError, NotFound
from placement.kube.resource import CONFIG_MAP, EVENT, NODE, POD
from placement.sandbox.autoscaler.cloud import Cloud
from placement.sandbox.autoscaler.pace import Pace
from placement.sandbox.autoscaler.requests import Requests, consumed_request
from placement.sandbox.autoscaler.scale_down import Spelling, scale_down
from placement.sandbox.autoscaler.seating import Host, Pods, expendable, hosts_of, seat
from placement.sandbox.autoscaler.status import STATUS, describe
from placement.sandbox.fake_nodes import NodePool

log = logging.getLogger(__name__)

CONTROLS = Ref("kube-system", "simulated-autoscaler")
"""A ConfigMap through which a user sets what a test sets as attributes."""
_CHOICES = {"outOfStock": ("false", "true"), "ignoresRequests": ("false", "true"), "taints": tuple(Spelling)}
_MANAGER = "simulated-autoscaler"
_HEARTBEAT_SECONDS = 10
_GO_TIME = "%Y-%m-%d %H:%M:%S.%f %z %Z"
_DELAY_ANNOTATION = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
_SECONDS = {"s": 1, "m": 60, "h": 3600}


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
        self._requests_turn = False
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
        waiting = sorted(filter(_brings_nodes, pods), key=lambda pod: -pod["spec"].get("priority", 0))
        unseated = [pod for pod in waiting if seat(hosts, [Pods(pod["spec"], 1)]) and not _is_delayed(pod, now)]
        request = None if self.ignores_requests else await self._requests.next_in_line(hosts, pods, now)
        # A pass serves either the pods or one request. Neither knows that the other is for the same workload.
        if request and (self._requests_turn or not unseated):
            await self._requests.answer(request, hosts, now)
            self._requests_turn = False
        else:
            await self._add_nodes(unseated, hosts, now)
            self._requests_turn = bool(unseated)
        await scale_down(self._client, self._cloud.pools, hosts, self.taints, self.pace, now)
        status = describe(self._cloud, [host.node for host in hosts])
        if status != self._status or now - self._status_written >= _HEARTBEAT_SECONDS:
            text = yaml.safe_dump({**status, "time": datetime.fromtimestamp(now, UTC).strftime(_GO_TIME)})
            await self._write(STATUS, {"status": f"# Written by the sandbox's simulated autoscaler.\n{text}"})
            self._status, self._status_written = status, now

    async def _add_nodes(self, pods: Sequence[Json], hosts: list[Host], now: float) -> None:
        for pod in pods:
            wanted = [Pods(pod["spec"], 1)]
            if not seat(hosts, wanted) or (await self._cloud.grow(hosts, wanted, now) and not seat(hosts, wanted)):
                about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
                event = {
                    "metadata": {"namespace": about["namespace"], "generateName": "scale-up-"},
                    "involvedObject": {"kind": "Pod", **about},
                    "reason": "TriggeredScaleUp",
                }
                await self._client.create(EVENT, event)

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


def _is_delayed(pod: Json, now: float) -> bool:
    """Such a pod is seated on nodes that are coming, and buys none."""
    delay = (pod["metadata"].get("annotations") or {}).get(_DELAY_ANNOTATION, "")
    seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(r"(\d+)([hms])(?!s)", delay))
    return now < (parse_time(pod["metadata"]["creationTimestamp"]) or 0) + seconds


def _brings_nodes(pod: Json) -> bool:
    """One that consumes a request never does, even if there is no such request."""
    status = pod["status"]
    unschedulable = any(each.get("reason") == "Unschedulable" for each in status.get("conditions", ()))
    placed = pod["spec"].get("nodeName") or status.get("nominatedNodeName")
    return unschedulable and not (placed or expendable(pod) or consumed_request(pod))
