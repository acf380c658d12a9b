"""How many replicas of one Placement each cluster can take."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from placement.api.demand import Demand
from placement.api.names import Ref
from placement.engine.capacity.account import PLENTY, Claim
from placement.engine.capacity.ledger import UsageTable
from placement.engine.capacity.quota import Quota, quotas_of
from placement.engine.causes import Cause
from placement.engine.filters.bookings import avoidances
from placement.engine.filters.job_room import job_room, workers_of
from placement.engine.fleet.columns import Columns, Integers, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.match import match_term
from placement.engine.fleet.resources import Shape, shape_of
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex
from placement.engine.request import Avoidance, Request
from placement.engine.workload import usage_key


@dataclass(frozen=True)
class Fit:
    """One demand measured against every cluster, in replicas."""

    demand: Demand
    shape: Shape
    usage: UsageTable | None
    """None for a demand without requests, which fits anywhere."""
    current: Integers
    """The previous shares."""
    room: Integers
    """The replicas that the Placement may have, its own included. Never less than a share that stays promised."""
    at_hand: Integers
    """The part of `room` that needs no provisioning."""
    refusals: list[tuple[Cause, Mask]]
    """Why a cluster has no room for a newcomer."""
    evictions: list[tuple[Cause, Mask]]
    cuts: list[tuple[Cause, Mask]]
    """Why `current` is less than a previous share."""
    avoided: Mapping[Ref, Avoidance]
    resized: bool
    """A replica needs more than the previous decision promised."""
    backed: Integers
    """The part of `current` that has pods or room, and a weight."""
    uncapped: Integers
    """`room`, whatever the spec and the quotas allow."""
    free: Integers
    """What `weightBy: FreeRoom` weighs by: the room on the nodes that exist, if any cluster has some."""
    ceiling: Integers
    """The most that the spec and the quotas allow."""
    quotas: Sequence[Quota] = ()

    @property
    def least(self) -> int:
        """The smallest share that makes a cluster worth adding."""
        demand = self.demand
        return max(1, min(demand.min_per_cluster, demand.replicas) if demand.divided else demand.replicas)

    @property
    def rejections(self) -> list[tuple[Cause, Mask]]:
        return [*self.refusals, (Cause.NO_ROOM, self.room < self.least)]


def measure(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Fit | None:
    demand = request.spec.demand
    if demand is None:
        return None
    fit = _within_the_spec(_on_the_clusters(request, demand, fleet, index, now), fleet.columns)
    for quota in (quotas := list(quotas_of(request.ref, fit.shape, fleet, index.ledger))):
        fit = limited(fit, np.where(quota.clusters, quota.replicas, PLENTY), Cause.QUOTA)
    return replace(fit, quotas=quotas) if quotas else fit


def limited(fit: Fit, most: Integers, cause: Cause) -> Fit:
    """With no room to grow past `most`. A share that is promised stays."""
    room = np.maximum(np.minimum(fit.room, most), fit.current)
    refusals = [*fit.refusals, (cause, (room < fit.least) & (fit.room >= fit.least))]
    ceiling, at_hand = np.minimum(fit.ceiling, most), np.minimum(fit.at_hand, room)
    return replace(fit, room=room, at_hand=at_hand, ceiling=ceiling, refusals=refusals)


def _within_the_spec(fit: Fit, columns: Columns) -> Fit:
    if cap := fit.demand.max_per_cluster:
        cuts = [*fit.cuts, (Cause.CAPPED, fit.current > cap)]
        fit = replace(fit, current=np.minimum(fit.current, cap), backed=np.minimum(fit.backed, cap), cuts=cuts)
        fit = limited(fit, np.full(columns.size, cap), Cause.CAPPED)
    if any(not each.weight for each in fit.demand.weights):
        maybe, surely = columns.nobody.copy(), columns.nobody.copy()
        for each in reversed(fit.demand.weights):
            match = match_term(each.match, columns)
            maybe[match.surely if each.weight else match.possibly] = not each.weight
            surely[match.possibly if each.weight else match.surely] = not each.weight
        fit = limited(replace(fit, backed=fit.backed * ~surely), np.where(maybe, 0, PLENTY), Cause.NO_WEIGHT)
    return fit


def _on_the_clusters(request: Request, demand: Demand, fleet: Fleet, index: PlacementIndex, now: float) -> Fit:
    columns, previous = fleet.columns, request.previous
    shape = shape_of(demand.per_replica)
    held = columns.positions(previous.clusters)
    current = np.zeros(columns.size, dtype=np.int64)
    current[held] = [previous.replicas.get(columns.refs[position], 0) for position in held]
    plenty = np.full(columns.size, PLENTY)
    if not shape.requests:
        return Fit(demand, shape, None, current, plenty, plenty, [], [], [], {}, False, current, plenty, plenty, plenty)

    usage = index.ledger.over(columns)
    at_hand, room = rooms = usage.rooms(shape)
    job = request.spec.job
    workers = workers_of(request) if job else ()
    special = columns.mask_of([*index.ledger.clusters_of(request.ref), *workers])
    if reserving := index.reserved_clusters():  # where there is no room, a reservation takes none
        special |= Twins.of(columns).widen(columns.mask_of(reserving)) & (columns.everybody if job else room > 0)
    for position in Twins.of(columns).widen(special).nonzero()[0].tolist():
        reserved = reserved_against(request, position, fleet, index)
        account = usage.account(position)
        rooms[:, position] = (
            job_room(request, job, shape, account, index, reserved)
            if job
            else account.room(shape, request.ref, reserved=reserved)
        )
        # Promised replicas are seated on existing nodes first, so headroom would take the room that a preemptor needs.
        if any(not claim.shape.provision for claim in reserved):
            room[position] = at_hand[position]

    backed = _backed(request, current, room, usage, fleet, index)
    refusals = [] if job and job.past == "AllJobs" else [(Cause.NO_CAPACITY, ~usage.known)]
    displaced = columns.nobody
    cuts: list[tuple[Cause, Mask]] = []
    for cluster in index.displaced_from(request.ref):
        same = Twins.of(columns).widen(columns.mask_of([cluster]))
        if share := index.may_keep(request.ref, cluster) * demand.divided:
            current[same], room[same] = np.minimum(current[same], share), 0
            cuts.append((Cause.PREEMPTED, same))
        else:
            displaced = displaced | same
    evictions = [(Cause.PREEMPTED, displaced)]
    if displaced.any():  # or a victim could come straight back, for other room on the same cluster
        refusals += evictions
    if job and job.full:
        full = columns.mask_of(workers_of(request, job.full))
        current[full] = room[full] = 0
        evictions.append((Cause.NO_ROOM, full))
    if shape.provision:
        refusals.append((Cause.NO_PROVISIONING, ~fleet.may_provision(request.ref.namespace)))
        room[refusals[-1][1]] = 0
    if resized := bool(previous.clusters) and not shape.within(shape_of(previous.demand)):
        evictions.append((Cause.NO_ROOM, room < (1 if demand.divided else max(1, demand.replicas))))
        cuts.append((Cause.NO_ROOM, room < current))
        current = np.minimum(current, room)
    avoided = avoidances(request, columns, now)
    if failed := columns.positions(ref for ref, each in avoided.items() if now < each.until):
        # Pods that run there stay; what has not landed goes elsewhere.
        running = np.array([usage.account(position).landed_pods(request.ref) for position in failed])
        room[failed] = 0
        current[failed] = np.minimum(current[failed], running) if demand.divided else current[failed]
        refusals.append((Cause.BOOKING_FAILED, columns.mask(failed)))
        cuts += refusals[-1:] * demand.divided
        evictions.append((Cause.BOOKING_FAILED, columns.mask(np.array(failed)[running == 0])))
    if request.pending_demand:
        room[~usage.suiting(shape_of(request.pending_demand.per_replica))] = 0
    room = np.maximum(room, current)
    at_hand = np.minimum(np.maximum(at_hand, current), room)
    offered = fleet.offered(request.ref.namespace, request.spec.inventories).surely
    return Fit(
        demand,
        shape,
        usage,
        current,
        room,
        at_hand,
        refusals,
        evictions,
        cuts,
        avoided,
        resized,
        backed=np.minimum(current, backed),
        uncapped=room,
        free=(at_hand if (at_hand * offered).any() else room) * offered if demand.weight_by == "FreeRoom" else room,
        ceiling=plenty,
    )


def _backed(
    request: Request, current: Integers, room: Integers, usage: UsageTable, fleet: Fleet, index: PlacementIndex
) -> Integers:
    """How much of each share has pods or room. Pods without the key's label would look like somebody else's."""
    short = (room < current) & usage.known
    if not short.any():
        return current
    key, columns = usage_key(request.ref, request.spec), fleet.columns
    seen = (it for it in map(columns.get, request.previous.clusters) if it and it.capacity)
    if not any(key in it.readiness or (it.capacity and key in it.capacity.landed) for it in seen):
        short &= ~usage.reporting
    short &= columns.mask_of(index.ledger.clusters_of(request.ref)) & ~columns.mask_of(index.reserved_clusters())
    return np.where(short, room, current)


def reserved_against(request: Request, position: int, fleet: Fleet, index: PlacementIndex) -> Collection[Claim]:
    """Room that preemptors wait for is theirs, except against a Placement that is before them in line."""
    columns = fleet.columns
    if not index.reserved_clusters():
        return ()
    same = columns.refs_in(Twins.of(columns).widen(columns.mask([position])))
    own = -fleet.priority_on(position, request.ref.namespace, request.spec.priority), index.created(request.ref)
    waiting = (each for cluster in same for each in index.reservations(cluster))
    places = ((-each.priority, index.created(each.claim.placement), each.claim) for each in waiting)
    return [claim for *place, claim in places if (*place, claim.placement) < (*own, request.ref)]
