"""Keeps the census up to date from the member's API server."""

import asyncio
from collections.abc import Callable, Mapping
from typing import NoReturn

from placement.agent.capacity.census import Census
from placement.agent.capacity.nodes import read_node
from placement.agent.capacity.pods import Pod, read_pod
from placement.agent.capacity.report import build_report
from placement.agent.capacity.settings import Settings
from placement.agent.capacity.sources import Sources
from placement.api import names
from placement.api.demand import Replica
from placement.api.names import Json
from placement.engine.fleet.resources import UsageKey, shape_of
from placement.kube.client import Client
from placement.kube.errors import KubeError
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup
from placement.kube.resource import NODE, POD, BuiltIn

PLACEHOLDER_LABEL = f"{names.GROUP}/placeholder"
"""Pods with it do not count as using room."""

# One watch for bound and unbound pods. Between two, a pod that is being bound would be in neither for a moment.
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"


class Capacity:
    """`on_change` is called when an answer may have changed, and when `synced` has. It must be cheap.

    `on_arrival` is called with the key of a pod that is new, or has changed; without one, with ("", its names).
    """

    def __init__(
        self,
        member: Client,
        management: Client | None,
        settings: Settings,
        *,
        on_change: Callable[[], None],
        on_arrival: Callable[[UsageKey], None] = lambda _: None,
    ) -> None:
        self._settings, self._on_change, self._on_arrival = settings, on_change, on_arrival
        self._census = Census()
        self._sources = Sources(member, management or member, settings, self._census, on_change)
        self._nodes_known = asyncio.Event()
        self._informers = InformerGroup(member, self._take, self._on_state)
        self._nodes = self._informers.add(NODE)
        self._informers.add(POD, label_selector=f"!{PLACEHOLDER_LABEL}", field_selector=_UNFINISHED)

    @property
    def synced(self) -> bool:
        """Until it is, the answers may be incomplete."""
        return self._informers.synced and self._sources.answered

    @property
    def error(self) -> KubeError | None:
        """Why the Nodes or the Pods cannot be followed."""
        return next(iter(self._informers.errors), None)

    @property
    def scaling_up(self) -> bool:
        """Cluster Autoscaler says that nodes are on their way."""
        return self._sources.scaling_up

    @property
    def tolerates_requested(self) -> bool:
        return self._census.tolerates_requested

    @tolerates_requested.setter
    def tolerates_requested(self, value: bool) -> None:
        self._census.tolerates_requested = value

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._informers.run())
            tasks.create_task(self._sources.run(self._nodes_known), name="headroom")
        raise AssertionError("the watches never end")

    def report(self) -> Json:
        """The `pools` and `usage` of a MemberStatus. The same cluster gives the same report."""
        return build_report(self._census, self._sources.headroom(), self._settings.pool_labels)

    def landed(self, namespace: str, placement_key: str) -> int:
        """How many of its pods are bound."""
        return self._census.landed((namespace, placement_key))

    def waiting(self, namespace: str, placement_key: str) -> int:
        """How many of its pods an autoscaler would add nodes for."""
        return self._census.asking[namespace, placement_key]

    def has_pods(self, namespace: str, placement_key: str) -> bool:
        return (key := (namespace, placement_key)) in self._census.usage or key in self._census.unbound

    def keyless(self, name: str) -> Mapping[tuple[str, str], Pod]:
        """The pods without a placement key whose namespace or app has this name."""
        return self._census.keyless.get(name, {})

    def headroom_for(self, replica: Replica) -> list[int]:
        """How many would fit on the nodes that each group can add."""
        shape = shape_of(replica.per_replica)
        return [
            number * shape.times_in(node.free)
            for _, number, node in (self._sources.headroom() if shape.requests else ())
            if self._census.suits(shape, node.labels, node.taints)
        ]

    def room_for(self, replica: Replica) -> int:
        """How many fit on the Ready nodes now."""
        return self._census.room_for(shape_of(replica.per_replica))

    def _take(self, change: Change[BuiltIn]) -> None:
        (namespace, name), obj = change.key, change.obj
        if change.kind is NODE:
            changed = self._census.set_node(name, read_node(obj, self._settings) if obj else None)
        else:
            pod = read_pod(obj) if obj else None
            changed = self._census.set_pod(namespace, name, pod)
            if changed and pod:
                for key in [pod.key] if pod.key else [("", each) for each in pod.known_as]:
                    self._on_arrival(key)
        if changed:
            self._on_change()

    def _on_state(self, _: object) -> None:
        if self._nodes.synced:
            self._nodes_known.set()
        self._on_change()
