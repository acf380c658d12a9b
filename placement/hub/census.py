"""Keeps the size of each inventory in some Placement's status, so that the outage guard knows it after a restart.

To write every status whenever a cluster joins would cost too much. So the first Placement that is decided after a
change records the new size for all, and the latest record counts.
"""

from collections.abc import Iterable
from typing import NamedTuple

from placement.api.names import Json, Ref
from placement.api.times import format_time, parse_time
from placement.hub.inventory import Inventory, Size


class Count(NamedTuple):
    """One entry of `status.inventorySizes`. A later one sorts after an earlier."""

    at: float
    size: Size
    inventory: str


def counts_in(status: Json) -> tuple[Count, ...]:
    return tuple(
        Count(parse_time(it["at"]) or 0, Size(it["size"], it.get("members", 0)), it["namespace"])
        for it in status.get("inventorySizes") or ()
    )


class Census:
    """The counts that are stored, by inventory and Placement."""

    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._counts: dict[str, dict[Ref, Count]] = {}
        self._latest: dict[str, tuple[Count, Ref] | None] = {}

    def enter(self, placement: Ref, old: Iterable[Count], new: Iterable[Count]) -> None:
        stale = []
        for count in old:
            self._counts[count.inventory].pop(placement, None)
            stale += [count.inventory] * (self.keeper(count.inventory) == placement)
        for count in new:
            self._counts.setdefault(count.inventory, {})[placement] = count
            self._latest[count.inventory] = max(filter(None, [self._latest.get(count.inventory), (count, placement)]))
        for name in stale:
            self._latest[name] = max(((count, ref) for ref, count in self._counts[name].items()), default=None)

    def latest(self, inventory: str) -> Count | None:
        return latest[0] if (latest := self._latest.get(inventory)) else None

    def keeper(self, inventory: str) -> Ref | None:
        """The Placement that has the latest count."""
        return latest[1] if (latest := self._latest.get(inventory)) else None

    def next_change(self, count: Count, now: float) -> float | None:
        """When deleted clusters stop counting, so that the latest count must be taken again."""
        latest = self.latest(count.inventory)
        return self._inventory.shrinks_at(count.inventory, now) if latest is None or count >= latest else None

    def record(self, inventories: Iterable[str], status: Json, now: float) -> list[Json]:
        """The counts for a Placement's next status: those that it has, and a new one where the latest is wrong."""
        own = {each["namespace"]: each for each in status.get("inventorySizes") or ()}
        guarded = {each["namespace"]: each["size"] for each in status.get("inventories") or ()}
        names = sorted(inventories)
        for name in names:
            size, latest = self._inventory.size(name), self.latest(name)
            # Where none was ever stored, the guard goes by each Placement's own record.
            known = (
                latest.size
                if latest
                else None
                if name in self._latest
                else size._replace(profiles=guarded.get(name, -1))
            )
            if size != known:
                own[name] = {
                    "namespace": name,
                    "size": size.profiles,
                    "members": size.members,
                    "at": format_time(max(now, latest.at + 0.001 if latest else 0)),
                }
        return [own[name] for name in names if name in own]
