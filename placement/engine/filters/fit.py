"""How many replicas of one Placement each cluster can take."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from placement.api.demand import Demand
from placement.api.names import Ref
from placement.engine.capacity.account import PLENTY, Claim
from placement.engine.capacity.ledger import UsageTable
from placement.engine.causes import Cause
from placement.engine.filters.bookings import avoidances
from placement.engine.fleet.columns import Integers, Mask
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.resources import Shape, shape_of
from placement.engine.fleet.twins import Twins
from placement.engine.index import PlacementIndex
from placement.engine.request import Avoidance, Request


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

    @property
    def least(self) -> int:
        """The smallest share that makes a cluster worth adding."""
        demand = self.demand
        return max(1, min(demand.min_per_cluster, demand.replicas) if demand.divided else demand.replicas)

    @property
    def rejections(self) -> list[tuple[Cause, Mask]]:
        return [*self.refusals, (Cause.NO_ROOM, self.room < self.least)]


def measure(request: Request, fleet: Fleet, index: PlacementIndex, now: float) -> Fit | None:
    demand, columns, previous = request.spec.demand, fleet.columns, request.previous
    if demand is None:
        return None
    shape = shape_of(demand.per_replica)
    held = columns.positions(previous.clusters)
    current = np.zeros(columns.size, dtype=np.int64)
    current[held] = [previous.replicas.get(columns.refs[position], 0) for position in held]
    if not shape.requests:
        plenty = np.full(columns.size, PLENTY)
        return Fit(demand, shape, None, current, plenty, plenty, [], [], [], {}, resized=False)

    usage = index.ledger.over(columns)
    at_hand, room = rooms = usage.rooms(shape)
    special = columns.mask_of([*index.ledger.clusters_of(request.ref), *index.reserved_clusters()])
    for position in Twins.of(columns).widen(special).nonzero()[0].tolist():
        reserved = reserved_against(request, position, fleet, index)
        rooms[:, position] = usage.account(position).room(shape, request.ref, reserved=reserved)
        # Promised replicas are seated on existing nodes first, so headroom would take the room that a preemptor needs.
        if any(not claim.shape.provision for claim in reserved):
            room[position] = at_hand[position]

    refusals = [(Cause.NO_CAPACITY, ~usage.known)]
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
    return Fit(
        demand,
        shape,
        usage,
        current,
        room,
        np.minimum(np.maximum(at_hand, current), room),
        refusals,
        evictions,
        cuts,
        avoided,
        resized,
    )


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
