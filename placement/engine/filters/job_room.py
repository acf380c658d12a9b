"""How much room a Kueue job's Placement sees on each of its workers."""

from collections import Counter
from collections.abc import Collection

from placement.api.job import JobTerms
from placement.api.names import Ref
from placement.engine.capacity.account import Account, Claim, Room, taken_by
from placement.engine.capacity.jobs import among_unlabelled, room_past
from placement.engine.fleet.resources import Shape
from placement.engine.index import PlacementIndex
from placement.engine.request import Request


def workers_of(request: Request, names: Collection[str] | None = None) -> set[Ref]:
    """The dispatcher names them in every term."""
    spec = request.spec
    names = [name for term in spec.select for name in term.names or ()] if names is None else names
    return {Ref(inventory, name) for inventory in spec.inventories for name in names}


def job_room(
    request: Request, job: JobTerms, shape: Shape, account: Account, index: PlacementIndex, reserved: Collection[Claim]
) -> Room:
    jobs, own = index.ledger.jobs, request.ref

    def is_passed(other: Ref) -> bool:
        if (spec := index.spec(other)) is None:
            return _stem(other) == _stem(own)  # an earlier attempt, whose slices await the garbage collector
        is_lower = job.past == "LowerJobs" and spec.priority < request.spec.priority
        return other in jobs and (is_lower or job.past == "AllJobs")

    others = [claim for claim in account.claims() if claim.placement != own]
    passed = {claim.placement for claim in others if is_passed(claim.placement)}
    unlabelled = account.capacity.unlabelled if account.capacity else {}
    if job.past == "AllJobs":
        awaited = () if job.running else [claim for claim in reserved if claim.placement not in jobs]
        room = room_past(account, shape, {own, *passed}, Counter(unlabelled), awaited, growing=True)
        return Room(room, room)
    running = (claim for claim in others if claim.placement in jobs and jobs[claim.placement].running)
    seen = among_unlabelled(account, running) if unlabelled else []
    gone = passed.union(claim.placement for claim in seen)
    at_hand, in_all = account.room(shape, own, without=gone, reserved=reserved)
    if passed and account.known and not reserved:
        vacated = taken_by(claim for claim in seen if claim.placement in passed)
        at_hand = max(at_hand, room_past(account, shape, {own, *gone}, vacated, growing=False))
    capped = account.under_caps(shape, taken_by(claim for claim in others if claim.placement not in passed))
    most = max(0, min([max(at_hand, in_all), *capped]))
    return Room(min(at_hand, most), most)


def _stem(placement: Ref) -> tuple[str, str]:
    return placement.namespace, placement.name.rpartition("-")[0]
