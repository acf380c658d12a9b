"""The outage guard. When most of an inventory is missing or unhealthy, the likelier fault is the hub's."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from placement.api.names import Ref
from placement.engine.causes import Hold, Wait
from placement.engine.fleet.columns import Mask
from placement.engine.fleet.fleet import Departures, Fleet
from placement.engine.request import InventoryMemory, Request

SMALLEST_GUARDED = 4
"""The least size of a guarded inventory. In a smaller one, one or two faults would be most of it."""
SETTLE_SECONDS = 3
"""How long deletions must pause. They arrive one by one, and the first of an outage must wait for the rest."""
RETURN_SECONDS = 300
"""How long a cluster that is still missing is kept after an outage ends."""


class OutageState(NamedTuple):
    """What the outage guard makes of one inventory, for one Placement."""

    memory: InventoryMemory
    gone: int
    """How many of its clusters are missing or terminating."""
    wait: Wait | None
    """Why the clusters that are gone cannot leave yet."""
    recovered: bool
    """The outage ended just now."""


def watch_inventories(
    request: Request, fleet: Fleet, selected: Mask, missing: Collection[Ref], now: float
) -> dict[str, OutageState]:
    """The inventories that the decision depends on."""
    names = {ref.namespace for ref in request.previous.clusters}
    # A percentage shrinks with the fleet, even if none of the selected clusters is touched.
    by_percent = isinstance(request.spec.count, str) and bool(names)
    if by_percent:
        names.update(fleet.inventories_of(request.ref.namespace, request.spec.inventories))
    own_missing = {name: [ref for ref in missing if ref.namespace == name] for name in sorted(names)}
    return {name: _watch(name, request, fleet, selected, refs, by_percent, now) for name, refs in own_missing.items()}


def _watch(
    name: str, request: Request, fleet: Fleet, selected: Mask, own_missing: list[Ref], by_percent: bool, now: float
) -> OutageState:
    columns, span = fleet.columns, fleet.columns.inventory(name)
    present = span.stop - span.start
    departures = fleet.departures.get(name, Departures())
    before = request.memory.inventories.get(name, InventoryMemory(present))
    terminating = columns.terminating[span]
    lost = len(own_missing) + int(np.count_nonzero(terminating & selected[span]))
    ailing = bool((columns.unhealthy[span] & selected[span]).any())
    if not (lost or ailing or by_percent):
        return OutageState(InventoryMemory(present), 0, None, recovered=False)

    missing = max(departures.deleted, len(own_missing))
    # The recorded size is only as fresh as the status, so it counts where nothing better is known.
    unwitnessed = (own_missing or by_percent) and not departures.deleted
    if before.outage or before.outage_ended is not None or unwitnessed:
        missing = max(missing, before.size - present)
    size = present + missing
    gone = missing + int(np.count_nonzero(terminating))
    bad = missing + int(np.count_nonzero(terminating | columns.unhealthy[span]))

    if request.release:
        return OutageState(InventoryMemory(present), gone, None, recovered=False)
    if size >= SMALLEST_GUARDED and 2 * bad > size:
        return OutageState(InventoryMemory(size, outage=True), gone, Wait(Hold.OUTAGE, None), recovered=False)
    ended = now if before.outage else before.outage_ended
    if gone and ended is not None and now < ended + RETURN_SECONDS:
        returning = Wait(Hold.RETURNING, ended + RETURN_SECONDS)
        return OutageState(InventoryMemory(size, outage_ended=ended), gone, returning, before.outage)
    last_deletion = departures.last_at
    unsettled = any(ref not in request.memory.leaving for ref in own_missing)
    if last_deletion is None and (unsettled or (by_percent and gone > lost)):
        last_deletion = fleet.watching_since
    if gone and last_deletion is not None and now < last_deletion + SETTLE_SECONDS:
        settling = Wait(Hold.SETTLING, last_deletion + SETTLE_SECONDS)
        return OutageState(InventoryMemory(size), gone, settling, before.outage)
    return OutageState(InventoryMemory(present), gone, None, before.outage)
