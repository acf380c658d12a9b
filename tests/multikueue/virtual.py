"""The dispatcher's pure part beside the scheduler's, in virtual time."""

from copy import deepcopy
from itertools import count

from placement.api import names
from placement.api.names import Ref
from placement.bridges.multikueue.cache import KINDS, Cache
from placement.bridges.multikueue.kueue import WORKLOAD
from placement.bridges.multikueue.step import Policy, next_step
from tests.multikueue import kueue
from tests.support import objects
from tests.support.world import World

_BY_NAME = {kind.kind: kind for kind in KINDS}


class Manager:
    """Workers a, b, c and d with 4 CPUs each, a and b in the EU. The cheapest comes first in the alphabet."""

    def __init__(self, *more, workers="abcd", **policy):
        fleet = [objects.grant("teams", namespaces=["team"], maxPriority=10)]
        for cost, name in enumerate(workers):
            fleet.append(
                objects.profile(name, labels={"region": "eu" if cost < 2 else "us"}, properties={"cost": cost})
            )
            fleet.append(objects.member(name, capacity={"cpu": 4}))
        self.world, self.policy = World(*fleet), Policy("fleet", **policy)
        self.writes, self.warnings = 0, []
        self._objects, self._serial = {}, count(1)
        self.restart()
        setup = [kueue.config(*workers), kueue.check(), kueue.cluster_queue(), kueue.local_queue()]
        self.apply(*setup, *map(kueue.worker, workers), *more)

    @property
    def now(self):
        return self.world.now

    def apply(self, *objs):
        for obj in objs:
            if obj["kind"] in _BY_NAME and not names.kind_of(obj):
                self._store(obj)
            else:
                self.world.apply(obj)
        self.settle()

    def delete(self, obj):
        del self._objects[key := (_BY_NAME[obj["kind"]], Ref.of(obj))]
        self._cache.take(*key, None)
        self.settle()

    def submit(self, name="w", status=None, **fields):
        self.apply(kueue.workload(name, **fields) | {"status": status or kueue.reserved(self.now)})

    def move(self, transition, *arguments, name="w"):
        self.apply(self.workload(name) | {"status": transition(self.workload(name)["status"], *arguments, self.now)})

    def advance(self, seconds):
        end = self.now + seconds
        while due := [(step.deadline, key) for key, step in self._steps.items() if (step.deadline or end + 1) <= end]:
            moment, key = min(due)
            self.world.advance(moment - self.now)
            self._carry_out(key)
            self.settle()
        self.world.advance(end - self.now)
        self.settle()

    def restart(self):
        self._cache, self._steps, self._mirrored = Cache(), {}, {}
        for key, obj in self._objects.items():
            self._cache.take(*key, obj)
        self._mirror()
        self._cache.take_over()
        self.settle()

    def settle(self):
        for _ in range(20):
            self._mirror()
            if not (woken := self._cache.take_woken()):
                return
            for key in sorted(woken):
                self._carry_out(key)
        raise AssertionError("the dispatcher does not come to rest")

    def workload(self, name="w"):
        return self._objects[WORKLOAD, Ref("team", name)]

    def nominated(self, name="w"):
        return self.workload(name)["status"].get("nominatedClusterNames", [])

    def wait(self, name="w"):
        return self._steps[Ref("team", name)].wait

    def placements(self):
        return [obj for (kind, _), obj in self.world.objects.items() if kind == names.PLACEMENT]

    def placement(self, name="w"):
        owned = [each for each in self.placements() if "ownerReferences" in each["metadata"]]
        (found,) = (each for each in owned if each["metadata"]["ownerReferences"][0]["name"] == name)
        return found

    def decision(self, name="w"):
        return self.world.chosen(str(Ref.of(self.placement(name))))

    def _store(self, obj):
        key, obj = (_BY_NAME[obj["kind"]], Ref.of(obj)), deepcopy(obj)
        obj["metadata"] |= {"uid": f"uid-of-{key[1].name}", "resourceVersion": str(next(self._serial))}
        self._objects[key] = obj
        self._cache.take(*key, obj)

    def _mirror(self):
        """The watch."""
        present = {key: obj for key, obj in self.world.objects.items() if key[0] in KINDS}
        for key in self._mirrored.keys() - present.keys():
            self._cache.take(*key, None)
        for key, obj in present.items():
            if obj != self._mirrored.get(key):
                self._cache.take(*key, self._versioned(obj))
        self._mirrored = deepcopy(present)

    def _versioned(self, obj):
        return obj | {"metadata": {"uid": "", **obj["metadata"], "resourceVersion": str(next(self._serial))}}

    def _carry_out(self, key):
        step = self._steps[key] = next_step(key, self._cache, self.policy, self.now)
        self.warnings += filter(None, [step.unchosen])
        self.writes += len(step.delete) + bool(step.write) + bool(step.nominate)
        self.world.delete(*(each.obj for each in step.delete))
        if step.write:
            metadata = step.write["metadata"]
            name = metadata.get("name") or f"{metadata['generateName']}{next(self._serial):05}"
            obj = objects.placement(name, "team", **step.write["spec"]) | {"metadata": metadata | {"name": name}}
            self.world.apply(obj)
            self._cache.wrote_placement(self._versioned(self.world.placement(f"team/{name}")))
        if step.nominate:
            before = self.nominated(step.workload.ref.name)
            assert step.nominate[: len(before)] == before, "a nomination must only grow"
            status = step.workload.nomination(step.nominate)["status"]
            self._store(self.workload(step.workload.ref.name) | {"status": status})
