"""The order of merit: tier, then score, then a fixed hash.

Scores are integers, in millionths of a point, so that sums do not depend on the order of the preferences.
A selected cluster gets the benefit of any doubt.
"""

from collections.abc import Callable
from functools import cached_property, reduce

import numpy as np
from numpy.typing import NDArray

from placement.api.placement import Preference
from placement.api.terms import Term
from placement.engine.filters.filtered import Filtered
from placement.engine.fleet.cluster import fixed_hash
from placement.engine.fleet.columns import Integers, Mask, Positions
from placement.engine.fleet.match import match_term

POINT = 1_000_000
_FULL = 100 * POINT
_SCORE_BITS = 40
_MIXERS = [
    (np.uint64(30), np.uint64(0xBF58476D1CE4E5B9)),
    (np.uint64(27), np.uint64(0x94D049BB133111EB)),
    (np.uint64(31), np.uint64(1)),
]

_Scorer = Callable[[Positions], Integers]


class Ranking:
    """The order of merit for one Placement."""

    def __init__(self, filtered: Filtered, candidates: Mask, selected: Mask) -> None:
        self._request, self._columns, self._index = filtered.request, filtered.columns, filtered.index
        self._candidates, self._selected, self._shunned, self._fit = (
            candidates,
            selected,
            filtered.taints.shunned,
            filtered.fit,
        )

    def tiers(self, clusters: Positions) -> Integers:
        terms = self._request.spec.tiers
        tiers = np.full(len(clusters), len(terms), dtype=np.int64)
        for tier in reversed(range(len(terms))):
            tiers[self._matches(terms[tier], clusters)] = tier
        return tiers

    def levels(self, clusters: Positions, *, provisioning: bool = True) -> Integers:
        """The tier. Within it, PreferNoSchedule comes last, and room at hand goes before any other."""
        levels: Integers = self._shunned[clusters] * np.int64(2)
        if self._request.spec.tiers:
            levels += self.tiers(clusters) * 4
        if provisioning and self._fit:
            levels += self._fit.at_hand[clusters] < self._fit.least
        return levels

    def parts(self, clusters: Positions) -> list[Integers]:
        """What each preference gives, weight included."""
        weights = [each.weight for each in self._request.spec.prefer]
        return [scorer(clusters) * weight for scorer, weight in zip(self._scorers, weights, strict=True)]

    def scores(self, clusters: Positions) -> Integers:
        return reduce(np.add, parts) if (parts := self.parts(clusters)) else np.zeros(len(clusters), dtype=np.int64)

    def best(self, clusters: Positions, limit: int | None = None) -> Positions:
        """Best first. Selected clusters win ties."""
        merit = (((self.levels(clusters) << _SCORE_BITS) - self.scores(clusters)) << 1) - self._selected[clusters]
        if limit is not None and limit < len(clusters):
            if limit <= 0:
                return clusters[:0]
            contending = (merit <= np.partition(merit, limit - 1)[limit - 1]).nonzero()[0]
            clusters, merit = clusters[contending], merit[contending]
        tie_breaks = self._tie_breaks(clusters)
        if limit is not None and len(clusters) > 2 * limit:  # many are tied for the last places
            lucky = np.argpartition(np.where(merit < merit.max(), 0, tie_breaks), limit - 1)[:limit]
            clusters, merit, tie_breaks = clusters[lucky], merit[lucky], tie_breaks[lucky]
        return clusters[np.lexsort((tie_breaks, merit))[:limit]]

    def _tie_breaks(self, clusters: Positions) -> NDArray[np.uint64]:
        # The finalizer of splitmix64: every Placement gets an order of its own, so equal clusters share the load.
        mixed: NDArray[np.uint64] = self._columns.hashes[clusters] ^ np.uint64(fixed_hash(self._request.ref))
        for shift, factor in _MIXERS:
            mixed ^= mixed >> shift
            mixed *= factor
        return mixed

    def _matches(self, term: Term, clusters: Positions) -> Mask:
        match = match_term(term, self._columns)
        return match.surely[clusters] | (match.possibly[clusters] & self._selected[clusters])

    @cached_property
    def _scorers(self) -> list[_Scorer]:
        return [self._scorer(preference) for preference in self._request.spec.prefer]

    def _scorer(self, preference: Preference) -> _Scorer:
        columns = self._columns
        if term := preference.match:
            return lambda clusters: self._matches(term, clusters) * np.int64(_FULL)
        if name := preference.property:
            values = columns.quantities(name).floats
            bounds = (preference.range.min, preference.range.max) if preference.range else None
            read = (lambda clusters: np.nan_to_num(values[clusters])) if bounds else values.__getitem__
            scale = self._scale(read, lowest=preference.order == "Lowest", bounds=bounds)
            unjudged = self._selected & (columns.unreadable | (columns.without_status & ~columns.prop(name).present))
            return lambda clusters: np.where(unjudged[clusters], _FULL, scale(clusters))
        if (fit := self._fit) and preference.strategy != "FewestPlacements":
            lowest = preference.strategy == "LeastFree"
            return self._scale(lambda clusters: fit.uncapped[clusters].astype(np.float64), lowest=lowest)
        counts = self._index.counts(columns)
        own = columns.mask_of(self._index.selection(self._request.ref).clusters)
        return self._scale(lambda clusters: (counts[clusters] - own[clusters]).astype(np.float64), lowest=True)

    def _scale(
        self, read: Callable[[Positions], NDArray[np.float64]], *, lowest: bool, bounds: tuple[int, int] | None = None
    ) -> _Scorer:
        """From 0 for the worst candidate to 100 for the best. All equal is 100, and NaN is 0."""
        values = read(self._candidates.nonzero()[0])
        low, high = bounds or (np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf))

        def score(clusters: Positions) -> Integers:
            found = read(clusters)
            if not low < high:
                return ~np.isnan(found) * np.int64(_FULL)
            shares = (high - found if lowest else found - low) / (high - low)
            return np.asarray(np.rint(np.fmin(np.fmax(shares, 0), 1) * _FULL), dtype=np.int64)

        return score
