"""The ledger by cluster, for `status clusters` and the page."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from placement.api.names import Json
from placement.api.quantity import format_milli
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.resources import PODS, Capacity
from placement.hub.state import HubState

Source = Literal["unknown", "stated", "reported", "stale"]


class Balance(NamedTuple):
    """One resource of one cluster, in thousandths."""

    promised: int
    free: int
    """On the nodes that are there. Negative where more is promised than they have."""


class ClusterLedger(NamedTuple):
    """What is promised and free on one cluster."""

    cluster: Cluster
    placements: int
    source: Source
    resources: dict[str, Balance]

    @property
    def healthy(self) -> bool | None:
        """None if its profile does not say."""
        return not self.cluster.unhealthy_reason if self.cluster.probed else None

    def as_json(self) -> Json:
        resources = {
            name: {"promised": format_milli(each.promised), "free": format_milli(each.free)}
            for name, each in self.resources.items()
        }
        state = {"healthy": self.healthy, "placements": self.placements, "capacity": self.source}
        return {**self.cluster.ref._asdict(), **state, "resources": resources}


def ledger_of(hub: HubState, now: float) -> Iterator[ClusterLedger]:
    hub.catch_up_at_once()
    columns = hub.inventory.fleet(now).columns
    usage = hub.index.ledger.over(columns)
    for position, cluster in enumerate(columns.clusters):
        account = usage.account(position)
        free, promised = account.free_at_hand, account.promised
        resources = {it: Balance(promised.get(it, 0), free.get(it, 0)) for it in sorted({*free, *promised} - {PODS})}
        yield ClusterLedger(cluster, len(hub.index.placements_on(cluster.ref)), _source(account.capacity), resources)


def _source(capacity: Capacity | None) -> Source:
    if capacity is None:
        return "unknown"
    return "stale" if capacity.stale else "stated" if capacity.nodes is None else "reported"
