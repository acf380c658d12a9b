"""What a cluster has and what a replica needs, in whole thousandths of each resource."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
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


def amounts(resources: Mapping[str, int | str]) -> dict[str, int]:
    return {name: to_milli(value) for name, value in resources.items()}


def describe(needs: Amounts, times: int = 1) -> str:
    return ", ".join(f"{name} {format_milli(amount * times)}" for name, amount in sorted(needs.items()))


class Pool(NamedTuple):
    """Nodes with the same labels and taints."""

    name: str
    labels: Mapping[str, str]
    taints: tuple[tuple[str, str, str], ...]
    """Key, value and effect of those that keep pods away."""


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
        selected = all(pool.labels.get(key) == value for key, value in self.node_selector)
        return selected and all(any(each.matches(*taint) for each in self.tolerations) for taint in pool.taints)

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
