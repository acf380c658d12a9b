"""What the dispatcher knows of the hub. Objects go in; out come the jobs that they concern."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from placement.api import kueue, names
from placement.api.names import Json, Kind, Ref
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.kueue import KINDS as KUEUE_KINDS
from placement.bridges.multikueue.kueue import (
    Queue,
    Worker,
    read_check,
    read_config,
    read_controller,
    read_queue,
    read_worker,
)
from placement.bridges.multikueue.placed import NAME_PREFIX, Placed, seal
from placement.bridges.multikueue.rooms import Rooms
from placement.bridges.multikueue.templates import Template, read_template
from placement.bridges.multikueue.waits import Wait
from placement.bridges.multikueue.workload import Workload
from placement.kube.index import Index
from placement.kube.resource import without_managed_fields

INVENTORY_KINDS = (names.PROFILE, names.MEMBER)
"""Only those of Kueue's namespace are read."""
KINDS = (*KUEUE_KINDS, names.TEMPLATE, names.PLACEMENT, names.DECISION, *INVENTORY_KINDS)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Cache:
    """Kueue's objects and ours. Workloads and Placements are grouped by job, and slices by Placement."""

    def __init__(self) -> None:
        self.templates: dict[Ref, Template | Wait] = {}
        self.queues: dict[Ref, Queue] = {}
        self.checks: dict[str, str] = {}
        """The config of each MultiKueue check."""
        self.controllers: dict[str, str] = {}
        """Of every check, MultiKueue's or not."""
        self.configs: dict[str, tuple[str, ...]] = {}
        self.workers: dict[str, Worker] = {}
        self.profiles: dict[Ref, bool] = {}
        self._rooms: dict[Ref, Rooms] = {}
        self._running: Index[Ref, str, Ref] = Index()  # the job of each Workload, by worker
        self._nominated: Index[Ref, str, Ref] = Index()
        self._sending: Index[Ref, str, Ref] = Index()
        self.at_risk: set[Ref] = set()
        """Nominated Workloads whose room may have gone to a job that was not promised it."""
        self._watchful: set[Ref] = set()  # Placements that wait for room in a worker's queue
        self._workloads: Index[Ref, Ref, Workload] = Index()
        self._placements: Index[Ref, Ref, Json] = Index()
        self._slices: Index[Ref, Ref, Json] = Index()
        self._seals: dict[str, tuple[int, str]] = {}  # by UID
        self._woken: set[Ref] = set()
        self._all_woken = False

    def job(self, key: Ref) -> Job | None:
        return Job.of(self._workloads.of(key))

    def placements(self, key: Ref) -> list[Placed]:
        return [self._placed(obj) for obj in self._placements.of(key) if not obj["metadata"].get("deletionTimestamp")]

    def rooms(self, profile: Ref, now: float = 0.0) -> Rooms:
        return self._rooms[profile].at(now) if profile in self._rooms else Rooms()

    def running_on(self, worker: str) -> list[Job]:
        return [job for key in sorted(set(self._running.of(worker))) if (job := self.job(key))]

    def holding_on(self, worker: str) -> list[Job]:
        """Those that run there, and then those that room is kept for."""
        profile = self.workers[worker].profile
        waiting = {*self._nominated.of(worker), *self._sending.of(worker)}.difference(self._running.of(worker))
        kept = (
            key
            for key in waiting
            if not any(profile in _terms(it).get("lapsed", ()) for it in self._placements.of(key))
        )
        return [*self.running_on(worker), *filter(None, map(self.job, sorted(kept)))]

    @contextmanager
    def sending(self, key: Ref, workers: Sequence[str]) -> Iterator[None]:
        """Other jobs are decided while a nomination is on its way, and must not take the same room."""
        self._sending.put(key, key, workers)
        try:
            yield
        finally:
            if any(key not in self._nominated.of(worker) for worker in self._sending.drop(key)):
                self._wake_watchful()

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        """Takes in an object, or with None its deletion."""
        if kind == kueue.WORKLOAD:
            self._take_workload(ref, obj)
        elif kind == names.PLACEMENT:
            self._take_placement(ref, obj)
        elif kind == names.DECISION:
            self._take_slice(ref, obj)
        elif kind == names.PROFILE:
            self._configure(self.profiles, ref, obj, bool)
        elif kind == names.MEMBER:
            self._take_member(ref, obj)
        elif kind == names.TEMPLATE:
            self._configure(self.templates, ref, obj, read_template)
        elif kind == kueue.CHECK:
            self._configure(self.checks, ref.name, obj, read_check)
            self._configure(self.controllers, ref.name, obj, read_controller)
        elif kind == kueue.CONFIG:
            self._configure(self.configs, ref.name, obj, read_config)
        elif kind == kueue.WORKER:
            self._configure(self.workers, ref.name, obj, read_worker)
        else:
            self._configure(self.queues, ref, obj, read_queue)

    def wrote_placement(self, obj: Json) -> None:
        self._seals[obj["metadata"]["uid"]] = seal(obj)
        self._take_placement(Ref.of(obj), obj)

    def wrote_workload(self, obj: Json) -> None:
        if self._workloads.items.get(Ref.of(obj)):  # else it has ended meanwhile
            self._take_workload(Ref.of(obj), obj)

    def take_over(self) -> None:
        """Trusts what an earlier leader wrote, and wakes every job."""
        stored = self._placements.items.values()
        self._seals = {obj["metadata"]["uid"]: seal(obj) for obj in stored if Placed(obj).looks_untouched}
        self.at_risk, self._all_woken = set(self._nominated.items), True

    def take_woken(self) -> set[Ref]:
        woken, self._woken = self._woken, set()
        if self._all_woken:
            woken.update(self._workloads.groups, self._placements.groups)
        self._all_woken = False
        return woken

    def _placed(self, obj: Json) -> Placed:
        uid = obj["metadata"]["uid"]
        slices = [each for each in self._slices.of(Ref.of(obj)) if _owner(each).get("uid") == uid]
        return Placed(obj, slices, trusted=self._seals.get(uid) == seal(obj))

    def _configure(self, table: dict[K, V], key: K, obj: Json | None, read: Callable[[Json], V | None]) -> None:
        before, after = table.pop(key, None), read(obj) if obj else None
        if after is not None:
            table[key] = after
        self._all_woken |= before != after

    def _take_workload(self, ref: Ref, obj: Json | None) -> None:
        old = self._workloads.items.get(ref)
        if not (old and obj and _is_no_newer(obj, old.uid, old.resource_version)):
            new = Workload.read(obj) if obj else None
            self._woken |= self._workloads.put(ref, new, [new.job]) if new else self._workloads.drop(ref)
            self._note_whereabouts(ref, new)

    def _note_whereabouts(self, ref: Ref, workload: Workload | None) -> None:
        before = self._running.groups_of.get(ref), self._nominated.groups_of.get(ref)
        self._running.drop(ref)
        self._nominated.drop(ref)
        if workload and (worker := workload.admitted_by):
            self._running.put(ref, workload.job, [worker])
            if not before[0] and not self._was_promised(workload.job, worker):
                self._put_at_risk(self._nominated.groups.get(worker, {}))
        elif workload and workload.reserved and workload.nominated:
            self._nominated.put(ref, workload.job, workload.nominated)
        if ref not in self._nominated.items:
            self.at_risk.discard(ref)
        if any(before):
            self._wake_watchful()

    def _was_promised(self, job: Ref, worker: str) -> bool:
        profile = self.workers[worker].profile if worker in self.workers else worker
        terms = map(_terms, self._placements.of(job))
        return any(each.get("past") == "NoJobs" and profile not in each.get("lapsed", ()) for each in terms)

    def _put_at_risk(self, jobs: dict[Ref, Ref]) -> None:
        self.at_risk.update(jobs)
        self._woken.update(jobs.values())

    def _wake_watchful(self) -> None:
        for placement in self._watchful:
            self._woken.update(self._placements.groups_of.get(placement, ()))

    def _take_member(self, ref: Ref, obj: Json | None) -> None:
        before = self._rooms.pop(ref, Rooms())
        if obj:
            self._rooms[ref] = Rooms.read(obj)
        if before != self._rooms.get(ref, Rooms()):
            self._wake_watchful()
            self._put_at_risk(self._nominated.items)

    def _take_placement(self, ref: Ref, obj: Json | None) -> None:
        old = self._placements.items.get(ref)
        if old and obj and _is_no_newer(obj, old["metadata"]["uid"], old["metadata"]["resourceVersion"]):
            return
        job = obj and (obj["metadata"].get("labels") or {}).get(names.WORKLOAD_LABEL)
        self._watchful.discard(ref)
        if obj and job:
            if _terms(obj).get("full"):
                self._watchful.add(ref)
            if old and _terms(obj).get("lapsed") != _terms(old).get("lapsed"):
                self._wake_watchful()
            self._woken |= self._placements.put(ref, without_managed_fields(obj), [Ref(ref.namespace, job)])
        elif old:
            self._seals.pop(old["metadata"]["uid"], None)
            self._woken |= self._placements.drop(ref)

    def _take_slice(self, ref: Ref, obj: Json | None) -> None:
        # A slice may arrive before its Placement, so only the name tells whether it is worth keeping.
        owner = _owner(obj).get("name", "") if obj else ""
        if obj and owner.startswith(NAME_PREFIX):
            placements = self._slices.put(ref, without_managed_fields(obj), [Ref(ref.namespace, owner)])
        else:
            placements = self._slices.drop(ref)
        for placement in placements:
            self._woken.update(self._placements.groups_of.get(placement, ()))


def _is_no_newer(obj: Json, uid: str, resource_version: str) -> bool:
    """The answer to a write overtakes the watch."""
    return obj["metadata"]["uid"] == uid and int(obj["metadata"]["resourceVersion"]) <= int(resource_version)


def _terms(placement: Json) -> Json:
    return (placement.get("spec") or {}).get("job") or {}


def _owner(obj: Json) -> Json:
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((each for each in owners if each.get("kind") == names.PLACEMENT.kind), {})
