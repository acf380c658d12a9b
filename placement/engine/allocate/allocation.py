"""The clusters that a Placement wants, as they are gathered."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from placement.api.names import Ref
from placement.engine.allocate.rank import Ranking
from placement.engine.allocate.spread import Picker
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Columns, Integers, Mask
from placement.engine.request import HeldLoss, Request


@dataclass
class Allocation:
    """The clusters and shares that a Placement wants now, before any gate. `allocate` fills it."""

    request: Request
    columns: Columns
    filtered: Filtered
    incumbents: Incumbents
    ranking: Ranking
    picker: Picker
    newcomers: Mask
    """The clusters that may be added."""
    stand_ins: Mask
    """Added while others wait to leave, and the first to go if those stay after all."""
    chosen: Mask
    missing: list[Ref] = field(default_factory=list)
    """Clusters that are gone and expected back, and keep their slots."""
    target: int | None = None
    """The number of slots, which `count` sets."""
    tier: int | None = None
    passed_over: list[tuple[Cause, Mask]] = field(default_factory=list)
    """Why clusters that pass the filters are not chosen. The first that holds for a cluster is its cause."""
    outranked: dict[Ref, float] = field(default_factory=dict)
    """Since when a better cluster has been on offer."""

    shares: Integers = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """The replicas of each cluster, with demand."""
    missing_shares: dict[Ref, int] = field(default_factory=dict)
    lacking: int | None = None
    """Under allOrNothing, the replicas that do not fit. More than these are unplaced."""
    is_partial: bool = False
    """Under allOrNothing, some of the replicas that ran have nowhere to go."""

    @property
    def fit(self) -> Fit | None:
        return self.filtered.fit

    @property
    def divides(self) -> bool:
        return self.fit is not None and self.fit.demand.divided and self.fit.demand.replicas > 0

    @property
    def wanted(self) -> int:
        """How many clusters it takes to meet the spec."""
        spec = self.request.spec
        if spec.retired or (spec.demand and not spec.demand.replicas):
            return 0
        return max(self.target or 0, 1 if spec.demand and spec.demand.divided else spec.min_count, 1)

    @property
    def unplaced(self) -> int:
        """Replicas that the chosen clusters have no room for."""
        if self.fit is None or not self.wanted:
            return 0
        copies = 1 if self.fit.demand.divided else self.size
        return self.fit.demand.replicas * copies - int(self.shares.sum()) - sum(self.missing_shares.values())

    @property
    def falls_short(self) -> bool:
        return self.size < self.wanted or self.unplaced > 0 or bool(self.short_terms)

    @property
    def short_terms(self) -> list[tuple[int, int, int]]:
        """Each term that has fewer clusters than its count: its index, what it has, and its count."""
        terms = self.picker.terms
        if terms is None or self.missing or not self.wanted or (self.divides and self.slots <= 0):
            return []
        if self.fit and self.fit.demand.distribution == "Pack":  # its counts are the most clusters
            return []
        filled = zip(terms.filled(self.chosen), terms.counts, strict=True)
        return [(at, has, count) for at, (has, count) in enumerate(filled) if has < count]

    @property
    def short_of(self) -> int:
        """How many more replicas would have to fit."""
        return self.unplaced if self.lacking is None else self.lacking

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.chosen)) + len(self.missing)

    @property
    def has_a_home(self) -> bool:
        """Whether the workload would run on some cluster that exists, and is not kept only for want of a failover."""
        if self.is_partial:
            return False
        homes = self.chosen & ~self.incumbents.failing & ~self.columns.mask_of(self.incumbents.waits)
        return bool((self.shares[homes] if self.fit and self.fit.demand.replicas else homes).any())

    @property
    def slots(self) -> int:
        """How many more clusters may be chosen."""
        return self.columns.size if self.target is None else self.target - self.size

    @cached_property
    def wanted_shares(self) -> dict[Ref, int]:
        """The finished allocation by cluster. Without demand, every share is 0."""
        chosen = self.columns.refs_in(self.chosen)
        if self.fit is None:
            return dict.fromkeys(chosen + self.missing, 0)
        return self.missing_shares | dict(zip(chosen, self.shares[self.chosen].tolist(), strict=True))

    def keep(self, pool: Mask) -> None:
        """Fills slots with selected clusters, which no limit turns out."""
        if self.slots > 0:
            self.chosen[self.picker.keep(pool & ~self.chosen, self.chosen, self.slots)] = True

    def add(self, pool: Mask) -> None:
        """Fills slots within the hard limits, first where a peer that follows is already."""
        near = [each.near for each in self.filtered.affinities if each.near is not None]
        for wanted in [np.logical_and.reduce([pool, *near]), pool] if near else [pool]:
            if self.slots > 0 and wanted.any():
                self.chosen[self.picker.add(wanted & ~self.chosen, self.chosen, self.slots)] = True

    def leaving_for(self, *causes: Cause) -> Mask:
        """Those that were waiting to leave when this pass began; with no causes, for any."""
        leaving = self.request.memory.leaving
        return self.columns.mask_of(ref for ref in leaving if not causes or leaving[ref].cause in causes)

    def held_for(self, *causes: Cause) -> bool:
        """Whether some loss with one of these causes was waiting when this pass began."""
        return any(each.cause in causes for each in self.request.memory.held.values())

    @cached_property
    def demoted(self) -> dict[Ref, HeldLoss]:
        """Held losses that a fresh choice has settled, and that no later look at the fleet could find again.

        Those are an edit's, a move that changes the very load that it was made for, and replicas beyond the total.
        """
        spec, staying = self.request.spec, self.incumbents.staying
        divided = spec.demand is not None and spec.demand.divided

        def is_settled(loss: HeldLoss) -> bool:
            if loss.cause in (Cause.OUTRANKED, Cause.SPREAD):
                return loss.by_edit or spec.scores_by_load
            return divided and loss.cause in (Cause.SURPLUS, Cause.NO_SHARE)

        held = ((ref, loss, self.columns.position_of.get(ref)) for ref, loss in self.request.memory.held.items())
        return {ref: loss for ref, loss, at in held if at is not None and staying[at] and is_settled(loss)}

    def outranked_since(self, losers: Iterable[Ref]) -> float:
        """The rebalance timer of clusters that give way together: the earliest of their own."""
        timers, now = self.request.memory.timers, self.filtered.now
        return min((timers.get((Cause.OUTRANKED, ref), now) for ref in losers), default=now)

    def rebalance_is_due(self, since: float) -> bool:
        policy = self.request.spec.rebalance
        return policy is not None and self.filtered.now >= since + policy.after_seconds

    def cause_of_loss(self, ref: Ref) -> Cause:
        if cause := self.incumbents.causes.get(ref):
            return cause
        position = self.columns.position_of[ref]
        cuts = (cause for cause, mask in (self.fit.cuts if self.fit else ()) if mask[position])
        return next(cuts, self.demoted[ref].cause if ref in self.demoted else self.cause_of(position))

    def cause_of(self, position: int) -> Cause:
        if self.incumbents.failing[position]:
            return Cause.DEGRADED if self.columns.refs[position] in self.incumbents.degraded else Cause.UNHEALTHY
        return next((cause for cause, mask in self.passed_over if mask[position]), Cause.SURPLUS)
