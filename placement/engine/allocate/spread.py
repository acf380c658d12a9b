"""Picks clusters in order of merit, within the limits of `spread`.

Skew is as Kubernetes defines it: a domain may get one more if that puts it at most maxSkew above the emptiest
domain that has a usable cluster. Limits bind additions; they turn no selected cluster out.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from placement.api.base import MAX_CLUSTERS
from placement.api.placement import Spread
from placement.engine.allocate.rank import Ranking
from placement.engine.allocate.search import Limit, search
from placement.engine.allocate.terms import Terms
from placement.engine.fleet.columns import ABSENT, NOBODY, Columns, Integers, Mask, Positions

_SORTED_WHOLE = 4000
_KEYLESS = 2 * MAX_CLUSTERS + 1
"""The excess of a cluster that lacks the key: more than any other."""


class Axis:
    """One entry of `spread`."""

    def __init__(self, spread: Spread, columns: Columns, usable: Mask) -> None:
        column = columns.domain(spread.key)
        self.spread, self.codes, self.width = spread, column.codes, len(column.values) + 1
        self.domains: Positions = self.tally(usable)[:ABSENT].nonzero()[0]

    def tally(self, clusters: Mask) -> Integers:
        return np.bincount(self.codes[clusters] % self.width, minlength=self.width)

    def excess(self, tally: Integers) -> Integers:
        """By how much one more cluster in each domain would break the limits."""
        emptiest = tally[self.domains].min() if len(self.domains) else 0
        over_skew = np.maximum(tally + (1 - emptiest - self.spread.skew_limit), 0)
        excess: Integers = over_skew
        if self.spread.max_per_domain:
            excess += np.maximum(tally + (1 - self.spread.domain_limit), 0)
        excess[ABSENT] = _KEYLESS
        return excess


class Picker:
    """Takes the best clusters of a pool that the spreads and the counts of terms allow."""

    def __init__(
        self, spreads: Sequence[Spread], columns: Columns, usable: Mask, ranking: Ranking, terms: Terms | None
    ) -> None:
        self._spreads, self._columns, self._usable, self._ranking = spreads, columns, usable, ranking
        self.terms = terms

    @property
    def has_limits(self) -> bool:
        return bool(self._spreads or self.terms)

    @cached_property
    def axes(self) -> list[Axis]:
        return [Axis(spread, self._columns, self._usable) for spread in self._spreads]

    def add(self, pool: Mask, chosen: Mask, slots: int) -> Positions:
        """Up to `slots` of the pool that can join the chosen without breaking a hard limit."""
        hard = sum(spread.hard for spread in self._spreads)
        if not hard or slots <= 0:
            return self.keep(pool, chosen, slots)
        if slots == 1 and not self.terms:
            return self._best_one(pool.nonzero()[0], chosen)
        order = self._in_order(pool.nonzero()[0], slots)
        picked = self._greedy(order, chosen, slots, strict=True)
        if self.terms:
            return (
                max(picked, self._scarcest_first(self.terms, pool, chosen, slots), key=len)
                if len(picked) < slots
                else picked
            )
        # Under one hard limit the greedy choice is as large as any.
        if hard > 1 and len(picked) < min(slots, len(order)):
            limits = [_limit(axis, order, chosen) for axis in self.axes if axis.spread.hard]
            if larger := search(limits, min(slots, len(order)), more_than=len(picked)):
                return order[larger]
        return picked

    def keep(self, pool: Mask, chosen: Mask, slots: int) -> Positions:
        """`slots` of the pool, or all of it, breaking the spreads as little as can be. No term gets too many."""
        if slots <= 0:
            return NOBODY
        clusters = pool.nonzero()[0]
        if slots >= len(clusters) and not (self.terms and len(clusters) and self.terms.overfilled(clusters, chosen)):
            return clusters
        if not self.has_limits:
            return self._ranking.best(clusters, slots)
        return self._greedy(self._in_order(clusters, slots), chosen, slots, strict=False)

    def in_turn(self, pool: Mask, chosen: Mask) -> Positions:
        """The pool in an order in which any first few keep to the spreads as well as can be."""
        order = self._ranking.best(pool.nonzero()[0])
        if not self._spreads:
            return order
        first = self._greedy(order, chosen, len(order), strict=False)
        return np.concatenate([first, order[~np.isin(order, first)]])

    def strain(self, clusters: Positions, chosen: Mask) -> tuple[Integers, Integers]:
        """By how much each cluster, if it alone joined the chosen ones, would break the hard and the soft spreads."""
        hard, soft = self._strain(clusters, [axis.tally(chosen) for axis in self.axes])
        return hard + self.terms.barred(clusters, chosen) if self.terms else hard, soft

    def _best_one(self, clusters: Positions, chosen: Mask) -> Positions:
        """What `_greedy` would pick first, with no sort. Most moves replace one cluster."""
        hard, soft = self.strain(clusters, chosen)
        clusters, soft = clusters[hard == 0], soft[hard == 0]
        if not len(clusters):
            return NOBODY
        strain = (self._ranking.levels(clusters) << 32) | soft
        return self._ranking.best(clusters[strain == strain.min()], 1)

    def _scarcest_first(self, terms: Terms, pool: Mask, chosen: Mask, slots: int) -> Positions:
        """The best clusters may fill the only domains that some term has. So that term chooses first."""
        taken = chosen.copy()
        for term, among in [*terms.scarcest_first(pool), (None, pool)]:
            left = slots - int(np.count_nonzero(taken & ~chosen))
            wanted = left if term is None else min(left, terms.counts[term] - terms.filled(taken)[term])
            taken[self._greedy(self._ranking.best((among & ~taken).nonzero()[0]), taken, wanted, strict=True)] = True
        return (taken & ~chosen).nonzero()[0]

    def _in_order(self, clusters: Positions, slots: int) -> Positions:
        """Best first. No cell can give more than all the slots, so a large pool need not be sorted whole."""
        if len(clusters) > _SORTED_WHOLE and math.prod(axis.width for axis in self.axes) <= len(clusters):
            cells = self._term_cells(clusters)
            for axis in self.axes:
                cells = cells * axis.width + axis.codes[clusters] % axis.width
            occupied = np.bincount(cells).nonzero()[0]
            if len(occupied) * max(slots, _SORTED_WHOLE // 8) < len(clusters):
                clusters = np.concatenate([self._ranking.best(clusters[cells == cell], slots) for cell in occupied])
        return self._ranking.best(clusters)

    def _term_cells(self, clusters: Positions) -> Positions:
        if not self.terms:
            return np.zeros(len(clusters), dtype=np.intp)
        return np.unique(self.terms.codes[clusters], return_inverse=True)[1]

    def _strain(self, clusters: Positions, tallies: list[Integers]) -> tuple[Integers, Integers]:
        hard, soft = np.zeros((2, len(clusters)), dtype=np.int64)
        for axis, tally in zip(self.axes, tallies, strict=True):
            total = hard if axis.spread.hard else soft
            total += axis.excess(tally)[axis.codes[clusters]]
        return hard, soft

    def _greedy(self, order: Positions, chosen: Mask, slots: int, *, strict: bool) -> Positions:
        """Clusters in the same domains on every axis form a cell. Each step compares only the best left of each."""
        if self.terms and not self._spreads:
            return self.terms.first_seated(order, chosen, slots)
        cells, seating = self._term_cells(order), self.terms and self.terms.seating(chosen)
        for axis in self.axes:
            cells = cells * axis.width + axis.codes[order] % axis.width
            if cells.max(initial=0) > len(order):
                cells = np.unique(cells, return_inverse=True)[1]
        by_cell = np.argsort(cells.astype(np.min_scalar_type(len(order))), kind="stable")  # a radix sort
        sizes = np.bincount(cells)
        ends = np.cumsum(sizes)[sizes > 0]
        heads = ends - sizes[sizes > 0]
        levels = self._ranking.levels(order)
        tallies = [axis.tally(chosen) for axis in self.axes]
        picked: list[int] = []
        while len(picked) < slots and len(heads):
            ranks = by_cell[heads]
            hard, soft = self._strain(order[ranks], tallies)
            cell = np.argmin((hard << 45) | (levels[ranks] << 38) | (soft << 20) | ranks)
            if strict and hard[cell]:
                break
            if self.terms and seating and not seating.seat(int(self.terms.codes[order[ranks[cell]]])):
                heads, ends = np.delete(heads, cell), np.delete(ends, cell)
                continue
            picked.append(order[ranks[cell]])
            for axis, tally in zip(self.axes, tallies, strict=True):
                tally[axis.codes[picked[-1]]] += 1
            heads[cell] += 1
            if heads[cell] == ends[cell]:
                heads, ends = np.delete(heads, cell), np.delete(ends, cell)
        return np.array(picked, dtype=np.intp)


def _limit(axis: Axis, order: Positions, chosen: Mask) -> Limit:
    domains = np.full(axis.width, ABSENT)
    domains[axis.domains] = np.arange(len(axis.domains))
    taken = axis.tally(chosen)[axis.domains]
    return Limit(domains[axis.codes[order]].tolist(), taken.tolist(), axis.spread.skew_limit, axis.spread.domain_limit)
