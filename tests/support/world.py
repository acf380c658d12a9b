"""A hub in virtual time. As in the scheduler, a Placement is decided only when it is woken or its deadline comes."""

from collections import Counter
from copy import deepcopy

from placement.api import names
from placement.api.names import Ref
from placement.api.release import release_value
from placement.api.status import READY, REMOVALS_HELD, condition_of
from placement.api.times import format_time, parse_time
from placement.engine.explain import explain
from placement.engine.interest import interest_of
from placement.hub import offline
from tests.support.objects import LONG_AGO, report, without_nones

START = parse_time("2026-01-01T00:00:00Z")
RESTLESS = 20
"""Steps of one Placement at one moment that count as oscillation."""


class World:
    """Placements are named by `name` or `namespace/name`. The namespace is `fleet` and the name `p` unless given."""

    def __init__(self, *objects, on_step=None, now=START):
        """The hub starts on these objects. `on_step(step)` is called once each step is stored."""
        self.now, self.objects, self.on_step = now, {}, on_step
        self.steps, self.writes, self.events = [], [], []
        self._uids = 0
        for obj in objects:
            self._store(_aged(obj))
        self.restart()

    def apply(self, *objects):
        """Creates or replaces them, all at one moment. A Placement keeps its status."""
        for obj in objects:
            for kind, ref in self._store(obj):
                self.hub.take(kind, ref, self.objects[kind, ref], self.now)
        self._settle()

    def delete(self, *objects):
        """A Placement takes its slices along."""
        for obj in objects:
            kind, ref = names.kind_of(obj), Ref.of(obj)
            slices = self.hub.slices.of(ref) if kind == names.PLACEMENT else ()
            for key in [(kind, ref), *((names.DECISION, each.ref) for each in slices)]:
                self.objects.pop(key, None)
                self.hub.take(*key, None, self.now)
        self._settle()

    def edit(self, name="p", **fields):
        """Sets fields of a Placement's spec. None takes one out."""
        obj = self.placement(name)
        self.apply(obj | {"spec": without_nones(obj["spec"] | fields)})

    def ask(self, annotation, name="p", clusters=()):
        """Makes a new request, as `placement rebalance` and `placement release` do."""
        obj = deepcopy(self.placement(name))
        annotations = obj["metadata"].setdefault("annotations", {})
        annotations[annotation] = release_value(str(int(annotations.get(annotation, "0").split()[0]) + 1), clusters)
        self.apply(obj)

    def report(self, name="p", **words):
        """Writes a deployer's report, as `objects.report` builds it. A word that has not changed keeps its time."""
        new, key = report(_ref(name).name, _ref(name).namespace, inventory="fleet", **words), (names.REPORT, _ref(name))
        known = self.objects[key]["spec"]["clusters"] if key in self.objects else []
        for entry in new["spec"]["clusters"]:
            same = (it["since"] for it in known if (it["name"], it["health"]) == (entry["name"], entry["health"]))
            entry.setdefault("since", next(same, format_time(self.now)))
        self.apply(new)

    def advance(self, seconds):
        end = self.now + seconds
        while self.deadlines and (moment := min(self.deadlines.values())) <= end:
            self.now = moment
            for ref in sorted(ref for ref, deadline in self.deadlines.items() if deadline == moment):
                del self.deadlines[ref]
                if step := offline.take_step(self.hub, ref, self.now):
                    self._record(step)
            self._settle()
        self.now = end

    def restart(self, down_for=0):
        """A new hub, which knows only the stored objects."""
        self.now += down_for
        self.hub, self.deadlines = offline.hub_of(self.objects.values()), {}
        self.hub.inventory.start_watching(self.now)
        self.recheck()

    def recheck(self):
        self.hub.recheck_all()
        self._settle()

    def forget(self):
        """Empties `steps`, `writes` and `events`."""
        self.steps, self.writes, self.events = [], [], []

    def placement(self, name="p"):
        return self.objects[names.PLACEMENT, _ref(name)]

    def status(self, name="p"):
        return self.placement(name)["status"]

    def ready(self, name="p"):
        return condition_of(self.status(name), READY)

    def held(self, name="p"):
        return condition_of(self.status(name), REMOVALS_HELD)

    def clusters(self, name="p"):
        """The Refs that a reader of the slices finds."""
        return {ref for each in self.hub.slices.of(_ref(name)) for ref in each.clusters}

    def chosen(self, name="p"):
        """Their names, sorted."""
        return sorted(ref.name for ref in self.clusters(name))

    def waves(self, name="p"):
        """The names in each wave, by its index."""
        waves = {}
        for entry in self.status(name)["decisions"]:
            waves.setdefault(int(entry["group"]), []).append(entry["clusterName"])
        return waves

    def verdicts(self, name="p"):
        """By the cluster's name."""
        return {it.cluster.name: it for it in explain(self.hub.preview(_ref(name), self.now).result)}

    def _store(self, obj):
        """Does what the API server would. Returns the keys of the object, and of its namespace if that is new."""
        obj, key = deepcopy(obj), (names.kind_of(obj), Ref.of(obj))
        metadata, old, keys = obj["metadata"], self.objects.get(key), []
        if key[1].namespace and (names.NAMESPACE, Ref("", key[1].namespace)) not in self.objects:
            keys += self._store(namespace(key[1].namespace))
        if old:
            metadata |= {field: old["metadata"][field] for field in ("uid", "creationTimestamp")}
            metadata["generation"] = old["metadata"]["generation"] + (old.get("spec") != obj.get("spec"))
            if key[0] == names.PLACEMENT and "status" in old:
                obj["status"] = old["status"]
        else:
            self._uids += 1
            born = {"uid": f"uid-{self._uids}", "creationTimestamp": format_time(self.now), "generation": 1}
            obj["metadata"] = born | metadata
        self.objects[key] = obj
        return [*keys, key]

    def _settle(self):
        taken = Counter()
        for step in offline.steps(self.hub, self.now):
            self._record(step)
            taken[step.record.ref] += 1
            assert taken[step.record.ref] < RESTLESS, f"{step.record.ref} does not come to rest"

    def _record(self, step):
        """A write is the Placement's name, a verb or `status`, and the name of the object."""
        ref = step.record.ref
        for write in step.writes:
            key = names.DECISION, Ref(ref.namespace, write.name)
            self.objects.pop(key, None)
            if write.body:
                self.objects[key] = write.body
            self.writes.append((ref.name, write.verb, write.name))
        if step.status_changed:
            self.objects[names.PLACEMENT, ref] = self.objects[names.PLACEMENT, ref] | {"status": step.status}
            self.writes.append((ref.name, "status", ref.name))
        self.deadlines.pop(ref, None)
        if step.deadline is not None:
            assert step.deadline > self.now
            self.deadlines[ref] = step.deadline
        self.steps.append(step)
        self.events += step.events
        if self.on_step:
            self.on_step(step)


def _aged(obj):
    """A world's first profiles are old, so that no first decision waits for more."""
    return (
        obj | {"metadata": {"creationTimestamp": LONG_AGO} | obj["metadata"]}
        if obj["kind"] == "ClusterProfile"
        else obj
    )


def namespace(name, **labels):
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}


def _ref(name):
    return Ref.parse(name if "/" in name else f"fleet/{name}")


def confirmed(hub, ref, now):
    """`HubState.confirm`, held against the step that it saves."""
    if not hub.confirm(ref, now):
        return False
    step = hub.preview(ref, now)
    idle = not (step.writes or step.status_changed or step.deadline or step.heed or step.tenure.limits)
    assert idle, f"steady: {ref.name} was passed over, and had a step to take"
    assert step.result.interest == interest_of(step.record.spec, at_rest=True), f"steady: {ref.name} listens to less"
    return True
