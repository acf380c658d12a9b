"""The nodes and pods of a cluster, with running totals so that no question needs a pass over the pods."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from placement.agent.capacity import amounts
from placement.agent.capacity.nodes import Node, State
from placement.agent.capacity.pods import Pod
from placement.agent.capacity.template import Taint
from placement.engine.fleet.resources import ONE, PODS, Amounts, Pool, Shape, UsageKey

K = TypeVar("K")


class Census:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}
        self.usage: dict[UsageKey, dict[str, dict[str, int]]] = {}
        """What each placement key takes on each node."""
        self.ready_pods: Counter[tuple[UsageKey, str]] = Counter()
        """By placement key and node."""
        self.unbound: Counter[UsageKey] = Counter()
        self.asking: Counter[UsageKey] = Counter()
        """Those of the unbound pods for which an autoscaler would add nodes."""
        self.keyless: dict[str, dict[tuple[str, str], Pod]] = {}
        """The pods without a placement key, by each name that they are known as."""
        self.tolerates_requested = False
        """Admission lets a pod past the taint that is named after an extended resource which it requests."""
        self._pods: dict[tuple[str, str], Pod] = {}
        self._taken: dict[str, dict[str, int]] = {}
        self._taken_by_daemons: dict[str, dict[str, int]] = {}
        self._unlabelled: dict[str, dict[str, int]] = {}

    def set_node(self, name: str, node: Node | None) -> bool:
        """Returns whether anything changed."""
        before = self.nodes.pop(name, None)
        if node:
            self.nodes[name] = node
        return node != before

    def set_pod(self, namespace: str, name: str, pod: Pod | None) -> bool:
        """Returns whether anything changed."""
        before = self._pods.get(ref := (namespace, name))
        if pod == before:
            return False
        if before:
            self._count(self._pods.pop(ref), -1)
            for each in before.known_as:
                del self.keyless[each][ref]
                if not self.keyless[each]:
                    del self.keyless[each]
        if pod:
            self._pods[ref] = pod
            for each in pod.known_as:
                self.keyless.setdefault(each, {})[ref] = pod
            self._count(pod, 1)
        return True

    def ready(self) -> Iterator[tuple[str, Node]]:
        return ((name, node) for name, node in self.nodes.items() if node.state is State.READY)

    def free(self, name: str) -> Amounts:
        return amounts.left(self.nodes[name].allocatable, self._taken.get(name, {}))

    def daemons(self, name: str) -> Amounts:
        """What a new node like this one would lose to the pods that every node gets."""
        return self._taken_by_daemons.get(name, {})

    def unlabelled(self, name: str) -> Amounts:
        return self._unlabelled.get(name, {})

    def landed(self, key: UsageKey) -> int:
        return sum(taken[PODS] for taken in self.usage.get(key, {}).values()) // ONE

    def room_for(self, shape: Shape) -> int:
        shape = shape._replace(requests=shape.requests or ((PODS, ONE),))
        suitable = (name for name, node in self.ready() if self.suits(shape, node.labels, node.taints))
        return sum(shape.times_in(self.free(name)) for name in suitable)

    def suits(self, shape: Shape, labels: Mapping[str, str], taints: tuple[Taint, ...]) -> bool:
        return shape.may_use(Pool("", labels, taints, self.tolerated_on_request(taints)))

    def tolerated_on_request(self, taints: Iterable[Taint]) -> tuple[Taint, ...]:
        if not self.tolerates_requested:
            return ()
        return tuple(each for each in taints if each[2] == "NoSchedule" and amounts.is_extended(each[0]))

    def _count(self, pod: Pod, sign: int) -> None:
        if not pod.node:
            if pod.key:
                _step(self.unbound, pod.key, sign)
                _step(self.asking, pod.key, sign * pod.asks)
            return
        if pod.key and pod.ready:
            _step(self.ready_pods, (pod.key, pod.node), sign)
        _add(self._taken, pod.node, pod.takes, sign)
        if pod.daemon:
            _add(self._taken_by_daemons, pod.node, pod.takes, sign)
        elif not pod.key:
            _add(self._unlabelled, pod.node, pod.takes, sign)
        if pod.key:
            _add(self.usage.setdefault(pod.key, {}), pod.node, pod.takes, sign)
            if not self.usage[pod.key]:
                del self.usage[pod.key]


def _step(counts: Counter[K], key: K, sign: int) -> None:
    counts[key] += sign
    if not counts[key]:
        del counts[key]


def _add(totals: dict[K, dict[str, int]], key: K, takes: Amounts, sign: int) -> None:
    """Leaves no zeros behind, so that memory follows what is there now."""
    total = totals.setdefault(key, {})
    for name, amount in takes.items():
        total[name] = total.get(name, 0) + sign * amount
        if not total[name]:
            del total[name]
    if not total:
        del totals[key]
