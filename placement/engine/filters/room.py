"""The filter for `spec.demand`."""

from collections.abc import Iterable

from placement.api.placement import PlacementSpec
from placement.engine.filters.filtered import Filter, Filtered, Incumbents, Masks
from placement.engine.fleet.cluster import AGENT, BOOKINGS, resource_facet
from placement.engine.fleet.resources import shape_of


class RoomFilter(Filter):
    """A cluster needs room for the demand. `fit.measure` works that out, as allocation reads it too."""

    def rejections(self, filtered: Filtered) -> Masks:
        return filtered.fit.rejections if filtered.fit else ()

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        return filtered.fit.evictions if filtered.fit else ()

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        if spec.demand:
            shape, takes_all = shape_of(spec.demand.per_replica), spec.count is None and not spec.demand.divided
            yield from map(resource_facet, shape.needs) if takes_all or spec.rebalance or not at_rest else ()
            yield from [AGENT] * bool(shape.requests)  # Ready says so if an agent sees none of its pods
            yield from [BOOKINGS] * shape.provision
