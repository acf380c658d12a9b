"""What the engine is asked: one Placement, with all that is remembered of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause


class Leaving(NamedTuple):
    """Why a cluster waits to leave, and since when."""

    cause: Cause
    since: float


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


class Avoidance(NamedTuple):
    """How long a cluster whose booking failed is left alone."""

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
    leaving: Mapping[Ref, Leaving] = field(default_factory=dict)
    stand_ins: frozenset[Ref] = frozenset()
    spent: tuple[Spent, ...] = ()
    inventories: Mapping[str, InventoryMemory] = field(default_factory=dict)
    avoided: Mapping[Ref, Avoidance] = field(default_factory=dict)
    vacating_since: float | None = None
    member_ids: Mapping[Ref, str] = field(default_factory=dict)
    """The member id of each cluster with a promise, so that a deleted profile still counts against its twins."""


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
    """Let every held removal go now."""

    @property
    def edited(self) -> bool:
        return self.memory.spec is not None and self.memory.spec.compact != self.spec.compact

    @property
    def ranking_edited(self) -> bool:
        return self.edited and self.memory.spec is not None and self.memory.spec.ranking != self.spec.ranking
