"""`select[].count`: which sets of clusters can be seated so that each counts for one term.

Those sets form a matroid, so taking the best cluster that still fits gives as many as any choice would.
"""

from collections import Counter

import numpy as np

from placement.api.base import MAX_CLUSTERS
from placement.engine.filters.filtered import Filtered
from placement.engine.fleet.columns import Integers, Mask, Positions
from placement.engine.fleet.match import match_term


class Terms:
    """The terms that each cluster matches, as bits. All terms without a count share the last bit, and what is left."""

    def __init__(self, filtered: Filtered, selected: Mask) -> None:
        spec, columns = filtered.request.spec, filtered.columns
        self.counts = [term.count or 0 for term in spec.select]
        self._rest = (spec.count if isinstance(spec.count, int) else 2 * MAX_CLUSTERS) - sum(self.counts)
        self.codes: Integers = np.zeros(columns.size, dtype=np.int64)
        for at, term in enumerate(spec.select):
            match = match_term(term, columns)
            self.codes[match.surely | (match.possibly & selected)] |= 1 << (
                len(self.counts) if term.count is None else at
            )

    def seating(self, chosen: Mask) -> "Seating":
        return self._seat(chosen, [*self.counts, self._rest])

    def overfilled(self, clusters: Positions, chosen: Mask) -> bool:
        """Whether some of them would find no place beside the chosen ones."""
        return not all(map(self.seating(chosen).seat, self.codes[clusters].tolist()))

    def first_seated(self, order: Positions, chosen: Mask, slots: int) -> Positions:
        """The first `slots` that find a place beside the chosen ones."""
        seating, picked = self.seating(chosen), list[int]()
        while len(picked) < slots and len(order):
            if seating.seat(int(self.codes[order[0]])):
                picked.append(order[0])
                order = order[1:]
            else:
                order = order[(self.codes[order] & seating.open) != 0]
        return np.array(picked, dtype=np.intp)

    def filled(self, chosen: Mask) -> list[int]:
        """How many each term has, when those with a count are served first."""
        return [seated.total() for seated in self._seat(chosen, [*self.counts, 0]).seated[:-1]]

    def _seat(self, chosen: Mask, counts: list[int]) -> "Seating":
        seating = Seating(counts)
        for code in self.codes[chosen].tolist():
            seating.seat(code)
        return seating

    def scarcest_first(self, pool: Mask) -> list[tuple[int, Mask]]:
        """Each term with a count, and its clusters of the pool."""
        pools = ((at, pool & (self.codes >> at & 1).astype(bool)) for at, count in enumerate(self.counts) if count)
        return sorted(pools, key=lambda it: int(np.count_nonzero(it[1])) - self.counts[it[0]])

    def barred(self, clusters: Positions, chosen: Mask) -> Mask:
        """Those for which no term has a place left beside the chosen ones."""
        barred: Mask = (self.codes[clusters] & self.seating(chosen).open) == 0
        return barred


class Seating:
    """The clusters of each term, by their bits."""

    def __init__(self, counts: list[int]) -> None:
        self._left = list(counts)
        self.seated: list[Counter[int]] = [Counter() for _ in counts]

    @property
    def open(self) -> int:
        """The terms that could take one more, if need be by passing one of theirs on."""
        return sum(1 << term for term in self._ways_out())

    def seat(self, code: int) -> bool:
        term = next((at for at, left in enumerate(self._left) if left > 0 and code >> at & 1), None)
        ways = self._ways_out() if term is None else {term: None}
        if (term := next((at for at in ways if code >> at & 1), None)) is None:
            return False
        self.seated[term][code] += 1
        while way := ways[term]:
            self.seated[term][way[0]] -= 1
            term = way[1]
            self.seated[term][way[0]] += 1
        self._left[term] -= 1
        return True

    def _ways_out(self) -> dict[int, tuple[int, int] | None]:
        """For each open term, which of its clusters would move to which term. None where it has a free place."""
        ways: dict[int, tuple[int, int] | None] = {at: None for at, left in enumerate(self._left) if left > 0}
        reached = list(ways)
        for target in reached:
            for at, seated in enumerate(self.seated):
                if at not in ways and (code := next((it for it in +seated if it >> target & 1), None)):
                    ways[at] = code, target
                    reached.append(at)
        return ways
