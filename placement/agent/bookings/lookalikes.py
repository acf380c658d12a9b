"""Pods without a placement key that a booking takes for its own, so that it buys no second set of nodes. No I/O.

That is a guess, so it goes into no usage: it can neither free promised room nor make a workload Healthy.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from placement.agent.bookings.wants import Want
from placement.agent.capacity.pods import Pod
from placement.api.names import Ref
from placement.engine.fleet.resources import shape_of

EARLY_SECONDS = 120
"""A deployer may act on a decision before the agent does. Older pods were there for another reason."""


class Lookalikes(NamedTuple):
    bound: int = 0
    waiting: int = 0


def lookalikes_of(
    wants: Iterable[Want], began: Mapping[Ref, float], named: Callable[[str], Mapping[tuple[str, str], Pod]]
) -> dict[Ref, Lookalikes]:
    """They request what a replica does, and came with the booking. `named` gives the pods of a namespace or an app."""
    wants = sorted(wants, key=lambda it: it.placement)
    found: dict[Ref, list[Pod]] = {want.placement: [] for want in wants}
    taken: set[tuple[str, str]] = set()
    # The key says more than the namespace, which other Placements share.
    for want, name in [*((it, it.key) for it in wants), *((it, it.placement.namespace) for it in wants)]:
        requests = shape_of(want.replica.per_replica).requests
        for ref, pod in named(name).items():
            is_alike = requests and all(pod.takes.get(resource) == amount for resource, amount in requests)
            is_new = pod.created >= began[want.placement] - EARLY_SECONDS
            if is_alike and is_new and ref not in taken and len(found[want.placement]) < want.replicas:
                found[want.placement].append(pod)
                taken.add(ref)
    return {
        placement: Lookalikes(sum(bool(it.node) for it in pods), sum(it.asks for it in pods))
        for placement, pods in found.items()
        if pods
    }
