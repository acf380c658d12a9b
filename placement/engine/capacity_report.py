"""What `Ready` and `explain` say about demand."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from placement.api.names import Ref
from placement.api.text import clip, counted, some
from placement.api.times import format_time
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity.account import Account, Claim
from placement.engine.capacity.quota import Quota
from placement.engine.causes import Cause
from placement.engine.filters.fit import Fit
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.columns import Integers, Mask
from placement.engine.fleet.resources import ONE, PODS, describe


def shortage(allocation: Allocation, fit: Fit) -> list[str]:
    """What is short, and by how much. It leaves out what is free, which changes with every other decision."""
    missing = allocation.short_of
    if not fit.demand.divided and allocation.lacking is None:
        missing += max(0, allocation.wanted - allocation.size) * fit.demand.replicas
    needs = f" ({clip(describe(fit.shape.needs, missing), 300)})" if fit.shape.requests else ""
    parts = [f"short of {counted(missing, 'replica')}{needs}"] * bool(missing) + binding_cap(allocation, fit)
    return parts + ["allOrNothing places nothing new"] * (allocation.lacking is not None)


def binding_cap(allocation: Allocation, fit: Fit) -> list[str]:
    capped = allocation.columns.refs_in(_at_cap(allocation, fit) & (fit.uncapped > fit.room))
    return [f"maxPerCluster is reached on {some(capped)}"] * bool(capped)


def _at_cap(allocation: Allocation, fit: Fit) -> Mask:
    """Under allOrNothing, also those that would be if the replicas that fit were placed."""
    if not (cap := fit.demand.max_per_cluster):
        return allocation.columns.nobody
    would_be = allocation.filtered.eligible & (fit.room >= cap) & (allocation.lacking is not None)
    return ((allocation.shares >= cap) | would_be) & ~allocation.incumbents.failing


def exceeded_quota(allocation: Allocation, fit: Fit, shares: Integers) -> str | None:
    """A quota that has too little left for the next replica or cluster, where it could otherwise go."""
    if not (missing := _missing(allocation, fit)):
        return None
    if fit.demand.all_or_nothing:  # what would fit is not placed either
        missing += max(0, _unplaced(allocation, fit) - allocation.short_of)
    quota = next((it for it in fit.quotas if _binds(it, allocation, fit, shares)), None)
    return _describe_quota(quota, fit, shares, missing) if quota else None


def _unplaced(allocation: Allocation, fit: Fit) -> int:
    copies = 0 if fit.demand.divided else max(0, allocation.wanted - allocation.size)
    return allocation.unplaced + copies * fit.demand.replicas


def _binds(quota: Quota, allocation: Allocation, fit: Fit, shares: Integers) -> bool:
    """Whether it has less left than the smallest gain that the spec allows."""
    wanted = allocation.filtered.eligible_but_for(Cause.QUOTA, Cause.NO_ROOM) & quota.clusters
    room = np.maximum(np.minimum(fit.uncapped, fit.demand.max_per_cluster or fit.demand.replicas) - shares, 0) * wanted
    if fit.demand.all_or_nothing:
        needed = min(max(_unplaced(allocation, fit), _missing(allocation, fit)), int(room.sum()))
    elif allocation.unplaced and room[allocation.chosen].any():
        needed = 1
    else:
        needed = fit.least * max(1, allocation.request.spec.min_count - allocation.size)
    return bool(wanted.any()) and quota.excess(shares) + max(1, needed) > 0


def quota_for_a_move(allocation: Allocation, fit: Fit, shares: Integers) -> str:
    gains = np.maximum(allocation.shares - shares, 0)
    quota = max(fit.quotas, key=lambda it: it.excess(shares + gains))
    return _describe_quota(quota, fit, shares, int(gains[quota.clusters].sum()))


def _describe_quota(quota: Quota, fit: Fit, shares: Integers, more: int) -> str:
    takes, own = {name: each for name, each in fit.shape.takes if name in quota.hard}, int(shares[quota.clusters].sum())
    used = {name: quota.used[name] + own * each for name, each in takes.items()}
    amounts = f"allows {describe(quota.hard)}; used {describe(used)}; wanted {describe(takes, more)} more"
    return clip(f"the quota of a grant in {quota.inventory} {amounts}", 500)


def _missing(allocation: Allocation, fit: Fit) -> int:
    """The replicas that are not placed, or are on a cluster that should fail over."""
    missing = allocation.short_of + int(allocation.shares[allocation.incumbents.failing].sum())
    if fit.demand.divided or allocation.lacking is not None:
        return missing
    has_room = allocation.filtered.eligible_but_for(Cause.QUOTA, Cause.NO_ROOM) & (fit.uncapped >= fit.least)
    passed = np.count_nonzero(has_room & ~allocation.chosen & ~allocation.filtered.eligible)
    clusters = max(allocation.wanted - allocation.size, int(passed) if allocation.target is None else 0)
    return missing + clusters * fit.demand.replicas


def overdrafts(allocation: Allocation, fit: Fit) -> list[str]:
    """Selected clusters whose capacity has fallen below what is promised."""
    if fit.usage is None or fit.resized:
        return []
    found = []
    for position in (allocation.chosen & (fit.current > 0)).nonzero()[0].tolist():
        claim = Claim(
            allocation.request.ref, "", fit.shape, int(min(fit.current[position], allocation.shares[position]))
        )
        account = fit.usage.account(position)
        # A share that is not promised yet was measured against the room just now.
        if account.claims_of(claim.placement) and (short := account.overdrawn(claim)):
            found.append(f"{allocation.columns.refs[position]} ({', '.join(short)})")
    return found


def unbooked(allocation: Allocation, fit: Fit) -> list[Ref]:
    """Selected clusters whose agents have not yet secured the nodes."""
    waiting = []
    for position in allocation.chosen.nonzero()[0].tolist() if fit.shape.provision else ():
        cluster = allocation.columns.clusters[position]
        booking = cluster.bookings.get(allocation.request.ref)
        if cluster.has_agent and (
            not booking or booking.state == "Pending" or booking.replicas < allocation.shares[position]
        ):
            waiting.append(cluster.ref)
    return waiting


def failed_bookings(allocation: Allocation, fit: Fit) -> list[Ref]:
    """Selected clusters that keep their running pods, and could not book the rest."""
    failed = {
        ref for ref in fit.avoided if (cluster := allocation.columns.get(ref)) and _has_failed(cluster, allocation)
    }
    return sorted(failed.intersection(allocation.columns.refs_in(allocation.chosen)))


def _has_failed(cluster: Cluster, allocation: Allocation) -> bool:
    booking = cluster.bookings.get(allocation.request.ref)
    return booking is not None and booking.state == "Failed"


def describe_room(allocation: Allocation, fit: Fit, position: int) -> Iterator[str]:
    """What is needed, what is free, and who has the rest. Other namespaces' Placements are only a sum."""
    if _at_cap(allocation, fit)[position]:
        yield Cause.CAPPED.phrase()
    if fit.usage is None:
        return
    request, account, cluster = allocation.request, fit.usage.account(position), allocation.columns.clusters[position]
    for quota in fit.quotas if fit.uncapped[position] >= fit.least else ():
        if quota.clusters[position] and _binds(quota, allocation, fit, allocation.shares):
            yield _describe_quota(quota, fit, allocation.shares, fit.least).rpartition(";")[0]
    if booking := cluster.bookings.get(request.ref):
        yield f"booking {booking.state}" + (f" ({booking.message})" if booking.message else "")
    if avoided := fit.avoided.get(cluster.ref):
        yield f"{counted(avoided.failures, 'failed booking')}, avoided until {format_time(int(avoided.until))}"
    if not account.known or account.capacity is None:
        yield "its agent's report is stale" if account.capacity else "no Member gives its capacity"
        return
    replicas = int(allocation.shares[position]) or fit.least
    yield f"needs {describe(fit.shape.needs, replicas)}"
    if unlisted := sorted(fit.shape.needs.keys() - account.capacity.resources):
        yield f"its Member gives no {', '.join(unlisted)}"
    free = {name: max(0, account.free_at_hand.get(name, 0)) for name in fit.shape.needs}
    yield f"free {describe(free)}"
    at_hand, room = int(fit.at_hand[position]), int(fit.uncapped[position])
    at_hand = at_hand if fit.shape.provision else room
    yield f"room for {counted(at_hand, 'replica')}" + (f", {room} by provisioning" if room > at_hand else "")
    if (pods := account.capacity.stated.get(PODS)) is not None and pods - account.promised.get(
        PODS, 0
    ) < replicas * ONE:
        yield f"its Member allows {pods // ONE} pods"
    if fit.shape.node_selector and account.capacity.nodes is None:
        yield "no agent reports nodes to match nodeSelector"
    elif room < replicas <= fit.shape.times_in(free) and account.capacity.nodes is not None:
        suited = any(fit.shape.may_use(group.pool) for group in account.capacity.nodes)
        yield "that is scattered over nodes, capped or reserved" if suited else "no pool suits the demand"
        fitting = (group.pool for group in account.capacity.nodes if fit.shape.times_in(group.free))
        if keys := {taint[0] for pool in fitting for taint in pool.taints if not fit.shape.tolerates(taint, pool)}:
            yield f"demand.tolerations lacks the node taint {some(sorted(keys))}"
    if placements_on := _placements_on(account, fit, request.ref):
        yield f"promised to {placements_on}"


def _placements_on(account: Account, fit: Fit, viewer: Ref) -> str:
    promised: dict[str, Counter[str]] = {}
    for claim in sorted(
        account.claims(), key=lambda claim: (claim.placement.namespace != viewer.namespace, claim.placement)
    ):
        name = claim.placement.name if claim.placement.namespace == viewer.namespace else "other namespaces"
        if shared := {it: amount * claim.replicas for it, amount in claim.shape.requests if it in fit.shape.needs}:
            promised.setdefault(name, Counter()).update(shared)
    others = promised.pop("other namespaces", None)
    parts = [some([f"{name} ({describe(amounts)})" for name, amounts in promised.items()], 5)] if promised else []
    return ", ".join([*parts, f"other namespaces ({describe(others)})"] if others else parts)
