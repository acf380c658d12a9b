"""What clusters have lost in the last minutes. The outage guard counts them as missing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from placement.api.names import Ref
from placement.engine.fleet.cluster import ANY_LABEL, Cluster, label_facet

MISSING_SECONDS = 600
"""How long a loss counts, unless the outage guard has taken note of it."""


class Past(NamedTuple):
    """A cluster's state until some moment."""

    until: float
    cluster: Cluster


class History:
    """The deletions and relabellings that this process has seen. Each dictionary has its oldest entry first."""

    def __init__(self) -> None:
        self.deleted: dict[Ref, Past] = {}
        self.members: dict[str, set[Ref]] = {}
        """The Members that each inventory has now."""
        self.reported_at: dict[Ref, float | None] = {}
        """When each agent last reported. It is no part of a Cluster, as every heartbeat changes it."""
        self.terminating_at: dict[Ref, float] = {}
        self.regranted: set[str] = set()
        """The inventories whose grants have changed."""
        self.without_member: dict[Ref, Past] = {}
        self.relabelled_at: dict[tuple[str, str], float] = {}
        """When a cluster of each inventory last lost each label, by its facet."""
        self._labels: dict[tuple[Ref, str], Past] = {}

    def relabel(self, old: Cluster, new: Cluster, now: float) -> None:
        for key, _ in old.labels.items() - new.labels.items():
            self._labels.pop((old.ref, key), None)
            self._labels[old.ref, key] = Past(now, old)
            for facet in (label_facet(key), ANY_LABEL):
                self.relabelled_at.pop((old.ref.namespace, facet), None)
                self.relabelled_at[old.ref.namespace, facet] = now

    def expire(self, now: float) -> bool:
        """Returns whether anything was forgotten."""
        pasts: list[dict[Any, Past]] = [self.deleted, self.without_member, self._labels]
        sizes = list(map(len, pasts))
        for each in pasts:
            while each and now >= each[oldest := next(iter(each))].until + MISSING_SECONDS:
                del each[oldest]
        while (times := self.relabelled_at) and now >= times[first := next(iter(times))] + MISSING_SECONDS:
            del times[first]
        return sizes != list(map(len, pasts))

    def former_clusters(self, current: Callable[[Ref], Cluster | None]) -> Iterator[Cluster]:
        """Each cluster that has lost something, with that put back."""
        pasts = self.without_member | self.deleted
        labels: dict[Ref, dict[str, str]] = {ref: {} for ref in pasts}
        for (ref, key), past in self._labels.items():
            labels.setdefault(ref, {})[key] = past.cluster.labels[key]
        for ref, lost in labels.items():
            if cluster := pasts[ref].cluster if ref in pasts else current(ref):
                yield replace(cluster, labels={**cluster.labels, **lost})
