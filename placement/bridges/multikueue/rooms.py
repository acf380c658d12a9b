"""Whether a worker's own Kueue can admit a job, by its agent's report and the jobs that were sent there.

The report leaves room for MultiKueue's Workloads, and the dispatcher takes off those that it knows of. So a job that
starts or ends counts at once, and never twice.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import ValidationError

from placement.api.demand import Demand
from placement.api.inventory import MemberSpec
from placement.api.names import Json
from placement.api.queues import Flavor, QueueRoom
from placement.api.report import MemberStatus
from placement.api.times import parse_time
from placement.bridges.multikueue.demand import PodSet
from placement.bridges.multikueue.job import Job
from placement.engine.capacity.account import Account
from placement.engine.capacity.jobs import room_past
from placement.engine.fleet.resources import Capacity, amounts, shape_of
from placement.hub.inventory import read_spec
from placement.hub.members import read_member


class _Left(NamedTuple):
    flavor: Flavor
    amounts: Counter[str]


@dataclass(frozen=True)
class Rooms:
    """What a worker's Member says."""

    queues: dict[str, QueueRoom] | None = None
    """By LocalQueue, as if no dispatched job ran. None without a report of them."""
    capacity: Capacity | None = field(default=None, compare=False)
    expires: float | None = field(default=None, compare=False)

    @classmethod
    def read(cls, obj: Json) -> "Rooms":
        capacity = read_member(read_spec(MemberSpec, obj)[0], obj, None, None).capacity
        try:
            status = MemberStatus.model_validate(obj.get("status") or {})
        except ValidationError:
            return cls()
        queues = (
            None
            if status.queues is None
            else {name: it for it in map(_emptied, status.queues) for name in it.local_queues}
        )
        reported_at = parse_time(status.reported_at)
        return cls(queues, capacity, reported_at and reported_at + status.valid_seconds)

    def at(self, now: float) -> "Rooms":
        return Rooms() if self.expires and now >= self.expires else self

    def tolerations(self, job: Job) -> Iterator[Json]:
        queue = self._queue(job)
        return (each for flavor in (queue.flavors if queue else ()) for each in flavor.tolerations)

    def admits(self, job: Job, beside: Iterable[Job]) -> bool:
        """True without a report: then the ledger alone judges."""
        if self.queues is None:
            return True
        if (queue := self._queue(job)) is None:
            return False
        left = [_Left(it, Counter(amounts(it.free))) for it in queue.flavors]
        for other in beside:
            if self._queue(other) is queue:
                _take(other.pod_sets, left)
        return _take(job.pod_sets, left)

    def is_crowded(self, job: Job, running: Sequence[Job]) -> bool:
        """Whether these jobs have taken the room that it was nominated for."""
        stated = self.capacity.stated if self.capacity else {}
        wanted, taken = _usage([job]), _usage(running)
        over = any(taken[name] and taken[name] + wanted[name] > most for name, most in stated.items() if wanted[name])
        return over or not self.admits(job, running)

    def is_over_quota(self, job: Job) -> bool:
        """For good. A missing or held queue is not: it may be there in a minute."""
        queue = self._queue(job)
        return bool(queue and not _take(job.pod_sets, [_Left(it, Counter(amounts(it.limit))) for it in queue.flavors]))

    def is_too_small(self, job: Job, demand: Json) -> bool:
        """Even if it were empty."""
        wanted, empty = Demand.model_validate(demand), Account(self.capacity, ())
        pods = Counter(self.capacity.unlabelled if self.capacity else {})
        shape = shape_of(wanted.per_replica)._replace(node_selector=())
        room = room_past(empty, shape, (), pods, growing=True) if shape.requests else wanted.replicas
        return room < wanted.replicas or self.is_over_quota(job)

    def _queue(self, job: Job) -> QueueRoom | None:
        return (self.queues or {}).get(f"{job.lead.ref.namespace}/{job.lead.local_queue}")


def _emptied(queue: QueueRoom) -> QueueRoom:
    def emptied(flavor: Flavor) -> Flavor:
        free = Counter(amounts(flavor.free)) + Counter(amounts(flavor.dispatched))
        return flavor.model_copy(update={"free": {name: f"{it}m" for name, it in free.items()}, "dispatched": {}})

    return queue.model_copy(update={"flavors": list(map(emptied, queue.flavors))})


def _usage(jobs: Iterable[Job]) -> Counter[str]:
    return sum((Counter(each.usage) for job in jobs for each in job.pod_sets), Counter[str]())


def _take(pod_sets: Iterable[PodSet], left: list[_Left]) -> bool:
    """As Kueue does: for each pod set and resource group, the first flavor that suits and has room.

    What fits nowhere is taken from the first that suits. A resource that the queue does not cover is let through,
    since the worker's configuration may exclude it.
    """
    fits = True
    for pod_set in pod_sets:
        for covered in dict.fromkeys(frozenset(each.flavor.limit) for each in left):
            if wanted := Counter({name: amount for name, amount in pod_set.quota.items() if name in covered}):
                group = (each for each in left if each.flavor.limit.keys() == covered)
                suitable = [each for each in group if _suits(each.flavor, pod_set)]
                roomy = [each for each in suitable if all(each.amounts[it] >= wanted[it] for it in wanted)]
                fits &= bool(roomy)
                for each in (roomy or suitable)[:1]:
                    each.amounts.subtract(wanted)
    return fits


def _suits(flavor: Flavor, pod_set: PodSet) -> bool:
    return all(flavor.node_labels.get(key, value) == value for key, value in pod_set.node_selector.items())
