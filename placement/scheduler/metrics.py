"""The scheduler's own metrics. No label names an object, so their number is fixed."""

from collections.abc import Iterator

from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from placement.hub.state import HubState

DECISION_SECONDS = Histogram(
    "placement_decision_seconds",
    "Time to decide one Placement, without its writes.",
    buckets=(0.0002, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1),
)
REMOVALS = Counter("placement_removals_total", "Clusters removed from decisions.", ["cause"])

_GAUGES = {
    "placement_placements": "Placements that this scheduler decides.",
    "placement_unsatisfied_placements": "Placements that are neither Ready nor suspended.",
    "placement_held_removals": "Clusters that wait to leave a decision.",
    "placement_guarded_placements": "Placements whose removals the outage guard holds.",
    "placement_slices": "PlacementDecisions of those Placements.",
}


class _HubCollector(Collector):
    hub = HubState()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        for field, value in self.hub.tally.totals._asdict().items():
            name = f"placement_{field}"
            yield GaugeMetricFamily(name, _GAUGES[name], value)


_COLLECTOR = _HubCollector()
REGISTRY.register(_COLLECTOR)


def expose(hub: HubState) -> None:
    _COLLECTOR.hub = hub
