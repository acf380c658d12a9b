"""Kueue's arithmetic of cohorts: what a ClusterQueue may use, with what it can borrow."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

Slot: TypeAlias = tuple[str, str]
"""A flavor and a resource."""


class Quota(NamedTuple):
    nominal: int = 0
    borrowing_limit: int | None = None
    lending_limit: int | None = None


Holders: TypeAlias = Mapping[str, tuple[str, Mapping[Slot, Quota]]]
"""By name: the cohort that it is in, and its own quotas."""


class _Node:
    def __init__(self, quotas: Mapping[Slot, Quota]) -> None:
        self.quotas = quotas
        self.parent: _Node | None = None
        self.total = Counter({slot: quota.nominal for slot, quota in quotas.items()})
        """With what its children lend."""
        self.used: Counter[Slot] = Counter()

    def unlent(self, slot: Slot) -> int:
        limit = self.quotas.get(slot, Quota()).lending_limit
        return 0 if limit is None else max(0, self.total[slot] - limit)

    def ancestry(self) -> list["_Node"]:
        return [self, *self.parent.ancestry()] if self.parent else [self]

    def available(self, slot: Slot) -> int:
        if self.parent is None:
            return self.total[slot] - self.used[slot]
        unlent, shared = self.unlent(slot), self.parent.available(slot)
        if (limit := self.quotas.get(slot, Quota()).borrowing_limit) is not None:
            shared = min(shared, self.total[slot] - unlent - max(0, self.used[slot] - unlent) + limit)
        return max(0, unlent - self.used[slot]) + shared


class QuotaTree:
    def __init__(self, queues: Holders, cohorts: Holders, used: Mapping[str, Counter[Slot]]) -> None:
        self._queues = {name: _Node(quotas) for name, (_, quotas) in queues.items()}
        groups = {name: _Node(quotas) for name, (_, quotas) in cohorts.items()}
        for nodes, holders in ((self._queues, queues), (groups, cohorts)):
            for name, (cohort, _) in holders.items():
                # A cohort exists as soon as it is named.
                if cohort and nodes[name] not in groups.setdefault(cohort, _Node({})).ancestry():
                    nodes[name].parent = groups[cohort]
        for name, usage in used.items():
            self._queues[name].used.update(usage)
        for node in sorted([*self._queues.values(), *groups.values()], key=lambda it: -len(it.ancestry())):
            if parent := node.parent:
                for slot in node.total.keys() | node.used.keys():
                    parent.total[slot] += node.total[slot] - node.unlent(slot)
                    parent.used[slot] += max(0, node.used[slot] - node.unlent(slot))

    def available(self, queue: str, slot: Slot) -> int:
        return self._queues[queue].available(slot)
