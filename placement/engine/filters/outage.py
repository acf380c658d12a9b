"""The outage guard. When most of an inventory is missing or unhealthy, the likelier fault is the hub's."""

from collections.abc import Collection

import numpy as np

from placement.api.names import Ref
from placement.engine.causes import GONE, Hold, Wait
from placement.engine.filters.filtered import Filtered, OutageState
from placement.engine.filters.stripped import Stripped
from placement.engine.fleet.columns import Mask, Positions
from placement.engine.fleet.fleet import Departures
from placement.engine.fleet.match import match_any
from placement.engine.request import InventoryMemory, Request

SMALLEST_GUARDED = 4
"""The least size of a guarded inventory. In a smaller one, one or two faults would be most of it."""
SETTLE_SECONDS = 3
"""How long deletions must pause. They arrive one by one, and the first of an outage must wait for the rest."""
RETURN_SECONDS = 300
"""How long a cluster that is still missing is kept after an outage ends."""


def watch_inventories(
    filtered: Filtered, selected: Mask, deleted: Collection[Ref], stripped: Stripped
) -> dict[str, OutageState]:
    """The state of each inventory that the decision depends on."""
    request, fleet = filtered.request, filtered.fleet
    names = set(request.previous.inventories)
    # A percentage shrinks with the fleet, even if none of the selected clusters is touched.
    if isinstance(request.spec.count, str):
        names.update(fleet.inventories_of(request.ref.namespace, request.spec.inventories))
    own_deleted = {name: [ref for ref in deleted if ref.namespace == name] for name in sorted(names)}
    states = {name: _watch(name, filtered, selected, refs, stripped) for name, refs in own_deleted.items()}
    partial = (name for name in states if not fleet.sees_all_of(request.ref.namespace, name))
    return states | {it: states[it]._replace(memory=states[it].memory._replace(granted=True)) for it in partial}


def first_count(filtered: Filtered, name: str, clusters: Collection[Ref]) -> InventoryMemory:
    """Of an inventory that a decision has just entered."""
    columns, span = filtered.columns, filtered.columns.inventory(name)
    if filtered.fleet.sees_all_of(filtered.request.ref.namespace, name):
        return InventoryMemory(span.stop - span.start)
    granted = filtered.fleet.offered(filtered.request.ref.namespace, ()).possibly
    return InventoryMemory(_count((granted | columns.mask_of(clusters))[span]), granted=True)


def _in_sight(filtered: Filtered, name: str, selected: Mask, stripped: Stripped) -> Positions:
    """To a tenant, an inventory is the clusters that it is granted, or just was. It must learn nothing of others."""
    columns, namespace, former = filtered.columns, filtered.request.ref.namespace, filtered.fleet.former
    known = filtered.fleet.offered(namespace, ()).possibly | selected
    if stripped.seen.any():
        known = known | (
            stripped.seen & columns.mask_of(former.columns.refs_in(former.offered(namespace, ()).possibly))
        )
    return (known & columns.mask(columns.inventory(name))).nonzero()[0]


def _departures_in_sight(filtered: Filtered, name: str) -> Departures:
    request, history, former = filtered.request, filtered.fleet.history, filtered.fleet.former
    known = request.previous.clusters.union(former.columns.refs_in(former.offered(request.ref.namespace, ()).possibly))
    deleted, bare = (
        [past.until for ref, past in pasts.items() if ref.namespace == name and ref in known]
        for pasts in (history.deleted, history.without_member)
    )
    granted, columns = filtered.fleet.offered(request.ref.namespace, ()).possibly, filtered.columns
    leaving = columns.refs_in(columns.terminating & (granted | columns.mask_of(request.previous.clusters)))
    going = [history.terminating_at[ref] for ref in leaving if ref.namespace == name and ref in history.terminating_at]
    return Departures(len(deleted), max([*deleted, *bare, *going], default=None))


def _watch(name: str, filtered: Filtered, selected: Mask, own_deleted: list[Ref], stripped: Stripped) -> OutageState:
    request, fleet, columns, now = filtered.request, filtered.fleet, filtered.columns, filtered.now
    by_percent, granted = isinstance(request.spec.count, str), not fleet.sees_all_of(request.ref.namespace, name)
    span = _in_sight(filtered, name, selected, stripped) if granted else columns.inventory(name)
    terminating = columns.terminating[span]
    present = len(terminating)
    own_lost = len(own_deleted) + _count(terminating & selected[span] | stripped.own[span])
    # A cluster that has only just ceased to be granted must not count as missing once it is out of sight.
    calm = InventoryMemory(_count(fleet.offered(request.ref.namespace, ()).possibly[span]) if granted else present)
    before = request.memory.inventories.get(name, calm)
    is_news = before.outage or before.outage_ended is not None or before.size > present
    at_stake = by_percent and (is_news or _would_shrink(filtered))
    if not (own_lost or at_stake or (columns.unhealthy[span] & selected[span]).any()):
        return OutageState(calm)

    # 1. Count what is missing. The recorded size is only as fresh as the status, so it counts where nothing is better.
    departures = _departures_in_sight(filtered, name) if granted else fleet.departures.get(name, Departures())
    if before.granted != granted or (granted and name in fleet.history.regranted and not before.outage):
        before = before._replace(size=present + max(departures.deleted, len(own_deleted)))  # it counted other clusters
    deleted = max(departures.deleted, len(own_deleted))
    unwitnessed = not departures.deleted and (by_percent or (own_deleted and not departures.counted))
    # A restart among deletions forgets the first of them, and a tenant has no census to recall those from.
    interrupted = granted and not request.memory.settling.isdisjoint(own_deleted)
    if before.outage or before.outage_ended is not None or unwitnessed or interrupted:
        deleted = max(deleted, before.size - present)
    matching = _count((filtered.offered.possibly & filtered.matching.possibly)[span])
    without_labels = stripped.seen[span] & ~terminating
    unlabelled = max(_count(without_labels), departures.members_unseen if stripped.own[span].any() else 0)
    if before.matching is not None and not request.edited and (by_percent or stripped.own[span].any()):
        unlabelled = max(unlabelled, before.matching - matching)
    size, gone = present + deleted, deleted + _count(terminating) + unlabelled
    down = gone + _count(columns.unhealthy[span] & ~terminating & ~without_labels)
    memory = InventoryMemory(size, matching=matching + unlabelled if unlabelled else None)
    if request.release:
        return OutageState(calm, gone)

    # 2. An outage, and the time after it for the last clusters to return.
    if size >= SMALLEST_GUARDED and 2 * down > size:
        holds_failover = _most_are_down(filtered, name, deleted, unlabelled)
        # Clusters that sleep, and that the Placement does not select from, make no outage for it.
        if holds_failover or (2 * gone > size and (own_lost or by_percent)):
            return OutageState(memory._replace(outage=True), gone, Wait(Hold.OUTAGE, None), holds_failover)
    ended = now if before.outage else before.outage_ended
    if gone and ended is not None and now < ended + RETURN_SECONDS:
        returning = Wait(Hold.RETURNING, ended + RETURN_SECONDS)
        return OutageState(memory._replace(outage_ended=ended), gone, returning, recovered=before.outage)

    # 3. The pause after a deletion. One from before this process started is timed from its start.
    fresh = (ref for ref in (*own_deleted, *columns.refs_in(stripped.own)) if ref.namespace == name)
    uncounted = gone - deleted + max(len(own_deleted), before.size - present) > own_lost  # by a percentage
    unsettled = (by_percent and uncounted) or any(
        _is_unsettled(request, it, deleted=not columns.get(it)) for it in fresh
    )
    times = [departures.last_at, stripped.last_at(name) if unlabelled else None]
    last = max((it for it in times if it is not None), default=fleet.watching_since if unsettled else None)
    if gone and last is not None and now < last + SETTLE_SECONDS:
        settling = Wait(Hold.SETTLING, last + SETTLE_SECONDS)
        return OutageState(InventoryMemory(size), gone, settling, recovered=before.outage)
    return OutageState(calm, gone, recovered=before.outage)


def _would_shrink(filtered: Filtered) -> bool:
    """Whether a percentage gives fewer clusters than stay. After a release it does not, so the outage is over."""
    request, matching = filtered.request, filtered.offered.surely & filtered.matching.surely
    staying = request.previous.clusters - request.memory.leaving.keys()
    return filtered.count_among(request.spec.count or 0, matching) < len(staying)


def _is_unsettled(request: Request, ref: Ref, *, deleted: bool) -> bool:
    held = request.memory.leaving.get(ref)
    return held is None or held.hold == Hold.SETTLING or (deleted and held.cause not in GONE)


def _most_are_down(filtered: Filtered, inventory: str, deleted: int, unlabelled: int) -> bool:
    """Whether over half of what the Placement selects from is down. A deletion that was not seen may have been such."""
    request, columns, former = filtered.request, filtered.columns, filtered.fleet.former
    pool = filtered.offered.possibly & filtered.matching.possibly
    matched = former.offered(request.ref.namespace, request.spec.inventories).possibly
    matched = matched & match_any(request.spec.select, former.columns).possibly
    seen = {ref for ref in filtered.fleet.history.deleted if ref.namespace == inventory}
    missing = (
        unlabelled
        + max(0, deleted - len(seen))
        + len(seen & request.previous.clusters.union(former.columns.refs_in(matched)))
    )
    down = missing + _count(pool & (columns.unhealthy | columns.terminating))
    return 2 * down > _count(pool) + missing


def _count(clusters: Mask) -> int:
    return int(np.count_nonzero(clusters))
