"""Each grant's quota against what its namespaces are promised, for `status quota`, the metrics and the page."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.inventory import GrantSpec
from placement.api.names import Json, Ref
from placement.api.quantity import format_milli
from placement.engine.capacity.quota import hard_limits, used_under
from placement.hub.state import HubState


class Allowance(NamedTuple):
    """One resource of one quota, in thousandths."""

    hard: int
    used: int
    """Above `hard` where the quota was lowered."""

    @property
    def left(self) -> int:
        return max(0, self.hard - self.used)


class QuotaUse(NamedTuple):
    """One namespace under one grant."""

    namespace: str
    grant: Ref
    resources: dict[str, Allowance]

    def as_json(self) -> Json:
        resources = {
            name: {"hard": format_milli(it.hard), "used": format_milli(it.used), "left": format_milli(it.left)}
            for name, it in self.resources.items()
        }
        return {"namespace": self.namespace, "grant": self.grant._asdict(), "resources": resources}


def grants_with_quota(hub: HubState) -> Iterator[tuple[Ref, GrantSpec]]:
    for inventory, by_name in hub.inventory.grants.items():
        yield from ((Ref(inventory, name), grant) for name, grant in by_name.items() if grant and grant.quota)


def quotas_in(hub: HubState) -> list[QuotaUse]:
    """As the ledger has them now: a hub that has decided nothing must catch up first."""
    if not (grants := list(grants_with_quota(hub))):
        return []
    fleet, found = hub.inventory.fleet_of(hub.inventory.columns()), []
    for ref, grant in grants:
        known, hard = fleet.namespace_labels, sorted(hard_limits(grant).items())
        for namespace in {*grant.namespaces, *(known if grant.namespace_selector else ())} - {ref.namespace}:
            if grant.admits(namespace, known.get(namespace)):
                used = used_under(grant, ref.namespace, namespace, fleet, hub.index.ledger)
                found.append(QuotaUse(namespace, ref, {name: Allowance(most, used[name]) for name, most in hard}))
    return sorted(found, key=lambda it: (it.namespace, it.grant))
