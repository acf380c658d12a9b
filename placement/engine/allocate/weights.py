"""How large a share of divided replicas each cluster is due."""

import numpy as np

from placement.engine.allocate.webster import MAX_WEIGHT, apportion
from placement.engine.filters.fit import Fit
from placement.engine.fleet.columns import ABSENT, Columns, Integers, Mask, Positions
from placement.engine.fleet.match import match_term


class Weights:
    """A weight for each cluster. The clusters of a `per: Term` entry have one together, and share it equally."""

    def __init__(self, fit: Fit, columns: Columns, selected: Mask) -> None:
        self._entries = np.full(columns.size, ABSENT)
        self._weights: Integers = np.ones(columns.size, dtype=np.int64)
        self._pooled = any(each.per == "Term" for each in fit.demand.weights)
        if fit.demand.weight_by == "FreeRoom":
            self._weights = np.maximum(fit.free // -(-int(fit.free.max(initial=1) or 1) // MAX_WEIGHT), 1)
        for at, each in reversed(list(enumerate(fit.demand.weights))):
            match = match_term(each.match, columns)
            clusters = match.surely | (match.possibly & selected)
            # A weight of 0 leaves no room to grow, so this only orders what is taken away.
            self._weights[clusters] = max(each.weight, 1)
            self._entries[clusters] = at if each.per == "Term" else ABSENT

    def differ(self, clusters: Positions) -> bool:
        return self._pooled or len(np.unique(self._weights[clusters])) > 1

    def apportion(self, total: int, order: Positions, low: Integers, high: Integers) -> Integers:
        """As `webster.apportion`, over the clusters in `order`."""
        if not self._pooled:
            return apportion(total, self._weights[order], low, high)
        high = np.maximum(low, np.minimum(high, total))
        units, firsts = self._units(order)
        sums = [np.bincount(units, each, len(firsts)).astype(np.int64) for each in (low, high)]
        due = apportion(total, self._weights[order[firsts]], *sums)
        shares: Integers = due[units]
        for unit in (np.bincount(units) > 1).nonzero()[0].tolist():
            own = units == unit
            shares[own] = apportion(int(due[unit]), np.ones_like(low[own]), low[own], high[own])
        return shares

    def unevenness(self, shares: Integers) -> tuple[float, int]:
        """Webster's division is the one with the least sum of share² / weight: among terms, then within them."""
        used = shares.nonzero()[0]
        units, firsts = self._units(used)
        among = np.sum(np.bincount(units, shares[used], len(firsts)) ** 2 / self._weights[used[firsts]])
        return round(float(among), 6), int(np.sum(shares[used][self._entries[used] != ABSENT] ** 2))

    def _units(self, order: Positions) -> tuple[Positions, Positions]:
        """Numbers the terms and the single clusters as they come in `order`. Also returns where each comes first."""
        entries = self._entries[order]
        _, firsts, units = np.unique(np.where(entries == ABSENT, order, ABSENT - entries), True, True)
        return np.argsort(np.argsort(firsts))[units], np.sort(firsts)
