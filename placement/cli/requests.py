"""What rebalance and release share: a one-time request, as an annotation with a value never used before."""

import time
from collections.abc import Collection, Mapping, Sequence

from placement.api import names
from placement.api.names import Ref
from placement.api.release import release_value
from placement.api.status import READY, condition_of
from placement.api.text import counted
from placement.api.times import format_time
from placement.cli.confirm import confirm
from placement.cli.errors import BadInputError, FailedError
from placement.cli.moves import show_moves
from placement.cli.options import moment
from placement.cli.output import say, warn
from placement.cli.releases import clusters_meant, still_requested, why_nothing_goes
from placement.cli.snapshot import read_hub
from placement.engine.result import Decided
from placement.hub.offline import hub_of, settle
from placement.hub.step import Step
from placement.kube.client import Client
from placement.kube.errors import Forbidden


def check_scope(asked: Sequence[str] | None, *, every: bool) -> None:
    if bool(asked) == every:
        raise BadInputError("give the names of Placements, or --all for the namespace, or -A for the whole hub")


async def request(
    client: Client,
    annotation: str,
    namespace: str,
    asked: Sequence[str],
    clusters: Sequence[str] = (),
    *,
    dry_run: bool,
    yes: bool,
) -> None:
    """An empty namespace stands for all, and no names for every Placement in it that the request would change.

    `clusters` limit a release.
    """
    named = {Ref(ref.namespace or namespace, ref.name) for ref in map(Ref.parse, asked)}
    try:
        objects = await read_hub(client, {ref.namespace for ref in named} or filter(None, [namespace]))
    except Forbidden as error:
        if not named:
            raise
        warn(f"cannot show what would move: {error}")
        confirm("Go on all the same?", yes=yes or dry_run)
        unchecked = tuple(map(Ref.parse, clusters))
        await _annotate(client, dict.fromkeys(sorted(named), unchecked), annotation, dry_run=dry_run)
        return
    placements = {Ref.of(obj): obj for obj in objects if names.kind_of(obj) == names.PLACEMENT}
    if unknown := named - placements.keys():
        raise FailedError(f"there is no Placement {min(unknown)}")
    targets = named or {ref for ref in placements if namespace in ("", ref.namespace)}
    now = moment(None)
    unasked = {ref: step for ref, step in settle(hub_of(objects), now).items() if ref in targets}
    meant = clusters_meant(clusters, unasked)
    limits: dict[Ref, Collection[Ref]] = {}
    for ref, step in unasked.items():
        if not meant:
            limits[ref] = ()
        elif own := meant & step.before.clusters:
            limits[ref] = own | still_requested(placements[ref], step.before.clusters)
    for ref, limit in limits.items():
        metadata = placements[ref]["metadata"]
        metadata["annotations"] = {**(metadata.get("annotations") or {}), annotation: _new_value(limit)}

    steps = [step for ref, step in settle(hub_of(objects), now).items() if ref in limits]
    for step in steps:
        if not isinstance(step.result, Decided):
            problem = f"{step.record.ref} is left as it is: {condition_of(step.status, READY)['message']}"
            if named:
                raise FailedError(problem)
            warn(problem)
    steps = [step for step in steps if _outcome(step) != _outcome(unasked[step.record.ref])]
    if not steps and annotation == names.RELEASE_ANNOTATION:
        say(why_nothing_goes(unasked, meant))
        return
    show_moves(steps)
    if losses := _losses(steps):
        confirm(f"Go on with {losses}?", yes=yes or dry_run)
    await _annotate(client, {step.record.ref: limits[step.record.ref] for step in steps}, annotation, dry_run=dry_run)


async def _annotate(client: Client, limits: Mapping[Ref, Collection[Ref]], annotation: str, *, dry_run: bool) -> None:
    for ref, limit in limits.items():
        patch = {"metadata": {"annotations": {annotation: _new_value(limit)}}}
        await client.patch(names.PLACEMENT, *ref, patch, dry_run=dry_run)
        say(f"{ref}: {annotation.rpartition('/')[2]} requested" + (" (dry run)" if dry_run else ""))


def _new_value(clusters: Collection[Ref]) -> str:
    return release_value(format_time(time.time()), clusters)


def _losses(steps: Sequence[Step]) -> str:
    removals = falls = 0
    for step in steps:
        if isinstance(step.result, Decided):
            removals += len(step.result.removed)
            falls += sum(it < step.before.replicas.get(ref, 0) for ref, it in step.result.decision.replicas.items())
    counts = {"removal": removals, "falling share": falls}
    return " and ".join(counted(count, noun) for noun, count in counts.items() if count)


def _outcome(step: Step) -> object:
    return isinstance(step.result, Decided) and (step.result.decision, step.result.memory)
