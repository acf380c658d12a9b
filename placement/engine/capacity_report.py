"""What `Ready` and `explain` say about demand."""

from collections import Counter
from collections.abc import Iterator

from placement.api.names import Ref
from placement.api.text import clip, counted, some
from placement.api.times import format_time
from placement.engine.allocate.allocation import Allocation
from placement.engine.capacity.account import Account, Claim
from placement.engine.filters.fit import Fit
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.resources import describe


def shortage(allocation: Allocation, fit: Fit) -> str:
    """What is short, and by how much. It leaves out what is free, which changes with every other decision."""
    missing = allocation.unplaced
    if not fit.demand.divided:
        missing += max(0, allocation.wanted - allocation.size) * fit.demand.replicas
    needs = f" ({clip(describe(fit.shape.needs, missing), 300)})" if fit.shape.requests else ""
    return f"short of {counted(missing, 'replica')}{needs}"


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
    if fit.usage is None:
        return
    request, account, cluster = allocation.request, fit.usage.account(position), allocation.columns.clusters[position]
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
    at_hand, room = int(fit.at_hand[position]), int(fit.room[position])
    yield f"room for {counted(at_hand, 'replica')}" + (f", {room} by provisioning" if room > at_hand else "")
    if fit.shape.node_selector and account.capacity.nodes is None:
        yield "no agent reports nodes to match nodeSelector"
    elif room < replicas <= fit.shape.times_in(free) and account.capacity.nodes is not None:
        suited = any(fit.shape.may_use(group.pool) for group in account.capacity.nodes)
        yield "that is scattered over nodes, capped or reserved" if suited else "no pool suits the demand"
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
