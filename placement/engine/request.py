"""What the engine is asked: one Placement, with all that is remembered of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.demand import Demand
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause, Hold


class HeldLoss(NamedTuple):
    """A loss that a gate held in the last pass."""

    cause: Cause
    since: float
    hold: Hold | None
    by_edit: bool = False
    replicas: int | None = None
    """The share that the cluster is to fall to. None if it is to leave."""


class Gain(NamedTuple):
    """A cluster that has joined or grown while a loss is held."""

    at: float
    added_at: float | None
    """When it joined, if that is known."""
    had: int | None = None
    """Its share before. None if it has joined."""
    stale: bool = False
    """A report without a time has said Healthy since before."""


class Detour(NamedTuple):
    """Where one drain has moved a Placement."""

    cluster: Ref
    drain: str
    """See `Cluster.drain`."""
    takers: frozenset[Ref]
    """The clusters that gained by it."""
    shares: Mapping[Ref, int]
    """The decision before it, where that differs from now: divided replicas, or 1 for a selected cluster, or 0."""


class Spent(NamedTuple):
    """Removals made at one time."""

    at: float
    removals: int
    of: int
    """The size of the decision then. A percentage does not shrink with its own removals."""


class InventoryMemory(NamedTuple):
    """What the outage guard remembers of one inventory."""

    size: int
    outage: bool = False
    outage_ended: float | None = None
    matching: int | None = None
    """How many clusters matched before they lost their labels."""
    granted: bool = False
    """Only the clusters on offer are counted."""


class Tenure(NamedTuple):
    """How long a tenant may hold on to clusters, and since when it has been asked for each."""

    limits: Mapping[str, int] = {}
    """`maxHoldSeconds`, by inventory."""
    since: Mapping[Ref, float] = {}

    def within(self, clusters: frozenset[Ref]) -> "Tenure":
        in_use = {ref.namespace for ref in clusters} if self.limits else ()
        limits = {name: limit for name, limit in self.limits.items() if name in in_use}
        return Tenure(limits, {ref: at for ref, at in self.since.items() if ref in clusters})


class Avoidance(NamedTuple):
    """How long a cluster that has failed the Placement is left alone."""

    failed_at: float
    failures: int
    until: float


@dataclass(frozen=True)
class Memory:
    """All that one pass leaves for the next, besides the decision. It lives in the status."""

    spec: PlacementSpec | None = None
    """The spec that the previous decision followed."""
    tier: int | None = None
    timers: Mapping[tuple[str, Ref], float] = field(default_factory=dict)
    """Since when a selected cluster has been unhealthy, tainted or outranked, by that state and the cluster."""
    leaving: Mapping[Ref, HeldLoss] = field(default_factory=dict)
    falling: Mapping[Ref, HeldLoss] = field(default_factory=dict)
    guarded: frozenset[Ref] = frozenset()
    """The clusters that an outage holds because they have lost a label."""
    settling: frozenset[Ref] = frozenset()
    """The clusters that wait for deletions to pause."""
    unmatched: tuple[str, ...] = ()
    suspect: tuple[str, ...] = ()
    """The words of `unmatched` for which an edit's losses are held. See `typos`."""
    stand_ins: frozenset[Ref] = frozenset()
    gains: Mapping[Ref, Gain] = field(default_factory=dict)
    added_at: Mapping[Ref, float] = field(default_factory=dict)
    """When the clusters in the history last joined. It is read from there, and not stored again."""
    copies: int = 0
    """See `Move.kept`."""
    spent: tuple[Spent, ...] = ()
    inventories: Mapping[str, InventoryMemory] = field(default_factory=dict)
    avoided: Mapping[Ref, Avoidance] = field(default_factory=dict)
    abandoned: Mapping[Ref, Avoidance] = field(default_factory=dict)
    """The clusters that were left for a Degraded workload."""
    adopted: frozenset[Ref] = frozenset()
    detours: tuple[Detour, ...] = ()
    tenure: Tenure = field(default_factory=Tenure)
    never_placed: bool = False
    vacating_since: float | None = None
    member_ids: Mapping[Ref, str] = field(default_factory=dict)
    """The member id of each cluster with a promise, so that a deleted profile still counts against its twins."""

    @cached_property
    def held(self) -> Mapping[Ref, HeldLoss]:
        return {**self.falling, **self.leaving} if self.falling else self.leaving


@dataclass(frozen=True)
class Request:
    """One Placement to decide."""

    ref: Ref
    spec: PlacementSpec
    previous: Decision = field(default_factory=Decision)
    memory: Memory = field(default_factory=Memory)
    rebalance: bool = False
    """Move to better clusters now."""
    release: bool = False
    """Let every held loss go now."""
    released: frozenset[Ref] = frozenset()
    """Let the losses of these clusters go now."""
    pending_demand: Demand | None = None
    """An edited demand that does not fit yet, where `spec` has the previous one."""
    created: float = 0.0

    def releases(self, cluster: Ref) -> bool:
        return self.release or cluster in self.released

    @property
    def has_a_past(self) -> bool:
        """Slices without a status may be only the first of a restore, or of a write that was cut short."""
        return self.memory.spec is not None and (bool(self.previous.clusters) or not self.memory.never_placed)

    @property
    def regulars(self) -> frozenset[Ref]:
        return self.previous.clusters - self.memory.stand_ins

    @property
    def before_last_wave(self) -> frozenset[Ref]:
        """A wave that only stand-ins have opened does not make a canary of the one before it."""
        waves, regulars = self.previous.waves, self.regulars
        last = max(
            (at for at, wave in enumerate(waves) if not regulars.isdisjoint(wave.clusters)), default=len(waves) - 1
        )
        return frozenset(ref for wave in waves[:last] for ref in wave.clusters)

    @property
    def size(self) -> int:
        """The size of the previous decision, where a leaving cluster and its stand-in count as one."""
        leaving = self.memory.leaving.keys()
        return len(self.previous.clusters) - min(len(self.memory.stand_ins - leaving), len(leaving))

    @property
    def edited(self) -> bool:
        return self.memory.spec is not None and self.memory.spec.compact != self.spec.compact

    @property
    def ranking_edited(self) -> bool:
        return self.edited and self.memory.spec is not None and self.memory.spec.ranking != self.spec.ranking
