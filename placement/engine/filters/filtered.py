"""What a filter is, and what the filters find."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from placement.api.base import resolve
from placement.api.names import Ref
from placement.api.placement import Affinity, PlacementSpec
from placement.api.terms import Term
from placement.engine.causes import Cause, Wait
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Columns, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import Match, Test, tests
from placement.engine.fleet.taints import Taints
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex
from placement.engine.pressure import Pressure, pressure_on
from placement.engine.request import InventoryMemory, Request
from placement.engine.workload import Workload

Masks: TypeAlias = Iterable[tuple[Cause, Mask]]


class AffinityResult(NamedTuple):
    """Where one entry of `spec.affinity` lets a Placement be."""

    affinity: Affinity
    may_join: Mask
    may_stay: Mask
    near: Mask | None = None
    """Where a peer that will follow is now. Going there spares it a move."""


@dataclass
class Filtered:
    """The fleet as one Placement sees it. A result has a field of its own only if allocation reads it."""

    request: Request
    fleet: Fleet
    columns: Columns
    index: PlacementIndex
    now: float
    offered: Match
    matching: Match
    taints: Taints
    affinities: list[AffinityResult]
    fit: Fit | None
    deadlines: list[float]
    """When a rejection ends by time alone."""
    rejections: list[tuple[Cause, Mask]] = field(init=False)
    """What keeps newcomers out. The first that holds for a cluster is its cause."""
    eligible: Mask = field(init=False)

    @cached_property
    def pressure(self) -> Pressure:
        return pressure_on(self.request, self.fleet, self.index, self.now)

    @cached_property
    def workload(self) -> Workload:
        return Workload(self.request.ref, self.request.spec, self.index.reports, self.fleet)

    @cached_property
    def select_tests(self) -> list[tuple[Term, list[Test]]]:
        """Each requirement of `select` by itself, for `explain`."""
        return [(term, list(tests(term, self.columns))) for term in self.request.spec.select]

    def eligible_but_for(self, *causes: Cause) -> Mask:
        """The clusters on offer that no other cause keeps out."""
        rejected = ~self.offered.surely
        for cause, mask in self.rejections:
            if cause not in causes:
                rejected |= mask
        return ~rejected

    def count_among(self, count: int | str, matching: Mask, more: int = 0) -> int:
        """What a count comes to among these clusters and `more` others, and at least `minCount`."""
        columns = self.columns
        total = int(np.count_nonzero(Twins.of(columns).once(matching & ~columns.terminating))) + more
        return max(resolve(count, total), self.request.spec.min_count)


class OutageState(NamedTuple):
    """What the outage guard makes of one inventory, for one Placement."""

    memory: InventoryMemory
    gone: int = 0
    """How many of its clusters are deleted, terminating, or without a label that is selected on."""
    wait: Wait | None = None
    """Why the clusters that are gone cannot leave yet."""
    holds_failover: bool = False
    recovered: bool = False
    """The outage ended just now."""


@dataclass
class Incumbents:
    """The clusters of the previous decision, sorted by whether they may stay."""

    selected: Mask
    """The clusters of the previous decision that still have a ClusterProfile."""
    staying: Mask
    failing: Mask
    """Unhealthy for long enough to go, if a replacement can be had."""
    inventories: dict[str, OutageState]
    causes: dict[Ref, Cause] = field(default_factory=dict)
    """Why a cluster is neither staying nor failing."""
    waits: dict[Ref, Wait] = field(default_factory=dict)
    """The clusters that the outage guard does not let go."""
    missing: list[Ref] = field(default_factory=list)
    """The clusters in `waits` that are deleted, terminating or no longer granted, and keep their slots."""
    stripped: set[Ref] = field(default_factory=set)
    """Those that have lost their Member, or a label that is selected on."""
    degraded: set[Ref] = field(default_factory=set)
    """The failing clusters that are healthy themselves, and on which the workload is not."""
    bad_release: str | None = None
    """Why a Degraded workload does not fail over."""
    timers: dict[tuple[str, Ref], float] = field(default_factory=dict)
    deadlines: list[float] = field(default_factory=list)


class Filter:
    """One rule on where a Placement may be. Masks cover the whole fleet, and are shared: never write to one."""

    def rejections(self, filtered: Filtered) -> Masks:
        """The clusters that may not be added."""
        return ()

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        """The clusters that may not stay. `rejections` must cover them, or they would be added again."""
        return ()

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        """The facets that the rule reads. No other change wakes the Placement for it.

        `at_rest` means that the Placement is satisfied, its clusters are healthy and no loss waits.
        """
        return ()

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        """A sentence on one cluster, if the cause is this rule's and its phrase does not say enough."""
        return None
