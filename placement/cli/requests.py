"""What rebalance and release share: a one-time request, as an annotation with a value never used before."""

import time
from collections.abc import Sequence

from placement.api import names
from placement.api.names import Ref
from placement.api.status import READY, condition_of
from placement.api.text import counted
from placement.api.times import format_time
from placement.cli.confirm import confirm
from placement.cli.errors import BadInputError, FailedError
from placement.cli.moves import show_moves
from placement.cli.options import moment
from placement.cli.output import say, warn
from placement.cli.snapshot import read_hub
from placement.engine.decide import Decided
from placement.hub.offline import hub_of, settle
from placement.hub.step import Step
from placement.kube.client import Client
from placement.kube.errors import Forbidden


def check_scope(asked: Sequence[str] | None, *, every: bool) -> None:
    if bool(asked) == every:
        raise BadInputError("give the names of Placements, or --all for the namespace, or -A for the whole hub")


async def request(
    client: Client, annotation: str, namespace: str, asked: Sequence[str], *, dry_run: bool, yes: bool
) -> None:
    """An empty namespace stands for all, and no names for every Placement in it that the request would change."""
    named = {Ref(ref.namespace or namespace, ref.name) for ref in map(Ref.parse, asked)}
    try:
        objects = await read_hub(client, {ref.namespace for ref in named} or filter(None, [namespace]))
    except Forbidden as error:
        if not named:
            raise
        warn(f"cannot show what would move: {error}")
        confirm("Go on all the same?", yes=yes or dry_run)
        await _annotate(client, sorted(named), annotation, dry_run=dry_run)
        return
    placements = {Ref.of(obj): obj for obj in objects if names.kind_of(obj) == names.PLACEMENT}
    if unknown := named - placements.keys():
        raise FailedError(f"there is no Placement {min(unknown)}")
    targets = named or {ref for ref in placements if namespace in ("", ref.namespace)}
    now, token = moment(None), format_time(time.time())
    unasked = settle(hub_of(objects), now)
    for ref in targets:
        metadata = placements[ref]["metadata"]
        metadata["annotations"] = {**(metadata.get("annotations") or {}), annotation: token}

    steps = [step for ref, step in settle(hub_of(objects), now).items() if ref in targets]
    for step in steps:
        if not isinstance(step.result, Decided):
            problem = f"{step.record.ref} is left as it is: {condition_of(step.status, READY)['message']}"
            if named:
                raise FailedError(problem)
            warn(problem)
    steps = [step for step in steps if _outcome(step) != _outcome(unasked[step.record.ref])]
    show_moves(steps)
    if removals := sum(len(step.result.removed) for step in steps if isinstance(step.result, Decided)):
        confirm(f"Go on with {counted(removals, 'removal')}?", yes=yes or dry_run)
    await _annotate(client, [step.record.ref for step in steps], annotation, dry_run=dry_run)


async def _annotate(client: Client, placements: Sequence[Ref], annotation: str, *, dry_run: bool) -> None:
    for ref in placements:
        patch = {"metadata": {"annotations": {annotation: format_time(time.time())}}}
        await client.patch(names.PLACEMENT, *ref, patch, dry_run=dry_run)
        say(f"{ref}: {annotation.rpartition('/')[2]} requested" + (" (dry run)" if dry_run else ""))


def _outcome(step: Step) -> object:
    return isinstance(step.result, Decided) and (step.result.decision, step.result.memory)
