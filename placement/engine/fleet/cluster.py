"""One cluster as the engine sees it, and the facets in which two states of it can differ.

A facet names something that a Placement can read. Caches and wake-ups are both keyed on facets, so a change
to what nobody reads costs nothing.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from placement.api.maintenance import Maintenance
from placement.api.names import DRAIN_TAINT, MEMBER_ID_LABEL, Ref
from placement.api.taints import Taint
from placement.engine.fleet.resources import Booking, Capacity, Pods, UsageKey

Facets: TypeAlias = frozenset[str]

ANY_LABEL = "labels"
ANY_PROPERTY = "properties"
VERSION = "version"
HEALTH = "health"
PROBED = "probed"
"""Only shown, so it wakes nobody."""
TAINTS = "taints"
CAPACITY = "capacity"
AGENT = f"{CAPACITY}/agent"
"""Whether an agent reports its nodes. It has the prefix of the facets that are no more urgent than capacity."""
BOOKINGS = "bookings"
LIFECYCLE = "lifecycle"
"""Whether it exists, is terminating, has a status, can be read, and which cluster it is."""


def label_facet(key: str) -> str:
    return f"label:{key}"


def property_facet(name: str) -> str:
    return f"property:{name}"


def resource_facet(name: str) -> str:
    return f"{CAPACITY}:{name}"


def readiness_facet(key: UsageKey) -> str:
    return f"readiness:{'/'.join(key)}"


def domain_facets(key: str) -> Facets:
    return frozenset({label_facet(key), property_facet(key)})


def fixed_hash(ref: Ref) -> int:
    """Breaks ties, so it must be the same in every process and every release."""
    return int.from_bytes(hashlib.blake2b(str(ref).encode(), digest_size=8).digest(), "big")


@dataclass(frozen=True, slots=True)
class Cluster:
    """A ClusterProfile with its Member laid over it."""

    ref: Ref
    labels: Mapping[str, str] = field(default_factory=dict)
    properties: Mapping[str, str] = field(default_factory=dict)
    version: str = ""
    taints: tuple[Taint, ...] = ()
    maintenance: Mapping[str, Maintenance] = field(default_factory=dict)
    """By the key of its taint."""
    restore: str | None = None
    """The drain that is to be undone."""
    has_status: bool = True
    unhealthy_reason: str = ""
    """The condition that makes it unhealthy, such as Joined=False. Empty when healthy."""
    unhealthy_since: float | None = None
    probed: bool = True
    """Its profile has a condition that tells its health. Without one it counts as healthy."""
    healthy_since: float | None = None
    """None if it is unhealthy, or has no condition that says."""
    terminating: bool = False
    unreadable: bool = False
    """Its Member is invalid, so nothing is known for sure."""
    created: float = 0.0
    capacity: Capacity | None = None
    bookings: Mapping[Ref, Booking] = field(default_factory=dict)
    """Its agent's bookings, by Placement."""
    readiness: Mapping[UsageKey, Pods] = field(default_factory=dict)

    @property
    def drain(self) -> str | None:
        """Tells one drain of the cluster from another. None if there is none."""
        return next((taint.time_added or "" for taint in self.taints if taint.key == DRAIN_TAINT), None)

    @property
    def has_agent(self) -> bool:
        return self.capacity is not None and self.capacity.nodes is not None

    @property
    def member_id(self) -> str | None:
        return self.labels.get(MEMBER_ID_LABEL) or None


def changed_facets(old: Cluster | None, new: Cluster | None) -> Facets:
    if old is None or new is None:
        return frozenset() if old is new else frozenset({LIFECYCLE})
    return frozenset(_differences(old, new))


def _differences(old: Cluster, new: Cluster) -> Iterator[str]:
    if old.labels != new.labels:
        yield ANY_LABEL
        yield from (label_facet(key) for key, _ in old.labels.items() ^ new.labels.items())
    if old.properties != new.properties:
        yield ANY_PROPERTY
        yield from (property_facet(name) for name, _ in old.properties.items() ^ new.properties.items())
    if old.version != new.version:
        yield VERSION
    if (old.taints, old.maintenance, old.restore) != (new.taints, new.maintenance, new.restore):
        yield TAINTS
    if _health(old) != _health(new):
        yield HEALTH
    if old.probed != new.probed:
        yield PROBED
    if old.capacity != new.capacity:
        yield CAPACITY
        yield from (resource_facet(name) for each in (old, new) if each.capacity for name in each.capacity.resources)
    if old.has_agent != new.has_agent:
        yield AGENT
    if old.bookings != new.bookings or old.has_agent != new.has_agent:
        yield BOOKINGS
    if old.readiness != new.readiness:
        yield from (readiness_facet(key) for key, _ in old.readiness.items() ^ new.readiness.items())
    if old.capacity and new.capacity and old.capacity.stale != new.capacity.stale:
        yield from map(readiness_facet, new.readiness)
    if _lifecycle(old) != _lifecycle(new):
        yield LIFECYCLE


def _health(cluster: Cluster) -> object:
    return cluster.unhealthy_reason, cluster.unhealthy_since, cluster.healthy_since


def _lifecycle(cluster: Cluster) -> object:
    return cluster.has_status, cluster.terminating, cluster.unreadable, cluster.created, cluster.member_id
