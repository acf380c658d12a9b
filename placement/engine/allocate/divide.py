"""Shares replicas among clusters.

Shares stay as they are: a larger total only adds, a smaller one only takes away, and the replicas of a cluster that
leaves go to the others. All are dealt afresh only on an edit of how they are dealt, or on a rebalance.
"""

from collections.abc import Iterator

import numpy as np

from placement.engine.allocate.allocation import Choice
from placement.engine.allocate.webster import apportion
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import Integers, Mask, Positions
from placement.engine.fleet.match import match_term

_MAX_COVERING_SEATS = 200


def weights_of(choice: Choice, fit: Fit) -> Integers:
    weights = np.ones(choice.columns.size, dtype=np.int64)
    for each in reversed(fit.demand.weights):
        match = match_term(each.match, choice.columns)
        weights[match.surely | (match.possibly & choice.standing.held)] = each.weight
    return weights


class Division:
    """Fills a choice's clusters and shares. `limit` is the most clusters that it may have."""

    def __init__(self, choice: Choice, fit: Fit, limit: int | None) -> None:
        spec, demand = choice.request.spec, fit.demand
        self._choice, self._fit, self._limit = choice, fit, limit
        self._packs = demand.distribution == "Pack"
        self._weights = weights_of(choice, fit)
        # A cluster that is chosen to meet a count or a spread would not meet it with a share of 0.
        counted = limit is not None or bool(spec.spread) or spec.min_count > 1
        self._floor = min(max(demand.min_per_cluster, int(counted or self._packs)), demand.replicas)
        self._room = np.where(choice.screen.eligible, fit.room, fit.current)
        self._total = demand.replicas
        self._shares = np.zeros(choice.columns.size, dtype=np.int64)

    def deal(self, *, afresh: bool) -> None:
        choice, standing = self._choice, self._choice.standing
        self._set_aside_for_missing(afresh=afresh)
        if not afresh:
            self._keep_shares()
        pool = choice.newcomers | standing.staying if afresh else choice.newcomers
        if self._packs:
            self._pack(pool)
        else:
            self._seat(pool)
        self._keep_failing()
        choice.chosen &= self._shares > 0
        choice.shares = self._shares
        choice.target = None if self._packs or self._limit is None else self._seats_in_all
        blocked = choice.unplaced > 0 or (choice.target is not None and choice.seats > 0)
        full = self._limit is not None and choice.size >= self._limit
        choice.passed_over.append(
            (Cause.SPREAD if blocked and not full and choice.request.spec.spread else Cause.NO_SHARE, choice.newcomers)
        )
        choice.passed_over.append((Cause.OUTRANKED, standing.staying if afresh else choice.columns.nobody))

    @property
    def _spare(self) -> int:
        return self._total - int(self._shares.sum())

    @property
    def _seats_in_all(self) -> int:
        seats = self._fit.demand.replicas // self._floor if self._floor else self._choice.columns.size
        return min(seats, self._fit.demand.replicas, self._limit if self._limit is not None else seats)

    def _set_aside_for_missing(self, *, afresh: bool) -> None:
        """Those that are expected back keep their shares, unless the total falls below what the others have."""
        choice = self._choice
        regulars = choice.standing.staying & ~choice.stand_ins & ~choice.leaving_for()
        left = self._total - (0 if afresh else int(self._fit.current[regulars].sum()))
        for ref in choice.standing.reserved[: self._limit]:
            if (share := min(left, choice.request.previous.replicas.get(ref, 1))) > 0:
                choice.reserved.append(ref)
                choice.reserved_shares[ref] = share
                left, self._total = left - share, self._total - share

    def _keep_shares(self) -> None:
        """When there are too many, they go from those that were leaving, stand-ins, the unhealthy and later tiers."""
        choice, current = self._choice, self._fit.current
        staying, leaving = choice.standing.staying & (current > 0), choice.leaving_for(Cause.SURPLUS, Cause.OUTRANKED)
        regulars = staying & ~leaving & ~choice.stand_ins
        classes = [regulars & ~choice.columns.unhealthy, regulars, staying & ~leaving, staying]
        for seats in (self._seats_in_all, self._limit):
            if int(current[choice.chosen].sum()) < self._total:
                choice.target = seats if self._floor else None
                for pool in classes:
                    choice.keep(pool)
        if int(current[choice.chosen].sum()) <= self._total:
            self._shares[choice.chosen] = current[choice.chosen]
            return
        if not self._packs:
            self._give_floors(choice.chosen, current)
        for pool in classes:
            for tier in self._tiers(pool & choice.chosen):
                self._fill(tier, current)
        choice.chosen &= self._shares > 0

    def _seat(self, pool: Mask) -> None:
        choice, seated = self._choice, self._choice.chosen.copy()
        if self._limit is not None:
            # With a floor of one, a count is met even if that takes replicas from the others.
            affordable = self._total if self._floor <= 1 else self._spare // self._floor
            self._add_covering(pool, min(self._seats_in_all - choice.size, affordable), self._lacking(choice.chosen))
            if np.count_nonzero(choice.chosen & ~seated) > self._spare:
                self._shares[:] = 0
        else:
            earlier = choice.columns.nobody
            for tier in self._tiers(pool | seated):
                if self._lacking(earlier & choice.chosen) > 0:
                    unfloored = self._spare - self._floor * int(np.count_nonzero(choice.chosen & ~seated))
                    overflow = min(unfloored, self._lacking(earlier & choice.chosen))
                    seats = (
                        min(unfloored // self._floor, -(-overflow // self._floor))
                        if self._floor
                        else choice.columns.size
                    )
                    self._add_covering(pool & tier, seats, self._lacking(choice.chosen))
                earlier = earlier | tier
        self._give_floors(choice.chosen & (self._shares == 0), self._room)
        self._grow(choice.chosen)

    def _pack(self, pool: Mask) -> None:
        choice, start = self._choice, (self._choice.chosen.copy(), self._shares.copy())
        tiers = list(self._tiers(pool | choice.chosen))
        # A count may leave too few seats to go tier by tier; then larger clusters of later tiers are taken.
        for stages in [tiers, [choice.columns.everybody]] if self._limit and len(tiers) > 1 else [tiers]:
            choice.chosen, self._shares = start[0].copy(), start[1].copy()
            for stage in stages:
                self._grow(choice.chosen & stage)
                while self._spare > 0 and self._add_fewest(pool & stage):
                    self._grow(choice.chosen & stage)
            if not self._spare:
                return

    def _add_fewest(self, pool: Mask) -> bool:
        choice, size = self._choice, self._choice.size
        largest_first = np.cumsum(-np.sort(-self._room[pool & ~choice.chosen]))
        seats = min(int(np.searchsorted(largest_first, self._spare)) + 1, len(largest_first))
        self._add_covering(pool, seats if self._limit is None else min(seats, self._limit - size), self._spare)
        return choice.size > size

    def _add_covering(self, pool: Mask, seats: int, replicas: int) -> None:
        """Adds the best clusters that have room for the replicas among them, or else those with the most."""
        choice, before = self._choice, self._choice.chosen.copy()
        if seats <= 0:
            return
        choice.target = choice.size + seats
        choice.add(pool)
        added = choice.chosen & ~before
        if self._room[added].sum() >= replicas or not (pool & ~choice.chosen).any() or seats > _MAX_COVERING_SEATS:
            return
        choice.chosen = before
        for later in reversed(range(seats)):
            rooms, size = np.sort(self._room[pool & ~choice.chosen]), choice.size
            enough = min(replicas - rooms[len(rooms) - min(later, len(rooms)) :].sum(), rooms.max(initial=0))
            choice.target, earlier = size + 1, choice.chosen.copy()
            choice.add(pool & (self._room >= enough))
            choice.add(pool)
            replicas -= int(self._room[choice.chosen & ~earlier].sum())

    def _keep_failing(self) -> None:
        """Health alone takes no replica away: what has nowhere to go stays where it is."""
        choice, current = self._choice, self._fit.current
        failing = choice.standing.failing & (current > 0)
        if not failing.any():
            return
        choice.target = None
        for position in choice.ranking.best(failing.nonzero()[0]).tolist():
            unreplaced = self._limit is not None and not self._packs and choice.size < self._seats_in_all
            if (
                unreplaced
                and not self._spare
                and (gained := np.maximum(self._shares - np.maximum(current, self._floor), 0)).any()
            ):
                self._shares[np.argmax(gained)] -= 1
            self._shares[position] = min(current[position], self._spare)
            choice.chosen[position] = self._shares[position] > 0

    def _lacking(self, clusters: Mask) -> int:
        """The spare replicas that these clusters have no room for."""
        return self._spare - int((self._room - self._shares)[clusters].sum())

    def _tiers(self, clusters: Mask) -> Iterator[Mask]:
        positions = clusters.nonzero()[0]
        levels = self._choice.ranking.levels(positions, provisioning=False)
        return (self._choice.columns.mask(positions[levels == level]) for level in np.unique(levels))

    def _give_floors(self, clusters: Mask, most: Integers) -> None:
        if self._floor:
            order = self._choice.ranking.best(clusters.nonzero()[0])
            self._pour(order, np.minimum(most[order], self._floor))

    def _grow(self, clusters: Mask) -> None:
        """Tier by tier, and in each the room at hand before any that must be provisioned."""
        for tier in self._tiers(clusters):
            self._fill(tier, np.minimum(self._fit.at_hand, self._room))
            self._fill(tier, self._room)

    def _fill(self, clusters: Mask, most: Integers) -> None:
        if self._spare <= 0:
            return
        order = self._choice.ranking.best(clusters.nonzero()[0])
        if self._packs:
            order = order[np.lexsort((-most[order], -self._shares[order]))]
            self._pour(order, most[order])
        else:
            low = self._shares[order]
            self._shares[order] = apportion(self._spare + int(low.sum()), self._weights[order], low, most[order])

    def _pour(self, order: Positions, most: Integers) -> None:
        """Fills each in turn."""
        wanted = np.maximum(most - self._shares[order], 0)
        self._shares[order] += np.clip(self._spare - (np.cumsum(wanted) - wanted), 0, wanted)
