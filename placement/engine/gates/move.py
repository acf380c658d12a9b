"""What a decision gains while its losses wait, and how much of that is up.

A copy is a cluster, or a replica where replicas are divided. The copies from before the move are taken to work.
"""

from collections.abc import Mapping

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.allocate.allocation import Allocation
from placement.engine.request import Gain

PATIENCE_SECONDS = 600
"""How long a replacement may take before Ready says so. It is a Deployment's default progress deadline."""


class Move:
    """The gains of the passes since a loss began to wait, with those of this one. `wanted` is what is gained now."""

    def __init__(self, allocation: Allocation, wanted: Mapping[Ref, int], now: float) -> None:
        request, workload = allocation.request, allocation.filtered.workload
        previous, memory = request.previous, request.memory
        self._by_replicas = _counts_replicas(request.spec)
        self.gains = {ref: gain for ref, gain in memory.gains.items() if ref in previous.clusters}
        for ref, share in wanted.items():
            had, known = previous.replicas.get(ref, share), self.gains.get(ref)
            is_new = ref not in previous.clusters
            if is_new or (share > had and (known or self._by_replicas)):
                gain = Gain(now, now) if is_new else known or Gain(now, None, had)
                self.gains[ref] = gain._replace(at=now, stale=workload.is_healthy_without_a_time(ref, share))
            elif known and known.stale and not workload.is_healthy_without_a_time(ref, share):
                self.gains[ref] = known._replace(stale=False)
        just_added, total = set(), sum(map(self._all, wanted.values()))
        # Where every loss has a replacement of its own, a cluster that was added lately is not one.
        shrinks = total < (memory.copies or sum(self._all(previous.replicas.get(ref, 0)) for ref in previous.clusters))
        for ref in (wanted.keys() & previous.clusters) - self.gains.keys() if workload.is_waited_for else ():
            if _is_in_doubt(ref, wanted[ref], allocation, now):
                self.gains[ref] = Gain(now, None)
            elif shrinks and (recent := _recent_gain(ref, wanted[ref], allocation, now)):
                self.gains[ref] = recent
                just_added.add(ref)
        shares = {ref: wanted.get(ref, previous.replicas.get(ref, 0)) for ref in self.gains}
        idle = request.spec.demand is not None and not request.spec.demand.replicas
        self._unproven = {
            ref for ref, it in self.gains.items() if not (idle or workload.bears_out(ref, shares[ref], it, now))
        }
        self.pending = tuple(
            sorted(it for it in self._unproven if self.copies(it, wanted.get(it)) < self._all(wanted.get(it)))
        )
        """The clusters on which the workload has yet to become Healthy."""

        proven = sum(self.copies(*each) for each in wanted.items())
        # `memory.copies` was capped by what was wanted then. An old copy that is wanted again counts again.
        uncounted = self.gains.keys() if memory.copies else just_added
        old = sum(self._all(previous.replicas.get(ref, 0)) for ref in previous.clusters - uncounted)
        before = max(memory.copies, old + sum(self._all(self.gains[ref].had) for ref in uncounted))
        if _counts_replicas(memory.spec or request.spec) != self._by_replicas:
            before = total
        self.kept = max(min(before, total), proven)
        """The copies that must work at every moment of the move."""
        self.lacking = self.kept - proven

    def copies(self, cluster: Ref, share: int | None) -> int:
        """How many of a share are proven. None is no share."""
        if share is None or cluster not in self._unproven:
            return self._all(share)
        had = self.gains[cluster].had
        return 0 if had is None else self._all(min(share, had))

    def _all(self, share: int | None) -> int:
        return 0 if share is None else share if self._by_replicas else 1


def _is_in_doubt(cluster: Ref, share: int, allocation: Allocation, now: float) -> bool:
    """Whether an old copy must prove itself as a new one does.

    A restore does not know which copies are new. And a move that is taken back makes the old copy the replacement.
    """
    memory, workload = allocation.request.memory, allocation.filtered.workload
    if memory.spec is None:
        return not workload.bears_out(cluster, share, Gain(0, None), now)
    word = workload.word(cluster, share) if cluster in memory.leaving else None
    return word is not None and word.health in ("Progressing", "Degraded")


def _recent_gain(cluster: Ref, share: int, allocation: Allocation, now: float) -> Gain | None:
    """One sync may label the new cluster and unlabel the old, and the two changes arrive apart."""
    gain = Gain(at := allocation.request.memory.added_at.get(cluster, 0), at)
    is_coming_up = now < at + PATIENCE_SECONDS and not allocation.filtered.workload.bears_out(cluster, share, gain, now)
    return gain if is_coming_up else None


def _counts_replicas(spec: PlacementSpec) -> bool:
    return spec.demand is not None and spec.demand.divided and spec.demand.replicas > 0
