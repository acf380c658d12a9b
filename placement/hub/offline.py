"""Runs a hub to rest with no API server: each step is taken as written."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from placement.api import names
from placement.api.names import Json, Ref
from placement.decisions.layout import manifests
from placement.decisions.slices import Slice
from placement.engine.result import Decided
from placement.hub.applying import Objects, key_of
from placement.hub.state import HubState
from placement.hub.step import Step

MAX_STEPS_EACH = 100


def hub_of(objects: Iterable[Json]) -> HubState:
    hub = HubState()
    load(hub, objects)
    return hub


def load(hub: HubState, objects: Iterable[Json]) -> None:
    """A namespace that only Placements mention is taken to exist, with no labels of its own."""
    for obj in objects:
        if kind := names.kind_of(obj):
            hub.take(kind, Ref.of(obj), obj)
    for namespace in {ref.namespace for ref in hub.placements} - hub.inventory.namespace_labels.keys():
        hub.take(names.NAMESPACE, Ref("", namespace), {"metadata": {}})


def settle(hub: HubState, now: float) -> dict[Ref, Step]:
    """The last step of each Placement, with `before` and `removed` reaching back to its first."""
    hub.recheck_all()
    last: dict[Ref, Step] = {}
    for step in steps(hub, now):
        ref = step.record.ref
        last[ref] = joined(last[ref], step) if ref in last else step
    return dict(sorted(last.items()))


def as_written(objects: Objects, taken: Mapping[Ref, Step]) -> Objects:
    """The objects, with the statuses and slices that these steps leave."""
    laid_out = {ref: step for ref, step in taken.items() if step.layout}
    written = {
        (kind, ref): obj
        for (kind, ref), obj in objects.items()
        if kind != names.DECISION or Ref(ref.namespace, Slice.read(obj).placement or "") not in laid_out
    }
    for ref, step in taken.items():
        written[names.PLACEMENT, ref] = objects[names.PLACEMENT, ref] | {"status": step.status}
        written |= {key_of(obj): obj for obj in (manifests(step.owner, step.layout) if step.layout else ())}
    return written


def joined(first: Step, last: Step) -> Step:
    """Two steps of one Placement, as one."""
    result = last.result
    if isinstance(first.result, Decided) and isinstance(result, Decided):
        result = result.since(first.before, first.result)
    return replace(last, before=first.before, result=result)


def steps(hub: HubState, now: float) -> Iterator[Step]:
    """Takes the steps that are due, until none is."""
    taken: Counter[Ref] = Counter()
    while True:
        hub.catch_up_at_once()
        if not (woken := hub.take_woken()):
            return
        for ref in sorted(woken, key=hub.precedence):
            if taken[ref] < MAX_STEPS_EACH and (step := take_step(hub, ref, now)):
                taken[ref] += 1
                yield step


def take_step(hub: HubState, ref: Ref, now: float) -> Step | None:
    """None if there is nothing to decide, or a peer must go first."""
    if hub.waits_for(ref) or not (step := hub.step(ref, now)):
        return None
    for write in step.writes:
        hub.wrote_slice(Ref(ref.namespace, write.name), write.body)
    hub.wrote_slices(step)
    hub.wrote_status(step)
    return step
