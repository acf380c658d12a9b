"""Which changes in the fleet can alter a Placement's decision or status."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from placement.api.placement import PlacementSpec
from placement.engine.fleet.cluster import HEALTH, LIFECYCLE, TAINTS, Facets, domain_facets, property_facet
from placement.engine.fleet.match import term_facets

LOAD = "load"
"""The facet for how many Placements select each cluster."""
READ_BY_ALL = frozenset((LIFECYCLE, HEALTH, TAINTS))


class Reach(IntEnum):
    SELECTED = 0
    """Only the clusters that it has."""
    MATCHING = 1
    """Also those that match select, before the change or after."""
    OFFERED = 2
    """Every cluster of its inventories."""


class Interest(NamedTuple):
    reach: Reach
    facets: Facets
    beyond: frozenset[str]
    """Inventories that matter whether or not they are on offer."""


_shared = lru_cache(maxsize=1024)(Interest)


def interest_of(
    spec: PlacementSpec, *, at_rest: bool, also: Iterable[str] = (), beyond: Iterable[str] = ()
) -> Interest:
    """At rest is satisfied, with every cluster healthy and nothing waiting. `also` adds facets."""
    has_cel = any(term.cel for term in spec.terms.values())
    if not at_rest or has_cel or spec.affinity or isinstance(spec.count, str):
        reach = Reach.OFFERED
    elif spec.count is None or spec.rebalance:
        reach = Reach.MATCHING
    else:
        reach = Reach.SELECTED
    facets = {*READ_BY_ALL, *also}
    for path, term in spec.terms.items():
        if term.cel or not path.startswith("prefer") or spec.rebalance or not at_rest:
            facets.update(term_facets(term))
    for key in (*(each.key for each in spec.spread), *(each.key for each in spec.affinity if each.key)):
        facets |= domain_facets(key)
    if spec.rebalance or not at_rest:
        facets.update(property_facet(each.property) for each in spec.prefer if each.property)
    return _shared(reach, frozenset(facets), frozenset(beyond))
