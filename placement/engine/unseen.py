"""Clusters whose agent sees no pod with a Placement's key. The workload may run there all the same, unlabelled."""

from collections.abc import Iterable

from placement.api.names import Ref
from placement.engine.filters.filtered import Filtered
from placement.engine.fleet.cluster import Cluster
from placement.engine.workload import usage_key


def with_agents(filtered: Filtered, clusters: Iterable[Ref]) -> list[Cluster]:
    """None for a Placement that takes no room, as its pods need no label."""
    if not (filtered.fit and filtered.fit.usage and filtered.fit.usage.reporting.any()):
        return []
    return [each for each in map(filtered.fleet.columns.get, clusters) if each and each.has_agent]


def is_seen(filtered: Filtered, cluster: Cluster) -> bool:
    key = usage_key(filtered.request.ref, filtered.request.spec)
    return key in cluster.readiness or (cluster.capacity is not None and key in cluster.capacity.landed)


def may_run_unseen(filtered: Filtered, ref: Ref) -> bool:
    """Whether a report says that it runs there, or pods without a key take as much as a replica."""
    cluster, fit = filtered.fleet.columns.get(ref), filtered.fit
    if _is_reported_healthy(filtered, ref):
        return True
    if not (cluster and cluster.capacity and fit) or is_seen(filtered, cluster):
        return False
    return fit.shape.times_in(cluster.capacity.unlabelled) > 0


def missed_on(filtered: Filtered, clusters: Iterable[Ref]) -> list[Ref]:
    """Where pods should have been seen by now: they are reported Healthy, or their booking has ended without them."""
    missed = []
    for cluster in with_agents(filtered, clusters):
        booking = cluster.bookings.get(filtered.request.ref) if filtered.fit and filtered.fit.shape.provision else None
        ended = booking is not None and booking.state in ("Expired", "Failed")
        ended |= booking is not None and booking.state == "Landed" and bool(booking.message)  # by the agent's guess
        if (ended or _is_reported_healthy(filtered, cluster.ref)) and not is_seen(filtered, cluster):
            missed.append(cluster.ref)
    return sorted(missed)


def _is_reported_healthy(filtered: Filtered, cluster: Ref) -> bool:
    word = filtered.index.reports.words(filtered.request.ref).get(cluster)
    return word is not None and word.health == "Healthy" and word.replicas != 0
