"""Finds the Placements that a change to a cluster can affect."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import AGENT, BOOKINGS, CAPACITY, LIFECYCLE, Cluster, Facets, resource_facet
from placement.engine.fleet.columns import Columns
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_any
from placement.engine.fleet.resources import PODS
from placement.engine.index import PlacementIndex
from placement.engine.interest import LOAD, READ_BY_ALL, Interest, Reach, Shortage
from placement.hub.inventory import Change, Inventory
from placement.hub.spec_fields import needs_open_clusters

_A_BATCH = 1000


class Lane(IntEnum):
    """A lane of the work queue, by what woke the Placement. Lower lanes are served first."""

    URGENT = 0
    """One of its clusters, slices or timers."""
    NEW = 1
    FLEET = 2
    """A cluster that it might want."""
    EDIT = 3
    RECHECK = 4


class Waking(NamedTuple):
    """Placements to wake, and in which lane."""

    refs: Iterable[Ref]
    lane: Lane
    has_tried: bool = False
    """The change frees no room for these Placements, so they need no place in the line for capacity."""


class _Outlook(NamedTuple):
    """What a Placement listens to. Those with an equal outlook are tested against a change as one."""

    namespace: str
    inventories: tuple[str, ...]
    reach: Reach
    select: tuple[bytes, ...]
    facets: Facets
    beyond: frozenset[str]
    has_peers: bool
    shortage: Shortage | None = None


class Waker:
    """Holds each Placement's interest, and matches the clusters' changes against them."""

    def __init__(self, inventory: Inventory, index: PlacementIndex) -> None:
        self._inventory, self._index = inventory, index
        self._facets: dict[Ref, Facets] = {}
        self._shortages: dict[Ref, Shortage] = {}
        self._outlook_of: dict[Ref, list[_Outlook]] = {}
        self._watchers: dict[_Outlook, dict[Ref, PlacementSpec]] = {}
        self._away_from: dict[Ref, frozenset[Ref]] = {}
        self._away: dict[Ref, set[Ref]] = {}  # by cluster

    def watch(self, ref: Ref, spec: PlacementSpec, interest: Interest) -> None:
        self.forget(ref)
        self._facets[ref] = interest.facets
        if interest.shortage:
            self._shortages[ref] = interest.shortage
        if interest.clusters:
            self._away_from[ref] = interest.clusters
            for cluster in interest.clusters:
                self._away.setdefault(cluster, set()).add(ref)
        if interest.reach != Reach.SELECTED:
            select = (
                tuple(term.digest for term in spec.select) if interest.reach == Reach.MATCHING or spec.demand else ()
            )
            outlook = _Outlook(
                ref.namespace,
                tuple(spec.inventories),
                interest.reach,
                select,
                interest.facets,
                interest.beyond,
                bool(spec.affinity),
                interest.shortage,
            )
            self._add(ref, spec, outlook)
        if interest.awaited:
            offered = _Outlook(
                ref.namespace,
                tuple(spec.inventories),
                Reach.OFFERED,
                (),
                interest.awaited,
                frozenset(),
                has_peers=False,
            )
            self._add(ref, spec, offered)

    def _add(self, ref: Ref, spec: PlacementSpec, outlook: _Outlook) -> None:
        if ref not in (watchers := self._watchers.setdefault(outlook, {})):
            self._outlook_of.setdefault(ref, []).append(outlook)
            watchers[ref] = spec

    def __bool__(self) -> bool:
        """Whether any Placement has been decided."""
        return bool(self._facets)

    def knows(self, ref: Ref) -> bool:
        return ref in self._facets

    def forget(self, ref: Ref) -> None:
        self._facets.pop(ref, None)
        self._shortages.pop(ref, None)
        for cluster in self._away_from.pop(ref, ()):
            self._away[cluster].discard(ref)
            if not self._away[cluster]:
                del self._away[cluster]
        for outlook in self._outlook_of.pop(ref, ()):
            del self._watchers[outlook][ref]
            if not self._watchers[outlook]:
                del self._watchers[outlook]

    def watching_load(self) -> Iterator[Ref]:
        """Those that may move because another Placement has."""
        return (ref for outlook, refs in self._watchers.items() if LOAD in outlook.facets for ref in refs)

    def affected(self, changes: Iterable[Change]) -> Iterator[Waking]:
        """Yields the Placements that the changes wake, in small batches, so that the caller can pause between them.

        Many batches are empty. Placements may be forgotten during a pause.
        """
        if not self._facets:
            return  # at the start, when every cluster is news
        alike: dict[Facets, tuple[dict[Ref, Cluster], dict[Ref, Cluster]]] = {}
        for old, new, facets in changes:
            for states, cluster in zip(alike.setdefault(facets, ({}, {})), (old, new), strict=True):
                if cluster:
                    states[cluster.ref] = cluster
        for facets, (olds, news) in alike.items():
            yield from self._holders(facets, olds, news)
            all_closed = all(map(_is_closed, news.values()))
            outlooks = [outlook for outlook in self._watchers if not facets.isdisjoint(outlook.facets)]
            fleets = [self._inventory.fleet_of(Columns(states.values())) for states in (olds, news) if outlooks]
            for outlook in outlooks:
                read, watchers = facets & outlook.facets, self._watchers.get(outlook)
                only_room = all(facet.startswith((CAPACITY, BOOKINGS)) for facet in read)
                if not (watchers and any(self._sees(outlook, fleet, only_room=only_room) for fleet in fleets)) or (
                    outlook.shortage
                    and _is_capacity(read)
                    and not any(self._may_end(outlook.shortage, olds[ref], new) for ref, new in news.items())
                ):
                    yield Waking((), Lane.FLEET)
                else:
                    yield from _wakings_of(watchers, all_closed=all_closed)

    def _holders(self, facets: Facets, olds: dict[Ref, Cluster], news: dict[Ref, Cluster]) -> Iterator[Waking]:
        """Those that have one of the clusters, or may return to it, and read what has changed."""
        held: dict[Ref, list[Ref]] = {}
        for cluster in {*olds, *news}:
            for number, ref in enumerate([*self._index.placements_on(cluster), *self._away.get(cluster, ())], 1):
                # A Placement not yet decided since a restart has no known facets, and must still fail over.
                if not facets.isdisjoint(self._facets.get(ref, READ_BY_ALL)):
                    held.setdefault(ref, []).append(cluster)
                if number % _A_BATCH == 0:
                    yield Waking((), Lane.URGENT)
            yield Waking((), Lane.URGENT)
        for ref, clusters in held.items():
            shortage = None if AGENT in facets else self._shortages.get(ref)
            if not _is_capacity(facets & self._facets.get(ref, READ_BY_ALL)):
                yield Waking([ref], Lane.URGENT)
            elif not shortage or any(self._may_end(shortage, olds[it], news[it], ref) for it in clusters):
                yield Waking([ref], Lane.FLEET)
            else:
                yield Waking((), Lane.FLEET)

    def _may_end(self, shortage: Shortage, old: Cluster, new: Cluster, holder: Ref | None = None) -> bool:
        """Whether the cluster may now have room for a newcomer, or more for one that it has."""
        columns = self._inventory.columns()
        usage, position = self._index.ledger.over(columns), columns.position_of.get(new.ref)
        if position is None or len(usage.same_as(position)) > 1 or _is_known(old) != _is_known(new):
            return True
        account = usage.account(position)
        own = [claim.replicas for claim in account.claims_of(holder)] if holder else []
        least = max(own) + 1 if own else shortage.least
        ahead = [each.claim for each in self._index.reservations(new.ref) if each.priority > shortage.priority]
        return account.room(shortage.shape, holder, reserved=ahead, least=least).in_all >= least

    def _sees(self, outlook: _Outlook, fleet: Fleet, *, only_room: bool) -> bool:
        if outlook.reach == Reach.OFFERED and (outlook.has_peers or not only_room):
            inventories = outlook.beyond.union(fleet.inventories_of(outlook.namespace, outlook.inventories))
            changed = any(ref.namespace in inventories for ref in fleet.columns.refs)
            return changed and any(ref.namespace in inventories for ref in self._in_sight(outlook, fleet))
        spec = next(iter(self._watchers[outlook].values()))
        offered = fleet.offered(outlook.namespace, outlook.inventories)
        if not offered.possibly.any():
            return False
        return _needs_evaluation(spec, fleet.columns) or bool(
            (offered.possibly & match_any(spec.select, fleet.columns).possibly).any()
        )

    def _in_sight(self, outlook: _Outlook, fleet: Fleet) -> Iterator[Ref]:
        """The clusters that are granted, or just were, or that a peer may still have. A tenant must notice no other."""
        namespace, columns = outlook.namespace, fleet.columns
        yield from columns.refs_in(fleet.offered(namespace, ()).possibly)
        yield from filter(columns.get, fleet.former.columns.refs_in(fleet.former.offered(namespace, ()).possibly))
        for ref in columns.refs if outlook.has_peers else ():
            if any(it.namespace == namespace for it in self._index.placements_on(ref)):
                yield ref


def _needs_evaluation(spec: PlacementSpec, columns: Columns) -> bool:
    """That can take seconds, so it is left to the Placement's own turn."""
    expressions = (cel.compiled(term.cel) for term in spec.select if term.cel)
    return not all(each.knows(cluster) for each in expressions for cluster in columns.clusters)


def in_batches(refs: list[Ref], lane: Lane) -> Iterator[Waking]:
    return (Waking(refs[at : at + _A_BATCH], lane) for at in range(0, len(refs), _A_BATCH))


def _wakings_of(watchers: dict[Ref, PlacementSpec], *, all_closed: bool) -> Iterator[Waking]:
    no_gain = {ref for ref, spec in watchers.items() if all_closed and needs_open_clusters(spec)}
    yield from in_batches([ref for ref in watchers if ref not in no_gain], Lane.FLEET)
    if no_gain:
        yield Waking(sorted(no_gain), Lane.FLEET, has_tried=True)


def _is_capacity(facets: Facets) -> bool:
    return bool(facets) and all(facet.startswith(CAPACITY) for facet in facets)


def _is_known(cluster: Cluster) -> bool:
    return cluster.capacity is not None and not cluster.capacity.stale


def _is_closed(cluster: Cluster) -> bool:
    return bool(cluster.unhealthy_reason) or any(taint.effect != "PreferNoSchedule" for taint in cluster.taints)


def freed_room(inventory: Inventory, index: PlacementIndex) -> Iterator[Change]:
    """What Placements have given up, as changes to the clusters and their twins."""
    for ref, resources in index.ledger.take_freed().items():
        for twin in index.ledger.over(inventory.columns()).profiles_of(ref):
            if cluster := inventory.clusters.get(twin):
                stated = cluster.capacity.stated if cluster.capacity else {}
                # Where pods are counted, any replica that goes makes room for any other.
                yield Change(
                    cluster, cluster, frozenset(map(resource_facet, {*resources, *(stated if PODS in stated else ())}))
                )


def overdrawn_by(change: Change, inventory: Inventory, index: PlacementIndex) -> list[Ref]:
    """The Placements whose promises a cluster's new capacity no longer covers."""
    _, new, facets = change
    if not new or facets.isdisjoint((CAPACITY, LIFECYCLE)) or new.ref not in index.ledger.claimed_clusters():
        return []
    columns = inventory.columns()
    if (position := columns.position_of.get(new.ref)) is None:
        return []
    account = index.ledger.over(columns).account(position)
    return [claim.placement for claim in account.claims() if account.overdrawn(claim)]


def in_trouble(inventory: Inventory, index: PlacementIndex) -> Iterator[Iterable[Ref]]:
    """The Placements on each cluster that is gone, unhealthy or being drained."""
    return map(index.placements_on, filter(inventory.is_in_trouble, list(index.selected_clusters())))
