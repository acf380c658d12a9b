"""Tries pods on nodes. It knows requests, nodeSelector and tolerations, and neither affinity nor spread."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from placement.api.names import Json
from placement.engine.fleet.resources import ONE, PODS, amounts
from placement.sandbox.fake_nodes import NOT_READY_TAINT, NodePool, readiness, taints_of

PRIORITY_CUTOFF = -10
"""Pods below it are expendable: they bring no node and keep none."""


class Pods(NamedTuple):
    """Some pods that are alike."""

    spec: Json
    number: int


@dataclass
class Host:
    node: Json
    free: Counter[str]
    needed: bool = False

    @classmethod
    def empty(cls, node: Json) -> "Host":
        return cls(node, Counter(amounts(node["status"].get("allocatable") or {})))

    def take(self, spec: Json, number: int = 1) -> None:
        self.free = self.free - Counter({name: amount * number for name, amount in _request(spec).items()})

    def room_for(self, spec: Json) -> int:
        labels, starting = self.node["metadata"].get("labels") or {}, readiness(self.node) != "False"
        taints = [each for each in taints_of(self.node) if not (starting and each["key"] == NOT_READY_TAINT)]
        selected = (spec.get("nodeSelector") or {}).items() <= labels.items()
        if self.node["spec"].get("unschedulable") or not selected or not all(_tolerates(spec, it) for it in taints):
            return 0
        return min(self.free[name] // amount for name, amount in _request(spec).items() if amount)


def expendable(pod: Json) -> bool:
    return bool(pod["spec"].get("priority", 0) < PRIORITY_CUTOFF)


def hosts_of(nodes: Iterable[Json], pods: Iterable[Json]) -> list[Host]:
    """The nodes with their bound pods, the fullest first, so that empty ones stay empty."""
    hosts = {node["metadata"]["name"]: Host.empty(node) for node in nodes}
    for pod in pods:
        if (host := hosts.get(pod["spec"].get("nodeName"))) and not expendable(pod):
            host.take(pod["spec"])
            host.needed |= all(owner["kind"] != "DaemonSet" for owner in pod["metadata"].get("ownerReferences", ()))
    return sorted(hosts.values(), key=lambda host: not host.needed)


def seat(hosts: Sequence[Host], wanted: Iterable[Pods]) -> list[Pods]:
    """Changes the hosts, and returns the pods that found no seat."""
    unseated = []
    for spec, number in wanted:
        for host in hosts:
            if seated := number and min(number, host.room_for(spec)):
                host.take(spec, seated)
                host.needed = True
                number -= seated
        if number:
            unseated.append(Pods(spec, number))
    return unseated


def without_seat(hosts: Iterable[Host], wanted: Iterable[Pods]) -> list[Pods]:
    """As `seat`, but only supposing."""
    return seat([replace(host) for host in hosts], wanted)


def nodes_needed(pool: NodePool, wanted: Sequence[Pods], at_most: int) -> int | None:
    """None if that many new nodes of the pool would not seat them all."""
    for number in range(1, at_most + 1):
        remaining = seat([Host.empty(pool.node())], wanted)
        if not remaining:
            return number
        if remaining == wanted:
            break
        wanted = remaining
    return None


def _request(spec: Json) -> Counter[str]:
    def asked(holder: Json) -> Counter[str]:
        resources = holder.get("resources") or {}
        return Counter(amounts({**resources.get("limits", {}), **resources.get("requests", {})}))

    running, peak = Counter[str](), Counter[str]()
    for container in spec.get("initContainers", ()):
        peak |= running + asked(container)
        if container.get("restartPolicy") == "Always":
            running += asked(container)
    containers = sum(map(asked, spec["containers"]), running) | peak
    return Counter({**containers, **asked(spec), PODS: ONE}) + Counter(amounts(spec.get("overhead", {})))


def _tolerates(spec: Json, taint: Json) -> bool:
    return taint["effect"] == "PreferNoSchedule" or any(
        each.get("key", taint["key"]) == taint["key"]
        and each.get("effect", taint["effect"]) == taint["effect"]
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in spec.get("tolerations", ())
    )
