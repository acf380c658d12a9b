"""Profiles that share a member id are one cluster."""

from collections.abc import Iterable

import numpy as np

from placement.engine.fleet.columns import Column, Columns, Mask, Positions


class Twins:
    """Which profiles of a fleet stand for the same cluster."""

    def __init__(self, columns: Columns) -> None:
        ids = Column([cluster.member_id for cluster in columns.clusters])
        shared = ids.present & (np.bincount(ids.codes + 1, minlength=1)[ids.codes + 1] > 1)
        oldest_first = sorted(shared.nonzero()[0].tolist(), key=lambda at: columns.clusters[at].created)
        self._ids, self._clusters = ids, columns.clusters
        self._members: Positions = np.array(oldest_first, dtype=np.intp)
        self.shared: Mask = shared
        self.any = bool(oldest_first)

    @staticmethod
    def of(columns: Columns) -> "Twins":
        return columns.cached("twins", (), lambda: Twins(columns))

    def widen(self, clusters: Mask) -> Mask:
        """These clusters and their twins."""
        return clusters | self._ids.shared_with(clusters) if self.any else clusters

    def juniors(self, clusters: Mask) -> Mask:
        """The profiles that are no older than one of these, their twin in the same inventory."""
        members, juniors = self._members.tolist(), np.zeros_like(clusters)
        oldest: dict[tuple[int, str], list[int]] = {}
        for at in (at for at in members if clusters[at]):
            oldest.setdefault((self._ids.codes[at], self._clusters[at].ref.namespace), []).append(at)
        for first, *others in oldest.values():
            juniors[others] = True
            juniors[first] = bool(others) and self._clusters[others[0]].created == self._clusters[first].created
        return juniors

    def with_ids(self, member_ids: Iterable[str]) -> Mask:
        return self._ids.among(member_ids)

    def once(self, clusters: Mask) -> Mask:
        """These clusters, with only the oldest of twins."""
        if not self.any:
            return clusters
        members = self._members[clusters[self._members]]
        _, first = np.unique(self._ids.codes[members], return_index=True)
        single = clusters.copy()
        single[members] = False
        single[members[first]] = True
        return single
