"""What the dispatcher knows of the hub. Objects go in; out come the jobs that they concern."""

from collections.abc import Callable, Collection, Hashable
from typing import Generic, TypeVar

from placement.api import names
from placement.api.names import Json, Kind, Ref
from placement.bridges.multikueue import kueue
from placement.bridges.multikueue.job import Job
from placement.bridges.multikueue.placed import NAME_PREFIX, Placed, seal
from placement.bridges.multikueue.templates import Template, read_template
from placement.bridges.multikueue.waits import Wait
from placement.bridges.multikueue.workload import Workload

KINDS = (*kueue.KINDS, names.TEMPLATE, names.PLACEMENT, names.DECISION)

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Grouped(Generic[V]):
    """Values by their own address, and by that of what they belong to."""

    def __init__(self) -> None:
        self.groups: dict[Ref, dict[Ref, V]] = {}
        self.group_of: dict[Ref, Ref] = {}

    def get(self, ref: Ref) -> V | None:
        return self.groups[self.group_of[ref]][ref] if ref in self.group_of else None

    def of(self, group: Ref) -> Collection[V]:
        return list(self.groups.get(group, {}).values())

    def put(self, ref: Ref, entry: tuple[Ref, V] | None) -> set[Ref]:
        """Returns the groups that changed."""
        changed = set()
        if old := self.group_of.pop(ref, None):
            changed.add(old)
            del self.groups[old][ref]
            if not self.groups[old]:
                del self.groups[old]
        if entry:
            group, value = entry
            changed.add(group)
            self.group_of[ref] = group
            self.groups.setdefault(group, {})[ref] = value
        return changed


class Cache:
    def __init__(self) -> None:
        self.templates: dict[Ref, Template | Wait] = {}
        self.queues: dict[Ref, kueue.Queue] = {}
        self.checks: dict[str, str] = {}
        """The config of each MultiKueue check."""
        self.controllers: dict[str, str] = {}
        """Of every check, MultiKueue's or not."""
        self.configs: dict[str, tuple[str, ...]] = {}
        self.workers: dict[str, kueue.Worker] = {}
        self._workloads: _Grouped[Workload] = _Grouped()
        self._placements: _Grouped[Json] = _Grouped()
        self._slices: _Grouped[Json] = _Grouped()
        self._seals: dict[str, tuple[int, str]] = {}  # by UID
        self._woken: set[Ref] = set()
        self._all_woken = False

    def job(self, key: Ref) -> Job | None:
        return Job.of(self._workloads.of(key))

    def placements(self, key: Ref) -> list[Placed]:
        return [self._placed(obj) for obj in self._placements.of(key) if not obj["metadata"].get("deletionTimestamp")]

    def take(self, kind: Kind, ref: Ref, obj: Json | None) -> None:
        """Takes in an object, or with None its deletion."""
        if kind == kueue.WORKLOAD:
            self._take_workload(ref, obj)
        elif kind == names.PLACEMENT:
            self._take_placement(ref, obj)
        elif kind == names.DECISION:
            self._take_slice(ref, obj)
        elif kind == names.TEMPLATE:
            self._configure(self.templates, ref, obj, read_template)
        elif kind == kueue.CHECK:
            self._configure(self.checks, ref.name, obj, kueue.read_check)
            self._configure(self.controllers, ref.name, obj, kueue.read_controller)
        elif kind == kueue.CONFIG:
            self._configure(self.configs, ref.name, obj, kueue.read_config)
        elif kind == kueue.WORKER:
            self._configure(self.workers, ref.name, obj, kueue.read_worker)
        else:
            self._configure(self.queues, ref, obj, kueue.read_queue)

    def wrote_placement(self, obj: Json) -> None:
        self._seals[obj["metadata"]["uid"]] = seal(obj)
        self._take_placement(Ref.of(obj), obj)

    def wrote_workload(self, obj: Json) -> None:
        if self._workloads.get(Ref.of(obj)):  # else it has ended meanwhile
            self._take_workload(Ref.of(obj), obj)

    def take_over(self) -> None:
        """Trusts what an earlier leader wrote, and wakes every job."""
        stored = (obj for group in self._placements.groups.values() for obj in group.values())
        self._seals = {obj["metadata"]["uid"]: seal(obj) for obj in stored if Placed(obj).looks_untouched}
        self._all_woken = True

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
        old = self._workloads.get(ref)
        if not (old and obj and _is_no_newer(obj, old.uid, old.resource_version)):
            new = Workload.read(obj) if obj else None
            self._woken |= self._workloads.put(ref, (new.job, new) if new else None)

    def _take_placement(self, ref: Ref, obj: Json | None) -> None:
        old = self._placements.get(ref)
        if old and obj and _is_no_newer(obj, old["metadata"]["uid"], old["metadata"]["resourceVersion"]):
            return
        job = obj and (obj["metadata"].get("labels") or {}).get(names.WORKLOAD_LABEL)
        if obj and job:
            self._woken |= self._placements.put(ref, (Ref(ref.namespace, job), _trimmed(obj)))
        elif old:
            self._seals.pop(old["metadata"]["uid"], None)
            self._woken |= self._placements.put(ref, None)

    def _take_slice(self, ref: Ref, obj: Json | None) -> None:
        # A slice may arrive before its Placement, so only the name tells whether it is worth keeping.
        owner = _owner(obj).get("name", "") if obj else ""
        entry = (Ref(ref.namespace, owner), _trimmed(obj)) if obj and owner.startswith(NAME_PREFIX) else None
        for placement in self._slices.put(ref, entry):
            if job := self._placements.group_of.get(placement):
                self._woken.add(job)


def _is_no_newer(obj: Json, uid: str, resource_version: str) -> bool:
    """The answer to a write overtakes the watch."""
    return obj["metadata"]["uid"] == uid and int(obj["metadata"]["resourceVersion"]) <= int(resource_version)


def _owner(obj: Json) -> Json:
    owners = obj["metadata"].get("ownerReferences") or ()
    return next((each for each in owners if each.get("kind") == names.PLACEMENT.kind), {})


def _trimmed(obj: Json) -> Json:
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}
