"""One Placement's workload on each cluster, by the reports and the agents."""

from placement.api.names import Ref, shorten
from placement.api.placement import PlacementSpec
from placement.engine.fleet.cluster import readiness_facet
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.resources import UsageKey
from placement.engine.reports import Reports, Word, worst
from placement.engine.request import Gain

CLOCK_SKEW_SECONDS = 60
"""How far a deployer's clock may be ahead. A word from later than that would outlast any move."""
_HEARTBEAT_SECONDS = 10


def usage_key(placement: Ref, spec: PlacementSpec) -> UsageKey:
    return placement.namespace, shorten(spec.placement_key or placement.name)


class Workload:
    """The worst word on each cluster. No word is not Healthy."""

    def __init__(self, placement: Ref, spec: PlacementSpec, reports: Reports, fleet: Fleet) -> None:
        self._placement, self._spec, self._reports = placement, spec, reports
        self._columns, self._reported_at = fleet.columns, fleet.history.reported_at

    @property
    def is_waited_for(self) -> bool:
        asked = self._spec.disruption.wait_for
        return asked == "Healthy" if asked else self._reports.name(self._placement)

    @property
    def facet(self) -> str:
        """Changes when an agent counts the Placement's pods otherwise."""
        return readiness_facet(usage_key(self._placement, self._spec))

    def word(self, cluster: Ref, share: int) -> Word | None:
        reported, seen = self._reported(cluster), self._seen(cluster, share)
        return worst(reported, seen) if reported and seen else reported or seen

    def is_healthy(self, cluster: Ref, share: int) -> bool:
        """Argo CD goes on saying Healthy of a cluster that it cannot reach, so the cluster must be well too."""
        word, state = self.word(cluster, share), self._columns.get(cluster)
        return word is not None and word.health == "Healthy" and state is not None and not state.unhealthy_reason

    def in_the_way_of(self, cluster: Ref) -> str | None:
        """The cluster that must leave before the workload can start on this one, if nothing else is amiss here."""
        word, state = self._reported(cluster), self._columns.get(cluster)
        return word.takes_over_from if word and state and not state.unhealthy_reason else None

    def bears_out(self, cluster: Ref, share: int, gain: Gain, now: float) -> bool:
        """Whether the workload is Healthy with the gain, and was not just so before it."""
        if gain.stale or not self.is_healthy(cluster, share):
            return False
        word = self._reported(cluster)
        if word is None:
            return not self._predates(cluster, gain)
        if word.replicas is not None and word.replicas < share:
            return False
        earliest = gain.added_at if word.replicas is not None else gain.at
        return word.since is None or int(earliest or 0) <= word.since <= now + CLOCK_SKEW_SECONDS

    def is_healthy_without_a_time(self, cluster: Ref, share: int) -> bool:
        word = self._reported(cluster)
        return word is not None and word[:2] == ("Healthy", None) and (word.replicas is None or word.replicas >= share)

    def look_again_at(self, cluster: Ref, share: int, gain: Gain, now: float) -> float | None:
        """When a word from the future begins to count, or an agent may have repeated its own. That wakes nobody."""
        word = self._reported(cluster)
        if word is None and self.is_healthy(cluster, share) and self._predates(cluster, gain):
            return now + _HEARTBEAT_SECONDS
        return word.since - CLOCK_SKEW_SECONDS if word and word.since else None

    def failure(self, cluster: Ref) -> Word | None:
        """Degraded in a report. An agent cannot tell, so without a report it is: pods, and none of them Ready."""
        word = self._reported(cluster)
        if word is None and self.has_no_ready_pod(cluster):
            return Word("Degraded")
        return word if word and word.health == "Degraded" else None

    def has_no_ready_pod(self, cluster: Ref) -> bool:
        return self._seen(cluster, 1) == Word("Progressing", replicas=0) and not self._is_stale(cluster)

    def _predates(self, cluster: Ref, gain: Gain) -> bool:
        reported_at = self._reported_at.get(cluster)
        return reported_at is not None and reported_at < int(gain.added_at or 0)

    def _is_stale(self, ref: Ref) -> bool:
        cluster = self._columns.get(ref)
        return bool(cluster and cluster.capacity and cluster.capacity.stale)

    def _reported(self, cluster: Ref) -> Word | None:
        return self._reports.words(self._placement).get(cluster)

    def _seen(self, ref: Ref, share: int) -> Word | None:
        """The agent's word. Its `replicas` are the Ready pods."""
        cluster = self._columns.get(ref)
        pods = cluster.readiness.get(usage_key(self._placement, self._spec)) if cluster and cluster.readiness else None
        if pods is None:
            return None
        if pods.ready < (share if self._spec.demand else pods.total):
            return Word("Progressing", replicas=pods.ready)
        return None if self._is_stale(ref) else Word("Healthy", replicas=pods.ready)
