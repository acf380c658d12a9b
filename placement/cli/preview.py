"""Decides the inputs of `plan`, under what it is asked to suppose."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from placement.api import names
from placement.api.names import Ref, display_name_of
from placement.api.selectors import parse_selector
from placement.api.text import some
from placement.cli.errors import BadInputError, FailedError
from placement.cli.inputs import Inputs
from placement.cli.review import Review, Trial
from placement.engine.fleet.cluster import Cluster
from placement.hub.applying import Objects, key_of
from placement.hub.changes import diff_of, diff_of_deleted
from placement.hub.moves import is_unsatisfied
from placement.hub.offline import as_written, hub_of, joined, settle
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.supposed_timers import forget_failover_timers
from placement.hub.what_if import as_unhealthy, suppose_gone


class Suppositions(NamedTuple):
    without: Sequence[str]
    unhealthy: Sequence[str]
    without_each: str | None


def preview(inputs: Inputs, suppose: Suppositions, now: float, only: str | None) -> Review:
    """With `only`, another namespace's Placement is left out unless the files name it or cost it something."""
    hub, objects, changed = hub_of(inputs.objects.values()), inputs.objects, inputs.changed()
    steps = settle(hub, now)
    is_applied = inputs.before is not None and bool(inputs.documents)
    is_altered = is_applied or bool(changed or suppose.without or suppose.unhealthy)
    before = objects if inputs.before is None else inputs.before
    old_hub = hub_of(before.values()) if changed else hub
    unchanged = settle(old_hub, now) if changed else steps if is_altered else {}

    def is_costly(ref: Ref) -> bool:
        step, old = steps[ref], unchanged.get(ref)
        return bool(diff_of(step, old).lost) or (is_unsatisfied(step) and not (old and is_unsatisfied(old)))

    named = {key_of(each.obj) for each in inputs.documents}
    wanted = {
        ref
        for ref in steps
        if only in (None, ref.namespace) or (names.PLACEMENT, ref) in named or (changed and is_costly(ref))
    }
    _refuse_guesses(inputs, hub, [steps[ref] for ref in sorted(wanted)], as_stored=not (changed or any(suppose)))

    if suppose.without or suppose.unhealthy:
        unhealthy = _clusters(objects, hub, "--unhealthy", suppose.unhealthy)
        objects = _in_trouble(inputs, as_written(objects, steps), hub, unhealthy, suppose.without)
        forget_failover_timers(hub := hub_of(objects.values()), unhealthy)
        later = settle(hub, now)
        # A Placement that was never decided is compared with what it gets from the whole fleet.
        steps = {ref: joined(step, later[ref]) if step.before.clusters else later[ref] for ref, step in steps.items()}
    diffs = {ref: diff_of(steps[ref], unchanged.get(ref), supposed=ref in inputs.supposed) for ref in wanted}
    for ref in unchanged.keys() - hub.placements.keys():
        diffs[ref] = diff_of_deleted(ref, unchanged[ref].before)
    review = Review({ref: steps[ref] for ref in sorted(wanted)}, dict(sorted(diffs.items())), changed)
    if suppose.without_each is not None:
        review.trials = list(_trials(as_written(objects, steps), hub, review.steps, suppose.without_each, now))
        in_use = {it for step in review.steps.values() if step.layout for it in step.layout.decision.clusters}
        if untried := sorted(in_use.difference(*(trial.clusters for trial in review.trials))):
            inputs.warn(f"--without-each does not try {some(untried)}, in use but with no {suppose.without_each}")
    return review


def _refuse_guesses(inputs: Inputs, hub: HubState, steps: Iterable[Step], *, as_stored: bool) -> None:
    if not (snapshot := inputs.snapshot):
        return
    from placement.cli.blind_spots import blind_spot, unseen_tenants  # here, as they load the Kubernetes client

    if why := unseen_tenants(snapshot, inputs.changed()):
        raise FailedError(f"cannot tell what would move, because {why}")
    for step in steps:
        if why := blind_spot(snapshot, hub, step, as_stored=as_stored):
            raise FailedError(f"cannot tell what {step.record.ref} would get, because {why}")
    inputs.warn_of_partial_view()


def _in_trouble(
    inputs: Inputs, objects: Objects, hub: HubState, unhealthy: set[Ref], without: Sequence[str]
) -> Objects:
    for ref in unhealthy:
        objects[names.PROFILE, ref] = as_unhealthy(objects[names.PROFILE, ref])
    # A file has no status as a rule, so only a hub tells that nothing probes a cluster.
    if inputs.snapshot and (unprobed := sorted(ref for ref in unhealthy if not hub.inventory.clusters[ref].probed)):
        inputs.warn(f"in a real outage nothing fails over from {some(unprobed)}, with no health condition")
    for ref in _clusters(objects, hub, "--without", without):
        del objects[names.PROFILE, ref]
    return objects


def _clusters(objects: Objects, hub: HubState, flag: str, selectors: Sequence[str]) -> set[Ref]:
    clusters, found = hub.inventory.clusters.values(), set[Ref]()
    for text in selectors:
        named = [each.ref for each in clusters if text in (each.ref.name, str(each.ref))]
        if named := named or [it.ref for it in clusters if text == display_name_of(objects[names.PROFILE, it.ref])]:
            found.update(named)
            continue
        try:
            selector = parse_selector(text)
        except ValueError as error:
            raise BadInputError(f"{flag}: {error}") from None
        if not (matching := [each.ref for each in clusters if selector.matches(_facts(each))]):
            raise BadInputError(f"{flag}: no cluster matches {text}")
        found.update(matching)
    return found


def _trials(objects: Objects, hub: HubState, steps: Mapping[Ref, Step], key: str, now: float) -> Iterator[Trial]:
    domains: dict[str, set[Ref]] = {}
    for cluster in hub.inventory.clusters.values():
        if (value := _facts(cluster).get(key)) is not None:
            domains.setdefault(value, set()).add(cluster.ref)
    if not domains:
        raise BadInputError(f"--without-each: no cluster has the label or property {key}")
    for value, clusters in sorted(domains.items()):
        after = suppose_gone(hub_of(objects.values()), clusters, now)
        diffs = {ref: diff_of(step, steps[ref]) for ref, step in after.items() if ref in steps}
        unsatisfied = [ref for ref, step in steps.items() if is_unsatisfied(after.get(ref, step))]
        yield Trial(f"{key}={value}", clusters, diffs, unsatisfied)


def _facts(cluster: Cluster) -> dict[str, str]:
    return {**cluster.properties, **cluster.labels}
