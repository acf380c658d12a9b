"""The filter for a cluster's own state."""

from collections.abc import Iterable

from placement.api.placement import PlacementSpec
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Masks
from placement.engine.fleet.cluster import HEALTH, LIFECYCLE


class HealthFilter(Filter):
    """No terminating or unhealthy cluster is added. `review` says when one leaves, as the outage guard has a say."""

    def rejections(self, filtered: Filtered) -> Masks:
        return (Cause.TERMINATING, filtered.columns.terminating), (Cause.UNHEALTHY, filtered.columns.unhealthy)

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        return LIFECYCLE, HEALTH

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        return filtered.columns.clusters[position].unhealthy_reason if cause == Cause.UNHEALTHY else None
