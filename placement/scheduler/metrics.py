"""The scheduler's own metrics. Only those of quotas name objects, so no number of Placements adds a series."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from placement.engine.fleet.resources import ONE
from placement.hub.quotas import quotas_in
from placement.hub.state import HubState
from placement.hub.tally import GATES

DECISION_SECONDS = Histogram(
    "placement_decision_seconds",
    "Time to decide one Placement, without its writes.",
    buckets=(0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)
REMOVALS = Counter("placement_removals_total", "Clusters removed from decisions.", ["cause"])

_GAUGES = {
    "placement_placements": "Placements that this scheduler decides.",
    "placement_unsatisfied_placements": "Placements that are neither Ready nor suspended.",
    "placement_held_removals": "Losses that are held: the sum of placement_held_losses.",
    "placement_guarded_placements": "Placements whose removals the outage guard holds.",
    "placement_overdue_replacements": "Placements whose replacement has not become Healthy in ten minutes.",
    "placement_slices": "PlacementDecisions of those Placements.",
}


class _HubCollector(Collector):
    hub = HubState()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for field, value in self.hub.tally.totals._asdict().items():
            name = f"placement_{field}"
            yield GaugeMetricFamily(name, _GAUGES[name], value)
        held = GaugeMetricFamily(
            "placement_held_losses", "Clusters and falling shares that a gate holds.", labels=["gate"]
        )
        for gate in GATES:
            held.add_metric([gate], self.hub.tally.held_by_gate[gate])
        yield held
        yield GaugeMetricFamily(
            "placement_next_loss_timestamp_seconds",
            "When time next opens a gate. Absent if no held loss waits for a time.",
            self.hub.tally.next_due,
        )
        labels = ["tenant", "grant", "resource"]
        hard = GaugeMetricFamily("placement_quota_hard", "What a grant's quota allows a namespace.", labels=labels)
        used = GaugeMetricFamily("placement_quota_used", "What a namespace is promised under it.", labels=labels)
        for each in quotas_in(self.hub):
            for resource, allowance in each.resources.items():
                hard.add_metric([each.namespace, str(each.grant), resource], allowance.hard / ONE)
                used.add_metric([each.namespace, str(each.grant), resource], allowance.used / ONE)
        yield from (hard, used)


_COLLECTOR = _HubCollector()
REGISTRY.register(_COLLECTOR)


def expose(hub: HubState) -> None:
    _COLLECTOR.hub = hub
