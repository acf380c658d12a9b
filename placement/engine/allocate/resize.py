"""An edit that raises a replica's requests takes effect only if no workload loses its place by it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from placement.api.demand import Demand, Replica
from placement.api.names import Ref
from placement.engine.allocate.allocation import Allocation
from placement.engine.causes import Cause
from placement.engine.request import Request


def too_tight(allocation: Allocation) -> list[Ref]:
    """The clusters that keep the edit from taking effect. Others that lack room have been replaced."""
    fit, previous = allocation.fit, allocation.request.previous
    if fit is None:
        return []
    if ungranted := _may_not_provision(allocation):
        return ungranted
    if not fit.resized:
        return []

    # A share that stays is not measured against a quota, unless its replicas grow.
    at_least = allocation.shares if previous.replicas else np.maximum(allocation.shares, fit.least * allocation.chosen)
    if over := [it.clusters for it in fit.quotas if it.excess(at_least) > 0]:
        return allocation.columns.refs_in(np.logical_or.reduce(over) & allocation.incumbents.selected)

    def lacks_room(ref: Ref) -> bool:
        position = allocation.columns.position_of.get(ref)
        too_small = allocation.incumbents.causes.get(ref) == Cause.NO_ROOM
        return position is None or too_small or bool(fit.room[position] < previous.replicas.get(ref, fit.least))

    replaced = not allocation.falls_short and (allocation.target is not None or fit.demand.divided)
    placed = [ref for ref in previous.clusters if allocation.incumbents.causes.get(ref, Cause.NO_ROOM) == Cause.NO_ROOM]
    pinned = filter(_is_pinned(allocation), placed) if replaced else placed
    return sorted(filter(lacks_room, pinned))


def _is_pinned(allocation: Allocation) -> Callable[[Ref], bool]:
    """A test for clusters that a larger replica must not evict: its pods run there, or the capacity is unknown."""

    def is_pinned(ref: Ref) -> bool:
        usage, position = allocation.fit.usage if allocation.fit else None, allocation.columns.position_of.get(ref)
        if usage is None or position is None:
            return True
        return not usage.known[position] or usage.account(position).landed_pods(allocation.request.ref) > 0

    return is_pinned


def _may_not_provision(allocation: Allocation) -> list[Ref]:
    """Slices ask all their clusters to provision or none, so one without the grant stops it for all."""
    refused = dict(allocation.fit.refusals if allocation.fit else ()).get(Cause.NO_PROVISIONING)
    if refused is None:
        return []
    return allocation.columns.refs_in(refused & allocation.incumbents.selected & allocation.filtered.offered.surely)


def at_old_size(allocation: Allocation) -> Request:
    request = allocation.request
    spec, demand = request.spec, None
    if request.previous.demand is not None and spec.demand is not None:
        old = Replica.model_validate_json(request.previous.demand)
        fields = {
            name: getattr(old if name in Replica.model_fields else spec.demand, name) for name in Demand.model_fields
        }
        fields["provision"] = old.provision and not _may_not_provision(allocation)
        demand = Demand.model_construct(**fields)
    # The copy keeps the real spec's `compact`, so the status still records what the user wrote.
    smaller = spec.model_copy(update={"demand": demand, "compact": spec.compact})
    return replace(request, spec=smaller, pending_demand=spec.demand)
