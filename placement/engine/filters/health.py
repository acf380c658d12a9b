"""The filter for a cluster's own state."""

import math
from collections.abc import Iterable

from placement.api.placement import PlacementSpec
from placement.api.times import format_time
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Masks
from placement.engine.fleet.cluster import HEALTH, LIFECYCLE
from placement.engine.fleet.columns import Mask


class HealthFilter(Filter):
    """No terminating or unhealthy cluster is added. `failover` says when one leaves, as the outage guard has a say."""

    def rejections(self, filtered: Filtered) -> Masks:
        yield Cause.TERMINATING, filtered.columns.terminating
        yield Cause.UNHEALTHY, filtered.columns.unhealthy
        if seconds := filtered.request.spec.failover.recovery_seconds:
            yield Cause.RECOVERING, (young := recovering(filtered))
            wanted = (filtered.offered.surely & filtered.matching.surely) | filtered.columns.mask_of(
                filtered.request.previous.clusters
            )
            if (young := young & wanted).any():
                filtered.deadlines.append(float(filtered.columns.healthy_since[young].min()) + seconds)

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        return LIFECYCLE, HEALTH

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        cluster = filtered.columns.clusters[position]
        if cause == Cause.RECOVERING:
            until = (cluster.healthy_since or 0) + filtered.request.spec.failover.recovery_seconds
            return f"must stay healthy until {format_time(math.ceil(until))}: failover.recoverySeconds"
        return (cluster.unhealthy_reason or "has not recovered yet") if cause == Cause.UNHEALTHY else None


def recovering(filtered: Filtered) -> Mask:
    """The clusters that have been healthy for less than `failover.recoverySeconds`."""
    return filtered.columns.healthy_since + filtered.request.spec.failover.recovery_seconds > filtered.now
