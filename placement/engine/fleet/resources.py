"""What a cluster has and what a replica needs, in whole thousandths of each resource."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from pydantic import ValidationError

from placement.api.demand import Replica
from placement.api.quantity import format_milli, to_milli
from placement.api.taints import NodeToleration

Amounts: TypeAlias = Mapping[str, int]
UsageKey: TypeAlias = tuple[str, str]
"""A Placement's namespace and placement key."""

PODS = "pods"
ONE = 1000
"""One pod, in thousandths."""
_COMPARISONS = {"Gt": operator.gt, "Gte": operator.ge, "Lt": operator.lt, "Lte": operator.le}


def amounts(resources: Mapping[str, int | str]) -> dict[str, int]:
    return {name: to_milli(value) for name, value in resources.items()}


def describe(needs: Amounts, times: int = 1) -> str:
    return ", ".join(f"{name} {format_milli(amount * times)}" for name, amount in sorted(needs.items()))


class Choice(NamedTuple):
    """The values that an autoscaler may give a label of a new node."""

    key: str
    operator: str
    values: tuple[str, ...]

    def allows(self, value: str) -> bool:
        if compare := _COMPARISONS.get(self.operator):
            numbers = [int(each) for each in (value, *self.values) if each.isdecimal() and len(each) < 20]
            return len(numbers) == 2 and len(self.values) == 1 and compare(*numbers)
        return {"In": value in self.values, "NotIn": value not in self.values, "Exists": True}.get(self.operator, False)


class Pool(NamedTuple):
    """Nodes with the same labels and taints."""

    name: str
    labels: Mapping[str, str]
    taints: tuple[tuple[str, str, str], ...]
    """Key, value and effect of those that keep pods away."""
    tolerated_on_request: tuple[tuple[str, str, str], ...] = ()
    """Those of them that a pod passes by requesting the resource of that name."""
    choices: tuple[Choice, ...] = ()
    devices_per_node: Amounts = MappingProxyType({})

    def offers(self, key: str, value: str) -> bool:
        if key in self.labels or not self.choices:
            return self.labels.get(key) == value
        own = [each for each in self.choices if each.key == key]
        choices = own or [each for each in self.choices if each.key.endswith("/") and key.startswith(each.key)]
        return bool(choices) and all(each.allows(value) for each in choices)


class Nodes(NamedTuple):
    """Nodes with the same room."""

    pool: Pool
    number: int
    free: Amounts
    to_come: bool = False
    """Headroom: the autoscaler has yet to add them."""


class Landed(NamedTuple):
    """Bound pods of one placement key in one pool."""

    pool: Pool | None
    pods: int
    used: Amounts


class Pods(NamedTuple):
    """The pods of one placement key on one cluster."""

    total: int
    ready: int


@dataclass(frozen=True)
class Capacity:
    """What one cluster has to offer."""

    stated: Amounts = field(default_factory=dict)
    """The totals that the administrator states."""
    nodes: tuple[Nodes, ...] | None = None
    """The nodes that the agent reports. None if there is no report."""
    landed: Mapping[UsageKey, tuple[Landed, ...]] = field(default_factory=dict)
    stale: bool = False
    unlabelled: Amounts = field(default_factory=dict)
    """What pods without a placement key take."""

    @property
    def resources(self) -> set[str]:
        return {*self.stated, *(name for group in self.nodes or () for name in group.free)}


class Booking(NamedTuple):
    """An agent's word on the nodes that it has asked for, for one Placement."""

    state: str
    replicas: int
    since: float
    message: str


class Shape(NamedTuple):
    """What one replica needs."""

    requests: tuple[tuple[str, int], ...]
    node_selector: tuple[tuple[str, str], ...] = ()
    tolerations: tuple[NodeToleration, ...] = ()
    provision: bool = False

    @property
    def needs(self) -> Amounts:
        return dict(self.requests)

    @property
    def takes(self) -> tuple[tuple[str, int], ...]:
        """Its requests, and a pod unless they name a number of them."""
        return self.requests if not self.requests or PODS in self.needs else (*self.requests, (PODS, ONE))

    def may_use(self, pool: Pool) -> bool:
        selected = all(pool.offers(key, value) for key, value in self.node_selector)
        return selected and all(self.tolerates(taint, pool) for taint in pool.taints)

    def tolerates(self, taint: tuple[str, str, str], pool: Pool) -> bool:
        on_request = taint in pool.tolerated_on_request and taint[0] in self.needs
        return on_request or any(each.matches(*taint) for each in self.tolerations)

    def times_in(self, free: Amounts) -> int:
        """How many fit on one node."""
        fits = [free.get(name, 0) // amount for name, amount in self.requests]
        return max(0, min([*fits, free[PODS] // ONE] if PODS in free else fits))

    def within(self, other: "Shape") -> bool:
        """Whether it fits wherever the other was promised."""
        smaller = all(amount <= other.needs.get(name, 0) for name, amount in self.requests)
        freer = set(self.node_selector) <= set(other.node_selector) and set(self.tolerations) >= set(other.tolerations)
        return not self.requests or (smaller and freer and self.provision <= other.provision)


WEIGHTLESS = Shape(())


@lru_cache(maxsize=4096)
def shape_of(per_replica: str | None) -> Shape:
    """Reads the JSON that slices carry."""
    try:
        replica = Replica.model_validate_json(per_replica or "{}")
    except ValidationError:  # edited by hand, where no status could say what it was
        return WEIGHTLESS
    requests = tuple(sorted((name, amount) for name, amount in amounts(replica.requests).items() if amount))
    selector = tuple(sorted(replica.node_selector.items()))
    return Shape(requests, selector, tuple(replica.tolerations), replica.provision) if requests else WEIGHTLESS
