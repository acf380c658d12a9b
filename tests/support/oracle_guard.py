"""The outage guard, stated plainly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Guard:
    """What one Placement knows of one inventory."""

    size: int = 0
    outage: bool = False
    ended: float | None = None
    gone: int = 0
    holds: bool = False
    """Whether clusters that are gone must wait."""
    recovered: bool = False
    failover: bool = True


def watch(inventory, before, fleet, held, by_percent, now, mostly_down):
    present = [it for ref, it in fleet.clusters.items() if ref.namespace == inventory]
    own = [fleet.clusters.get(ref) for ref in held if ref.namespace == inventory]
    if not by_percent and all(it and it.healthy and not it.terminating for it in own):
        return Guard(len(present))
    deleted = sum(ref.namespace == inventory and now < at + 600 for ref, at in fleet.deleted_at.items())
    missing = max(deleted, own.count(None))
    if before.outage or before.ended is not None:
        missing = max(missing, before.size - len(present))
    size = len(present) + missing
    gone = missing + sum(it.terminating for it in present)
    bad = missing + sum(it.terminating or not it.healthy for it in present)
    lost = gone > size / 2 and (by_percent or any(not it or it.terminating for it in own))
    if size >= 4 and bad > size / 2 and (lost or mostly_down(inventory, missing)):
        return Guard(size, outage=True, gone=gone, holds=True, failover=not mostly_down(inventory, missing))
    ended = now if before.outage else before.ended
    if gone and ended is not None and now < ended + 300:
        return Guard(size, ended=ended, gone=gone, holds=True, recovered=before.outage)
    settling = bool(gone) and inventory in fleet.last_deletion and now < fleet.last_deletion[inventory] + 3
    return Guard(size, gone=gone, holds=settling, recovered=before.outage)
