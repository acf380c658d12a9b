"""The room on one cluster for a Kueue job. Other jobs' room may count as free; a service's never does."""

from collections import Counter
from collections.abc import Collection, Iterable

from placement.api.names import Ref
from placement.engine.capacity.account import PLENTY, Account, Claim, taken_by
from placement.engine.fleet.resources import Capacity, Nodes, Shape, UsageKey


def room_past(
    account: Account,
    shape: Shape,
    passed: Collection[Ref],
    pods: Counter[str],
    reserved: Iterable[Claim] = (),
    *,
    growing: bool,
) -> int:
    """With the claims of `passed` and these unlabelled `pods` gone. `growing` counts the headroom.

    A report does not say which pods share a node, so this goes by sums.
    """
    capacity = account.capacity or Capacity()
    staying = [claim for claim in account.claims() if claim.placement not in passed]
    promised = taken_by([*staying, *reserved])
    capped = min(account.under_caps(shape, promised), default=PLENTY)
    if capacity.nodes is None or capacity.stale:
        unlisted = capacity.nodes is None and capacity.stated and shape.needs.keys() - capacity.stated.keys()
        return 0 if unlisted or (shape.node_selector and capacity.nodes is None) else max(0, capped)
    suitable = [it for it in capacity.nodes if shape.may_use(it.pool) and (growing or not it.to_come)]
    if any(_outgrows(suitable, name, amount) for name, amount in shape.requests):
        return 0
    free = Counter(pods)
    for group in suitable:
        free.update({name: amount * group.number for name, amount in group.free.items()})
    kept: dict[UsageKey, list[Claim]] = {}
    for claim in staying:
        kept.setdefault(claim.usage_key, []).append(claim)
    leaving = capacity.landed.keys() if growing else {claim.usage_key for claim in account.claims()}
    for key, landed in capacity.landed.items():
        if key in kept:  # pods beyond their own promise keep nobody else's
            promised -= taken_by(kept[key]) & sum((Counter(each.used) for each in landed), Counter[str]())
        elif key in leaving:
            for each in landed:
                free.update(each.used if each.pool and shape.may_use(each.pool) else {})
    fits = ((free[name] - promised[name]) // amount for name, amount in shape.requests)
    return max(0, min(capped, *fits)) if suitable else 0


def _outgrows(nodes: Iterable[Nodes], device: str, amount: int) -> bool:
    """Kueue admits by quota, so it would admit a pod that no node can hold."""
    return 0 < max((group.pool.devices_per_node.get(device, 0) for group in nodes), default=0) < amount


def among_unlabelled(account: Account, running: Iterable[Claim]) -> list[Claim]:
    """The running jobs whose pods the agent has counted without a key. Their promises would count them twice."""
    capacity, found = account.capacity or Capacity(), []
    left = Counter(capacity.unlabelled)
    for claim in running:
        wanted = Counter({name: amount * claim.replicas for name, amount in claim.shape.requests})
        if claim.usage_key not in capacity.landed and wanted <= left:
            left -= wanted
            found.append(claim)
    return found
