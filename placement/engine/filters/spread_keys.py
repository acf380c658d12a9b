"""The filter for the keys of `spec.spread`. The limits themselves are `allocate.spread`'s."""

from collections.abc import Iterable

from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Masks
from placement.engine.fleet.cluster import domain_facets


class SpreadKeyFilter(Filter):
    """A cluster that lacks a hard spread's key is not added."""

    def rejections(self, filtered: Filtered) -> Masks:
        spreads = filtered.request.spec.spread
        return ((Cause.NO_DOMAIN, ~filtered.columns.domain(each.key).present) for each in spreads if each.hard)

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        return (facet for each in spec.spread for facet in domain_facets(each.key))

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        if cause != Cause.NO_DOMAIN:
            return None
        hard = (each.key for each in filtered.request.spec.spread if each.hard)
        keys = [key for key in hard if not filtered.columns.domain(key).present[position]]
        return f"has no label or property {', '.join(keys)} to spread by"
