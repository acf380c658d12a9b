"""Shares replicas among clusters.

Shares stay as they are: a larger total only adds, a smaller one only takes away, and the replicas of a cluster that
leaves go to the others. All are divided afresh only on an edit of how they are divided, or on a rebalance.
"""

from collections.abc import Iterator

import numpy as np

from placement.engine.allocate.allocation import Allocation
from placement.engine.allocate.weights import Weights
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Integers, Mask, Positions

_MAX_COVERING_SLOTS = 200


class Division:
    """Fills an allocation's clusters and shares. `limit` is its most clusters, and `total` its replicas."""

    def __init__(self, allocation: Allocation, fit: Fit, limit: int | None, total: int) -> None:
        spec, demand = allocation.request.spec, fit.demand
        self._allocation, self._fit, self._limit = allocation, fit, limit
        self._packs = demand.distribution == "Pack"
        self._weights = Weights(fit, allocation.columns, allocation.incumbents.selected)
        # A cluster that is chosen to meet a count or a spread would not meet it with a share of 0.
        counted = limit is not None or bool(spec.spread) or spec.min_count > 1
        self._floor = min(max(demand.min_per_cluster, int(counted or self._packs)), demand.replicas)
        self._room = np.where(allocation.filtered.eligible, fit.room, fit.current)
        self._current = fit.current.copy()  # the shares to start from: a settled loss counts as taken
        for ref, loss in allocation.demoted.items():
            position = allocation.columns.position_of[ref]
            self._current[position] = min(self._current[position], loss.replicas or 0)
        self._total = total
        self._shares = np.zeros(allocation.columns.size, dtype=np.int64)

    def allocate(self, *, afresh: bool) -> None:
        allocation, incumbents = self._allocation, self._allocation.incumbents
        self._set_aside_for_missing(afresh=afresh)
        if afresh:
            self._room = np.where(self._room > self._fit.current, self._room, self._fit.backed)
        else:
            self._keep_shares()
        # Selected clusters without a share, as after scaling to zero, go before newcomers.
        idle = incumbents.staying & (self._current == 0) & (self._room > 0)
        pools = (
            [allocation.newcomers | incumbents.staying]
            if afresh
            else [idle] * bool(idle.any()) + [allocation.newcomers]
        )
        for pool in pools:
            (self._pack if self._packs else self._fill_slots)(pool)
        if not afresh:
            self._keep_beyond_count()
        else:
            self._keep_unbacked()
        self._keep_failing()
        allocation.chosen &= self._shares > 0
        allocation.shares = self._shares
        allocation.target = None if self._packs or self._limit is None else self._slots_in_all
        blocked = allocation.unplaced > 0 or (allocation.target is not None and allocation.slots > 0)
        full = self._limit is not None and allocation.size >= self._limit
        allocation.passed_over.append(
            (
                Cause.SPREAD if blocked and not full and allocation.request.spec.spread else Cause.NO_SHARE,
                allocation.newcomers,
            )
        )
        allocation.passed_over.append((Cause.OUTRANKED, incumbents.staying if afresh else allocation.columns.nobody))

    @property
    def _spare(self) -> int:
        return self._total - int(self._shares.sum())

    @property
    def _slots_in_all(self) -> int:
        slots = self._fit.demand.replicas // self._floor if self._floor else self._allocation.columns.size
        return min(slots, self._fit.demand.replicas, self._limit if self._limit is not None else slots)

    def _set_aside_for_missing(self, *, afresh: bool) -> None:
        """Clusters that are expected back keep their shares and slots, as far as the others leave them any."""
        allocation = self._allocation
        regulars = allocation.incumbents.staying & ~allocation.stand_ins & ~allocation.leaving_for()
        left = max(0, self._total - (0 if afresh else int(self._current[regulars].sum())))
        slots = self._limit and max(0, self._limit - int(np.count_nonzero(regulars & (self._current > 0))))
        for ref in allocation.incumbents.missing[:slots]:
            had = allocation.request.previous.replicas.get(ref, 1)
            if (share := min(left, had)) > 0 or not had:
                allocation.missing.append(ref)
                allocation.missing_shares[ref] = share
                left, self._total = left - share, self._total - share

    def _keep_shares(self) -> None:
        """Cuts previous shares if it must: replicas without room, then stand-ins, unhealthy clusters and later tiers.

        A cluster whose held loss has lost its cause is cut last, so that what replaced it goes instead.
        """
        allocation, current = self._allocation, self._current
        staying, healthy = allocation.incumbents.staying & (current > 0), ~allocation.columns.unhealthy
        regulars = staying & ~allocation.stand_ins
        reprieved = allocation.columns.mask_of(allocation.request.memory.held.keys() - allocation.demoted.keys())
        classes = [regulars & healthy & reprieved] * bool(reprieved.any()) + [regulars & healthy, regulars, staying]
        for slots in (self._slots_in_all, self._limit):
            if int(current[allocation.chosen].sum()) < self._total:
                allocation.target = slots if self._floor else None
                for pool in classes:
                    allocation.keep(pool)
        if int(current[allocation.chosen].sum()) <= self._total:
            self._shares[allocation.chosen] = current[allocation.chosen]
            return
        if not self._packs:
            self._give_floors(allocation.chosen, np.minimum(current, self._fit.backed))
        backed = np.minimum(current, self._fit.backed)
        for most in [backed] * bool((backed < current).any()) + [current]:
            for pool in classes:
                for tier in self._tiers(pool & allocation.chosen):
                    self._fill(tier, most)
        allocation.chosen &= self._shares > 0

    def _fill_slots(self, pool: Mask) -> None:
        allocation, placed = self._allocation, self._allocation.chosen.copy()
        if self._limit is not None:
            # With a floor of one, a count is met even if that takes replicas from the others.
            affordable = self._total if self._floor <= 1 else self._spare // self._floor
            self._add_covering(
                pool, min(self._slots_in_all - allocation.size, affordable), self._lacking(allocation.chosen)
            )
            if np.count_nonzero(allocation.chosen & ~placed) > self._spare:
                self._shares[:] = 0
        else:
            earlier = allocation.columns.nobody
            for tier in self._tiers(pool | placed):
                if self._lacking(earlier & allocation.chosen) > 0:
                    beyond_floors = self._spare - self._floor * int(np.count_nonzero(allocation.chosen & ~placed))
                    overflow = min(beyond_floors, self._lacking(earlier & allocation.chosen))
                    slots = (
                        min(beyond_floors // self._floor, -(-overflow // self._floor))
                        if self._floor
                        else allocation.columns.size
                    )
                    if not self._add_by_weight(pool & tier, tier, slots, overflow):
                        self._add_covering(pool & tier, slots, self._lacking(allocation.chosen))
                earlier = earlier | tier
        self._give_floors(allocation.chosen & (self._shares == 0), self._room)
        self._grow(allocation.chosen)

    def _add_by_weight(self, pool: Mask, tier: Mask, slots: int, replicas: int) -> bool:
        """Adds the clusters that the weights give a share, and only as many others as spread and minCount need.

        Returns False where no weight would leave a cluster out, or too many others are needed.
        """
        allocation, start = self._allocation, self._allocation.chosen.copy()
        order = allocation.ranking.best((pool | start & tier).nonzero()[0])
        if self._floor != 1 or self._fit.demand.min_per_cluster or not self._weights.differ(order):
            return False
        low, most = self._shares[order], allocation.size + slots
        shares = self._weights.apportion(replicas + int(low.sum()), order, low, self._room[order])
        weighty = pool & allocation.columns.mask(order[shares > 0])
        needed, was_short = start, False
        for _ in range(_MAX_COVERING_SLOTS):
            allocation.target, size = most, allocation.size
            allocation.add(weighty)
            if was_short or allocation.size > size:
                needed = allocation.chosen.copy()
            was_short = allocation.size < allocation.request.spec.min_count or self._lacking(allocation.chosen) > 0
            allocation.target, size = min(most, allocation.size + 1), allocation.size
            if was_short or (weighty & ~allocation.chosen).any():
                allocation.add(pool)
            if allocation.size == size:
                allocation.chosen = needed
                return True
        allocation.chosen = start
        return False

    def _pack(self, pool: Mask) -> None:
        allocation, start = self._allocation, (self._allocation.chosen.copy(), self._shares.copy())
        tiers = list(self._tiers(pool | allocation.chosen))
        # A count may leave too few slots to go tier by tier; then larger clusters of later tiers are taken.
        for stages in [tiers, [allocation.columns.everybody]] if self._limit and len(tiers) > 1 else [tiers]:
            allocation.chosen, self._shares = start[0].copy(), start[1].copy()
            for stage in stages:
                self._grow(allocation.chosen & stage)
                while self._spare > 0 and self._add_fewest(pool & stage):
                    self._grow(allocation.chosen & stage)
            if not self._spare:
                return

    def _add_fewest(self, pool: Mask) -> bool:
        allocation, size = self._allocation, self._allocation.size
        largest_first = np.cumsum(-np.sort(-self._room[pool & ~allocation.chosen]))
        slots = min(int(np.searchsorted(largest_first, self._spare)) + 1, len(largest_first))
        self._add_covering(pool, slots if self._limit is None else min(slots, self._limit - size), self._spare)
        return allocation.size > size

    def _add_covering(self, pool: Mask, slots: int, replicas: int) -> None:
        """Adds the best clusters that have room for the replicas among them, or else those with the most."""
        allocation, before = self._allocation, self._allocation.chosen.copy()
        if slots <= 0:
            return
        allocation.target = allocation.size + slots
        allocation.add(pool)
        added = allocation.chosen & ~before
        if self._room[added].sum() >= replicas or not (pool & ~allocation.chosen).any() or slots > _MAX_COVERING_SLOTS:
            return
        allocation.chosen = before.copy()
        for later in reversed(range(slots)):
            rooms, size = np.sort(self._room[pool & ~allocation.chosen]), allocation.size
            enough = min(replicas - rooms[len(rooms) - min(later, len(rooms)) :].sum(), rooms.max(initial=0))
            allocation.target, earlier = size + 1, allocation.chosen.copy()
            allocation.add(pool & (self._room >= enough))
            allocation.add(pool)
            replicas -= int(self._room[allocation.chosen & ~earlier].sum())
        if replicas > 0 and allocation.picker.has_limits:
            self._add_largest(pool, before, slots)

    def _add_largest(self, pool: Mask, before: Mask, slots: int) -> None:
        """A spread may allow fewer clusters than there are slots. Then room counts for more than merit."""
        allocation, largest = self._allocation, before.copy()
        order = allocation.ranking.best((pool & ~before).nonzero()[0])
        order = order[np.argsort(-self._room[order], kind="stable")]
        for _ in range(slots):
            allowed = order[(allocation.picker.strain(order, largest)[0] == 0) & ~largest[order]]
            if not len(allowed):
                break
            largest[allowed[0]] = True
        if self._room[largest].sum() > self._room[allocation.chosen].sum():
            allocation.chosen = largest

    def _keep_beyond_count(self) -> None:
        """A count takes no replica away that has nowhere else to go."""
        allocation, held = self._allocation, self._fit.current
        if self._limit and self._spare > 0:
            outvoted = (ref for ref, loss in allocation.demoted.items() if loss.cause != Cause.SURPLUS)
            left_out = allocation.incumbents.staying & ~allocation.chosen & ~allocation.columns.mask_of(outvoted)
            order = allocation.ranking.best(left_out.nonzero()[0])
            self._pour(order, held[order])
            allocation.chosen |= self._shares > 0

    def _keep_unbacked(self) -> None:
        """Replicas without room stay promised where they are, if there is none elsewhere either."""
        allocation, fit = self._allocation, self._fit
        if self._spare > 0 and (unbacked := allocation.incumbents.staying & (fit.backed < fit.current)).any():
            order = allocation.ranking.best(unbacked.nonzero()[0])
            self._pour(order, fit.current[order])
            allocation.chosen |= self._shares > 0

    def _keep_failing(self) -> None:
        """Health alone takes no replica away: what has nowhere to go stays where it is."""
        allocation, current = self._allocation, self._fit.current
        failing = allocation.incumbents.failing & (current > 0)
        if not failing.any():
            return
        allocation.target = None
        for position in allocation.ranking.best(failing.nonzero()[0]).tolist():
            unreplaced = self._limit is not None and not self._packs and allocation.size < self._slots_in_all
            if (
                unreplaced
                and not self._spare
                and (gained := np.maximum(self._shares - np.maximum(current, self._floor), 0)).any()
            ):
                self._shares[np.argmax(gained)] -= 1
            self._shares[position] = min(current[position], self._spare)
            allocation.chosen[position] = self._shares[position] > 0

    def _lacking(self, clusters: Mask) -> int:
        """The spare replicas that these clusters have no room for."""
        return self._spare - int((self._room - self._shares)[clusters].sum())

    def _tiers(self, clusters: Mask) -> Iterator[Mask]:
        positions = clusters.nonzero()[0]
        levels = self._allocation.ranking.levels(positions, provisioning=False)
        return (self._allocation.columns.mask(positions[levels == level]) for level in np.unique(levels))

    def _give_floors(self, clusters: Mask, most: Integers) -> None:
        if self._floor:
            order = self._allocation.ranking.best(clusters.nonzero()[0])
            self._pour(order, np.minimum(most[order], self._floor))

    def _grow(self, clusters: Mask) -> None:
        """Tier by tier, and in each the room at hand before any that must be provisioned."""
        for tier in self._tiers(clusters):
            self._fill(tier, np.minimum(self._fit.at_hand, self._room))
            self._fill(tier, self._room)

    def _fill(self, clusters: Mask, most: Integers) -> None:
        if self._spare <= 0:
            return
        order = self._allocation.ranking.best(clusters.nonzero()[0])
        if self._packs:
            order = order[np.lexsort((-most[order], -self._shares[order]))]
            self._pour(order, most[order])
        else:
            low = self._shares[order]
            self._shares[order] = self._weights.apportion(self._spare + int(low.sum()), order, low, most[order])

    def _pour(self, order: Positions, most: Integers) -> None:
        """Gives the unplaced replicas to the clusters in `order`, filling each up to `most` before the next."""
        wanted = np.maximum(most - self._shares[order], 0)
        self._shares[order] += np.clip(self._spare - (np.cumsum(wanted) - wanted), 0, wanted)
