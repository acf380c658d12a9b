"""Reports what the ClusterQueues of a member that runs Kueue can still admit."""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, NoReturn

import orjson

from placement.agent.capacity import amounts
from placement.agent.capacity.optional import OptionalWatch
from placement.agent.quota_tree import Quota, QuotaTree, Slot
from placement.api import kueue
from placement.api.names import Json, Ref
from placement.api.quantity import to_milli
from placement.api.queues import MAX_QUEUES
from placement.api.status import true_condition
from placement.kube.client import Client

log = logging.getLogger(__name__)

_MAX_BYTES = 256 * 1024
_ORIGIN_LABEL = f"{kueue.GROUP}/multikueue-origin"
_TOLERATION_FIELDS = ("key", "operator", "value", "effect")


class Holder(NamedTuple):
    """A ClusterQueue or a Cohort."""

    name: str
    parent: str
    quotas: dict[Slot, Quota]
    """In the order in which Kueue tries the flavors."""
    active: bool


class Held(NamedTuple):
    """The quota of one Workload."""

    queue: str
    usage: Counter[Slot]
    dispatched: bool


def read_holder(obj: Json) -> Holder:
    spec = obj.get("spec") or {}
    quotas = {
        (flavor["name"], each["name"]): Quota(
            to_milli(each.get("nominalQuota", 0)),
            *(to_milli(each[limit]) if limit in each else None for limit in ("borrowingLimit", "lendingLimit")),
        )
        for group in spec.get("resourceGroups") or ()
        for flavor in group.get("flavors") or ()
        for each in flavor.get("resources") or ()
    }
    parent = spec.get("cohortName") or spec.get("parentName") or ""
    return Holder(obj["metadata"]["name"], parent, quotas, bool(true_condition(obj, "Active")))


def read_held(obj: Json) -> Held | None:
    admission = (obj.get("status") or {}).get("admission")
    if not admission or true_condition(obj, "Finished"):
        return None
    usage: Counter[Slot] = Counter()
    for assigned, _, held in kueue.held_pod_sets(obj):
        usage.update({(flavor, name): held.get(name, 0) for name, flavor in (assigned.get("flavors") or {}).items()})
    return Held(admission.get("clusterQueue", ""), usage, _ORIGIN_LABEL in (obj["metadata"].get("labels") or {}))


def read_route(obj: Json) -> tuple[str, str] | None:
    """A LocalQueue's ClusterQueue and name. None while it is held."""
    spec = obj.get("spec") or {}
    return (spec.get("clusterQueue", ""), str(Ref.of(obj))) if spec.get("stopPolicy", "None") == "None" else None


def read_flavor(obj: Json) -> Json:
    spec = obj.get("spec") or {}
    tolerations = [{key: it[key] for key in _TOLERATION_FIELDS if it.get(key)} for it in spec.get("tolerations") or ()]
    return {"name": obj["metadata"]["name"], "nodeLabels": spec.get("nodeLabels") or {}, "tolerations": tolerations}


def queue_report(
    queues: list[Holder],
    cohorts: list[Holder],
    flavors: Iterable[Json],
    routes: Iterable[tuple[str, str]],
    workloads: list[Held],
) -> list[Json]:
    """Usage is summed from the Workloads and not read from the queues, so that `free` and `dispatched` agree."""
    used: dict[str, Counter[Slot]] = {each.name: Counter() for each in queues}
    dispatched: dict[str, Counter[Slot]] = {each.name: Counter() for each in queues}
    for held in (each for each in workloads if each.queue in used):
        used[held.queue].update(held.usage)
        dispatched[held.queue].update(held.usage if held.dispatched else {})
    shapes = [{each.name: (each.parent, each.quotas) for each in holders} for holders in (queues, cohorts)]
    now, empty = QuotaTree(shapes[0], shapes[1], used), QuotaTree(shapes[0], shapes[1], {})
    known, local = {each["name"]: each for each in flavors}, dict[str, list[str]]()
    for queue, name in sorted(routes):
        local.setdefault(queue, []).append(name)

    def flavors_of(queue: Holder) -> Iterator[Json]:
        for flavor in dict.fromkeys(flavor for flavor, _ in queue.quotas):
            slots = [slot for slot in queue.quotas if slot[0] == flavor]
            figures: Mapping[str, dict[str, int]] = {
                "free": {slot[1]: max(0, now.available(queue.name, slot)) for slot in slots},
                "dispatched": {slot[1]: dispatched[queue.name][slot] for slot in slots},
                "limit": {slot[1]: empty.available(queue.name, slot) for slot in slots},
            }
            yield known.get(flavor, {"name": flavor}) | {key: amounts.written(it) for key, it in figures.items()}

    return [
        {"name": each.name, "localQueues": local[each.name], "flavors": list(flavors_of(each))}
        for each in sorted(queues, key=lambda each: each.name)
        if each.active and each.name in local
    ]


class Queues:
    def __init__(self, member: Client, on_change: Callable[[], None]) -> None:
        self._queues = OptionalWatch(member, kueue.CLUSTER_QUEUE, read_holder, on_change)
        self._cohorts = OptionalWatch(member, kueue.COHORT, read_holder, on_change)
        self._flavors = OptionalWatch(member, kueue.FLAVOR, read_flavor, on_change)
        self._routes = OptionalWatch(member, kueue.LOCAL_QUEUE, read_route, on_change)
        self._workloads = OptionalWatch(member, kueue.WORKLOAD, read_held, on_change)
        self._watches: list[OptionalWatch[Any]] = [
            self._queues,
            self._cohorts,
            self._flavors,
            self._routes,
            self._workloads,
        ]
        self._too_large = False

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for watch in self._watches:
                tasks.create_task(watch.run())
        raise AssertionError("the watches never end")

    def report(self) -> Json:
        """The `queues` of a MemberStatus. All or none, as a queue that is left out reads as one that admits nothing."""
        if not (all(each.answered.is_set() for each in self._watches) and self._queues.values()):
            return {"queues": None}
        found = queue_report(*(each.values() for each in self._watches))
        too_large = len(found) > MAX_QUEUES or len(orjson.dumps(found)) > _MAX_BYTES
        if too_large and not self._too_large:
            log.warning("Kueue has too many queues to report, so jobs are sent here by the nodes' room alone")
        self._too_large = too_large
        return {"queues": None if too_large else found}
