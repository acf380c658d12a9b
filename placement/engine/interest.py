"""Which changes in the fleet can alter a Placement's decision or status."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from functools import lru_cache, partial
from typing import NamedTuple

from placement.api.decision import Decision
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Waiting
from placement.engine.filters.degraded import ON_TRIAL
from placement.engine.filters.filtered import Filtered
from placement.engine.filters.run import FILTERS
from placement.engine.fleet.cluster import HEALTH, LIFECYCLE, TAINTS, Facets, property_facet
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import term_facets
from placement.engine.fleet.resources import Shape
from placement.engine.request import Memory
from placement.engine.typos import Typo
from placement.engine.unseen import is_seen, with_agents

LOAD = "load"
"""The facet for how many Placements select each cluster."""
READ_BY_ALL = frozenset((LIFECYCLE, HEALTH, TAINTS))


class Reach(IntEnum):
    """Which clusters a Placement listens to."""

    SELECTED = 0
    """Only the clusters that it has."""
    MATCHING = 1
    """Also those that match select, before the change or after."""
    OFFERED = 2
    """Every cluster of its inventories."""


class Heed(NamedTuple):
    """The words of its reports that wake one Placement."""

    clusters: frozenset[Ref] = frozenset()
    """Any word on these clusters, and whether there is a report at all."""
    failures: frozenset[Ref] = frozenset()
    """Degraded on these."""
    all: bool = False


class Shortage(NamedTuple):
    """All that a Placement waits for is room. A change of capacity that leaves less than this is nothing to it."""

    shape: Shape
    least: int
    priority: int


class Interest(NamedTuple):
    """The changes that wake one Placement: these facets, on the clusters in its reach."""

    reach: Reach
    facets: Facets
    beyond: frozenset[str]
    """Inventories that matter whether or not they are on offer."""
    awaited: Facets = frozenset()
    """Facets that matter on every cluster on offer, whatever the reach: one may match a word that none does yet."""
    clusters: frozenset[Ref] = frozenset()
    """Clusters that matter as the selected ones do: it has been drained off them, and may be asked to return."""
    shortage: Shortage | None = None


_shared = lru_cache(maxsize=1024)(Interest)


def interest_after(
    allocation: Allocation, *, satisfied: bool, waiting: Collection[Waiting], typos: Iterable[Typo]
) -> Interest:
    """A Placement is at rest when it is satisfied, its clusters are healthy and no loss waits."""
    filtered, spec = allocation.filtered, allocation.request.spec
    at_rest = satisfied and not waiting and not (allocation.chosen & allocation.columns.unhealthy).any()
    facets, beyond = _read_through_peers(filtered) if spec.affinity else (set(), set())
    facets.update(facet for each in waiting for facet in each.wait.facets)
    if waiting or spec.failover.workload or _counts_pods(allocation):
        facets.add(filtered.workload.facet)
    if not at_rest:
        beyond.update(allocation.incumbents.inventories)  # the outage guard goes on watching one whose grant is lost
    if (waiting or spec.rebalance) and spec.scores_by_load:
        facets.add(LOAD)
    interest = shared_interest(spec, filtered.fleet, at_rest=at_rest)
    if facets or beyond:
        interest = _shared(interest.reach, interest.facets.union(facets), frozenset(beyond))
    if not waiting and (shortage := _shortage(allocation)):
        interest = interest._replace(shortage=shortage)
    awaited = frozenset(facet for typo in typos for facet in typo.facets)
    return interest._replace(awaited=awaited) if awaited else interest


def _counts_pods(allocation: Allocation) -> bool:
    usage = allocation.fit.usage if allocation.fit else None
    return usage is not None and bool((usage.reporting & allocation.chosen).any())


def _shortage(allocation: Allocation) -> Shortage | None:
    fit, request = allocation.fit, allocation.request
    if not (fit and fit.usage and allocation.falls_short) or (allocation.filtered.eligible & ~allocation.chosen).any():
        return None
    seeks_more = request.spec.rebalance or request.spec.preemption != "Never" or request.pending_demand
    if seeks_more or request.spec.job or fit.quotas or fit.resized or fit.avoided or (fit.backed < fit.current).any():
        return None
    return Shortage(fit.shape, fit.least, request.spec.priority)


def heed_after(filtered: Filtered, decision: Decision, memory: Memory, waiting: Iterable[Ref]) -> Heed | None:
    on_trial = (ref for state, ref in memory.timers if state == ON_TRIAL)
    failures = decision.clusters if filtered.request.spec.failover.workload else frozenset()
    clusters = frozenset((*waiting, *memory.gains, *on_trial, *filter(filtered.workload.has_no_ready_pod, failures)))
    clusters |= {it.ref for it in with_agents(filtered, decision.clusters) if not is_seen(filtered, it)}
    return Heed(clusters, failures) if clusters or failures else None


def shared_interest(spec: PlacementSpec, fleet: Fleet, *, at_rest: bool) -> Interest:
    key = "interest", spec.digest, spec.demand and spec.demand.per_replica, at_rest
    return fleet.cached(key, partial(interest_of, spec, at_rest=at_rest))


def interest_of(spec: PlacementSpec, *, at_rest: bool) -> Interest:
    has_cel = any(term.cel for term in spec.terms.values())
    if not at_rest or has_cel or spec.affinity or isinstance(spec.count, str):
        reach = Reach.OFFERED
    elif spec.count is None or spec.rebalance:
        reach = Reach.MATCHING
    else:
        reach = Reach.SELECTED
    facets = {facet for each in FILTERS for facet in each.facets(spec, at_rest=at_rest)}
    # Scores move nothing at rest, so only a Placement that may still pick a cluster listens to them.
    picks = spec.rebalance or not at_rest
    for path, term in spec.terms.items():
        if not path.startswith("select") and (picks or term.cel or not path.startswith("prefer")):
            facets.update(term_facets(term))
    facets.update(property_facet(each.property) for each in spec.prefer if picks and each.property)
    return _shared(reach, frozenset(facets), frozenset())


def _read_through_peers(filtered: Filtered) -> tuple[set[str], set[str]]:
    """The facets and the inventories that affinity reads because of other Placements."""
    (namespace, own), index, facets = filtered.request.ref, filtered.index, set[str]()
    selections = (index.selection(Ref(namespace, each.peer)) for each in filtered.request.spec.affinity)
    inventories = {cluster.namespace for selection in selections for cluster in selection.clusters}
    for name in index.affinity_graph(namespace).heeded_by(own):
        if other := index.spec(Ref(namespace, name)):
            facets.update(facet for each in FILTERS for facet in each.facets(other, at_rest=False))
            inventories.update(filtered.fleet.inventories_of(namespace, other.inventories))
    return facets, inventories
