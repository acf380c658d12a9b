"""Profiles that share a member id are one cluster."""

import numpy as np

from placement.engine.fleet.columns import Column, Columns, Mask, Positions


class Twins:
    """Which profiles of a fleet stand for the same cluster."""

    def __init__(self, columns: Columns) -> None:
        ids = Column([cluster.member_id for cluster in columns.clusters])
        shared = ids.present & (np.bincount(ids.codes + 1, minlength=1)[ids.codes + 1] > 1)
        oldest_first = sorted(shared.nonzero()[0].tolist(), key=lambda at: columns.clusters[at].created)
        self._ids = ids
        self._members: Positions = np.array(oldest_first, dtype=np.intp)
        self.any = bool(oldest_first)

    @staticmethod
    def of(columns: Columns) -> "Twins":
        return columns.cached("twins", (), lambda: Twins(columns))

    def widen(self, clusters: Mask) -> Mask:
        """These clusters and their twins."""
        return clusters | self._ids.shared_with(clusters) if self.any else clusters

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
