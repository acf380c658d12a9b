"""Finds the clusters that have lost their Member, or a label that is selected on. The outage guard counts them."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from placement.api.names import Ref
from placement.api.terms import Term
from placement.engine.causes import Cause, Hold
from placement.engine.filters.filtered import Filtered, Incumbents
from placement.engine.fleet.cluster import label_facet
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any, match_term, ruled_out_by_labels, term_facets

BY_LABELS = (Cause.NO_MATCH, Cause.NOT_GRANTED, Cause.AFFINITY, Cause.TIER)
"""The causes that a lost label can have."""


class Stripped(NamedTuple):
    """The clusters that have lost something that one Placement selects on."""

    seen: Mask
    """All that are known of, selected or not."""
    own: Mask
    """The selected ones that are to leave for it."""
    times: Mapping[tuple[str, str], float] = {}
    facets: Iterable[str] = ()

    def last_at(self, inventory: str) -> float | None:
        return max(filter(None, (self.times.get((inventory, facet)) for facet in self.facets)), default=None)


def find_stripped(filtered: Filtered, incumbents: Incumbents) -> Stripped:
    request, fleet, columns = filtered.request, filtered.fleet, filtered.columns
    spec, memory = request.spec, request.memory
    evicted = [ref for ref, cause in incumbents.causes.items() if cause in BY_LABELS]
    tiers = spec.tiers if spec.count is None else []
    if not (evicted or tiers or isinstance(spec.count, str)):
        return Stripped(columns.nobody, columns.nobody)

    # What this process has seen happen.
    keys = [each.key for each in spec.affinity if each.key]
    seen = _ceased(fleet, partial(_matching, filtered))
    for key in keys:
        seen |= _ceased(fleet, partial(_having, key))
    off_tier = columns.nobody
    for term in tiers:
        off_tier = off_tier | _ceased(fleet, partial(_in_tier, term))

    # Where Members went before it started, any cluster without one may have lost its labels with it.
    if unseen := [name for name, each in fleet.departures.items() if each.members_unseen]:
        bare = (
            it
            for it in request.previous.clusters
            if it.namespace in unseen and it not in fleet.history.members.get(it.namespace, ())
        )
        seen |= columns.mask_of(bare) & columns.mask_of(evicted)

    # What the Placement's own clusters show, also after a restart. A loss that has passed the guard is old news.
    known = columns.mask_of(memory.guarded)
    passed = columns.mask_of(ref for ref, it in memory.leaving.items() if it.hold != Hold.SETTLING)
    own = columns.mask_of(evicted) & (seen | known | _fail_on_labels(filtered) & ~passed)
    if tiers and memory.tier is not None and memory.tier < len(tiers) and not request.edited:
        off_tier = off_tier | ruled_out_by_labels(tiers[: memory.tier + 1], columns) & incumbents.staying & ~passed
    if (incumbents.staying & ~off_tier).any():
        own |= incumbents.staying & (off_tier | columns.mask_of(memory.guarded.intersection(memory.leaving)))
    own &= ~columns.mask_of(_edited_out(filtered, evicted))
    if own.any():
        seen |= own | off_tier | columns.mask_of(fleet.history.without_member)
    elif not isinstance(spec.count, str):
        return Stripped(columns.nobody, own)
    grants = (grant for name in fleet.grants for grant in fleet.grants_to(request.ref.namespace, name))
    terms: list[Term] = [*spec.select, *tiers, *(term for grant in grants for term in grant.select)]
    facets = {*map(label_facet, keys), *(facet for term in terms for facet in term_facets(term))}
    return Stripped(seen, own, fleet.history.relabelled_at, facets)


def guarded(held: Iterable[tuple[Ref, Cause, Hold | None]]) -> frozenset[Ref]:
    """The clusters that an outage holds for a lost label. They count as missing for as long as it lasts."""
    return frozenset(ref for ref, cause, hold in held if cause in BY_LABELS and hold in (Hold.OUTAGE, Hold.RETURNING))


def _fail_on_labels(filtered: Filtered) -> Mask:
    """The clusters whose labels fail `select`, or else every grant, where no grant was seen to change."""
    fleet, columns, namespace = filtered.fleet, filtered.columns, filtered.request.ref.namespace
    failing = ruled_out_by_labels(filtered.request.spec.select, columns)
    for name in fleet.grants.keys() - fleet.history.regranted - {namespace} if fleet.watching_since else ():
        grants = list(fleet.grants_to(namespace, name))
        if all(grant.select for grant in grants):
            terms = [term for grant in grants for term in grant.select]
            failing = failing | ruled_out_by_labels(terms, columns) & columns.mask(columns.inventory(name))
    return failing


def _having(key: str, fleet: Fleet) -> Mask:
    return fleet.columns.domain(key).present


def _in_tier(term: Term, fleet: Fleet) -> Mask:
    return match_term(term, fleet.columns).possibly


def _matching(filtered: Filtered, fleet: Fleet) -> Mask:
    spec = filtered.request.spec
    offered = fleet.offered(filtered.request.ref.namespace, spec.inventories)
    return offered.possibly & match_any(spec.select, fleet.columns).possibly


def _ceased(fleet: Fleet, holds: Callable[[Fleet], Mask]) -> Mask:
    """The clusters for which something held before their recent losses, and does not now."""
    return fleet.columns.mask_of(fleet.former.columns.refs_in(holds(fleet.former))) & ~holds(fleet)


def _edited_out(filtered: Filtered, evicted: Iterable[Ref]) -> list[Ref]:
    """The clusters that an edit rules out, whatever has happened to their labels."""
    memory, columns = filtered.request.memory, filtered.columns
    edited = [ref for ref, it in memory.leaving.items() if it.by_edit]
    if memory.spec and filtered.request.edited:
        newly = match_any(memory.spec.select, columns).possibly & ~filtered.matching.possibly
        edited += columns.refs_in(newly & columns.mask_of(evicted))
    return edited
