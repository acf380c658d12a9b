"""Runs the scheduler's engine on a converted hub, now and once every timer has run out, and says what would move."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from placement.api.names import Json, Ref
from placement.api.text import some
from placement.convert.ocm import groups
from placement.convert.ocm.tolerations import LONGEST_SECONDS
from placement.engine.causes import Cause
from placement.engine.result import Decided
from placement.hub.offline import hub_of, settle
from placement.hub.step import Step

_FIELDS = {
    Cause.DELETED: "spec.clusterSets",
    Cause.NOT_GRANTED: "spec.clusterSets",
    Cause.NO_MATCH: "spec.predicates",
    Cause.TAINTED: "spec.tolerations",
    Cause.UNHEALTHY: "spec.tolerations",
    Cause.SURPLUS: "spec.numberOfClusters",
}


class Finding(NamedTuple):
    field: str
    """Of OCM's Placement."""
    message: str
    moves: bool
    """Whether the migration itself would move a workload. OCM's timers run out too, so later moves do not count."""


def findings(objects: Iterable[Json], now: float) -> dict[Ref, list[Finding]]:
    hub = hub_of(objects)
    found = {ref: [*_moves(step, at_once=True), *_regrouped(step)] for ref, step in settle(hub, now).items()}
    for ref, step in settle(hub, now + LONGEST_SECONDS).items():
        if not any(each.moves for each in found[ref]):
            found[ref] += _moves(step, at_once=False)
    return found


def _moves(step: Step, *, at_once: bool) -> Iterator[Finding]:
    result = step.result
    if not isinstance(result, Decided):
        if at_once:
            yield Finding("spec", f"would not be decided: {result.message}", moves=True)
        return
    when = "" if at_once else " once the time that is tolerated has passed"
    # What is only held back leaves in the end, unless the cluster recovers.
    waiting = {ref: each for ref, each in result.waiting.items() if not at_once or each.cause != Cause.UNHEALTHY}
    held = {ref: each.cause for ref, each in waiting.items() if each.replicas is None}
    leaving: dict[Cause, list[str]] = {}
    for ref, cause in sorted({**held, **result.removed}.items()):
        leaving.setdefault(cause, []).append(ref.name)
    for cause, clusters in leaving.items():
        why = "no ClusterProfile, or in no bound set" if cause == Cause.DELETED else cause.phrase(len(clusters))
        yield Finding(_FIELDS.get(cause, "spec"), f"{some(clusters, 10)} would leave{when} ({why})", at_once)
    cut = {ref for ref, share in result.decision.replicas.items() if share < step.before.replicas.get(ref, 0)}
    if falling := sorted(ref.name for ref in cut | (waiting.keys() - held.keys())):
        yield Finding("spec", f"{some(falling, 10)} would lose replicas{when}", at_once)
    if joining := sorted(ref.name for ref in result.decision.clusters - step.before.clusters):
        counted = step.record.spec is not None and step.record.spec.count is not None
        field = "spec.numberOfClusters" if counted else "spec.predicates"
        yield Finding(field, f"{some(joining, 10)} would join{when}", at_once)


def _regrouped(step: Step) -> Iterator[Finding]:
    if isinstance(step.result, Decided):
        before = {ref: at for at, wave in enumerate(step.before.waves) for ref in wave.clusters}
        waves = enumerate(step.result.decision.waves)
        if moved := [ref.name for at, wave in waves for ref in wave.clusters if before.get(ref, at) != at]:
            yield Finding(groups.FIELD, f"{some(moved, 10)} would change wave", moves=False)
