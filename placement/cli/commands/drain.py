import asyncio
from collections import Counter
from collections.abc import Mapping
from typing import Annotated

import typer

from placement.api import names
from placement.api.maintenance import Maintenance, maintenance_in
from placement.api.names import Kind, Ref
from placement.api.status import status_of
from placement.api.text import counted, some
from placement.api.times import format_time
from placement.cli import options
from placement.cli.confirm import confirm
from placement.cli.errors import BadInputError, FailedError
from placement.cli.fates import Fate, Outcome, fate_of, obstacle_in
from placement.cli.kueue_jobs import jobs_on
from placement.cli.output import say, table
from placement.cli.session import on_hub
from placement.cli.snapshot import read_hub
from placement.cli.summary import decided_clusters
from placement.cli.tainting import amend, asked_now, cordoned, find_cluster, read_member, uncordoned
from placement.decisions.slices import Slice
from placement.hub.offline import hub_of, settle
from placement.kube.client import Client
from placement.kube.informer import Change, Informer

_MOST_COMMANDS = 10


def drain(
    cluster: options.ClusterName,
    to: Annotated[
        str | None, typer.Option("--to", metavar="CLUSTER", help="The replacement, wherever it is eligible.")
    ] = None,
    reason: options.Reason = "",
    wait: Annotated[bool, typer.Option(help="Follow the Placements until they have left.")] = True,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long to follow them.")] = 900,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Puts a NoExecute taint on its Member, until `uncordon`. Each Placement leaves at its own pace, and only a grant's
    maxHoldSeconds overrides a gate. Exits 1 if one that is no add-on would stay, and at once if only
    `placement release` would let it go, or its replacement has not become Healthy in ten minutes."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        successor = await find_cluster(client, to, namespace) if to is not None else None
        if successor == ref:
            raise BadInputError("--to names the cluster that is to be drained")
        asked = await asked_now(client, reason, successor)
        fates = await _foresee(client, ref, asked)
        _show(ref, fates)
        if question := _question(ref, fates):
            confirm(question, yes=yes or dry_run)
        await amend(client, ref, lambda it: cordoned(it, names.DRAIN_TAINT, asked), dry_run=dry_run)
        say(f"{ref} is draining" + (" (dry run)" if dry_run else ""))
        if dry_run:
            return
        if wait and not _with(fates, Outcome.HELD):
            fates |= await _follow(client, ref, fates, timeout)
        _check_empty(ref, fates)
        if wait:
            say(f"{ref} is drained")

    on_hub(kubeconfig, context, run)


async def _foresee(client: Client, cluster: Ref, asked: Maintenance) -> dict[Ref, Fate]:
    """At the end, when every toleration has run out."""
    member = cordoned(await read_member(client, cluster), names.DRAIN_TAINT, asked)
    long_ago = maintenance_in(member["metadata"]["annotations"])[names.DRAIN_TAINT].model_copy(
        update={"at": format_time(0)}
    )
    objects = await read_hub(client)
    hub = hub_of([*objects, cordoned(uncordoned(member, keys=[names.DRAIN_TAINT]), names.DRAIN_TAINT, long_ago)])
    steps = settle(hub, options.moment(None))
    fates = {ref: fate_of(step, cluster) for ref, step in steps.items() if cluster in step.before.clusters}
    return fates | {ref: Fate(Outcome.STAYS, why) for ref, why in (await jobs_on(client, cluster, objects)).items()}


def _with(fates: Mapping[Ref, Fate], *outcomes: Outcome) -> list[Ref]:
    return [ref for outcome in outcomes for ref in sorted(fates) if fates[ref].outcome == outcome]


def _show(cluster: Ref, fates: Mapping[Ref, Fate]) -> None:
    if fates:
        table(["PLACEMENT", "OUTCOME", "DETAIL"], [(ref, *fates[ref][:2]) for ref in _with(fates, *Outcome)])
    else:
        say(f"No decision has {cluster}.")


def _question(cluster: Ref, fates: Mapping[Ref, Fate]) -> str | None:
    """None if no workload would be removed."""
    counts = Counter(fate.outcome for fate in fates.values())
    if not (leaving := counts[Outcome.MOVES] + counts[Outcome.SHRINKS]):
        return None
    question = f"Take {counted(leaving, 'Placement')} off {cluster}"
    if counts[Outcome.SHRINKS]:
        question += f", {counts[Outcome.SHRINKS]} with no replacement"
    return f"{question}, and leave {len(fates) - leaving} there?" if leaving < len(fates) else f"{question}?"


def _check_empty(cluster: Ref, fates: Mapping[Ref, Fate]) -> None:
    if staying := _with(fates, Outcome.HELD, Outcome.STAYS):
        lines = [f"{cluster} is not empty: {some(staying, 10)} still there; the drain goes on"]
        lines += [f"{ref}: {fates[ref].detail}" for ref in staying[:_MOST_COMMANDS]]
        raise FailedError("\n".join(lines))


async def _follow(client: Client, cluster: Ref, fates: Mapping[Ref, Fate], timeout: int) -> dict[Ref, Fate]:
    """Until all that can leave have left, or one meets an obstacle that was not foreseen, which is returned."""
    staying, left = set(_with(fates, Outcome.STAYS, Outcome.ADD_ON)), set(_with(fates, Outcome.MOVES, Outcome.SHRINKS))
    forced, silent = {ref for ref in fates if fates[ref].forced}, {ref for ref in fates if fates[ref].silent}
    slices_on: dict[Ref, str | None] = {}  # those that have the cluster, with their Placement's name
    seen: set[Ref] = set()
    gone: set[Ref] = set()
    stuck: dict[Ref, Fate] = {}
    done = asyncio.Event()

    def has_left(ref: Ref) -> None:
        if ref in left:
            left.remove(ref)
            gone.add(ref)
            say(f"{len(gone)} of {len(gone | left)}: {ref} has left")

    def on_change(change: Change[Kind]) -> None:
        seen.add(ref := Ref(*change.key))
        if ref in silent:
            return
        if change.obj is None or (status_of(change.obj) and cluster not in decided_clusters(change.obj)):
            has_left(ref)
        elif (status := status_of(change.obj)) and ref not in staying:
            left.add(ref)  # it may have taken the cluster between the preview and the taint
            is_current = status.get("observedGeneration") == change.obj["metadata"]["generation"]
            if is_current and ref not in forced and (obstacle := obstacle_in(ref, status, cluster)):
                stuck[ref] = obstacle
        check()

    def on_slice(change: Change[Kind]) -> None:
        slices_on.pop(ref := Ref(*change.key), None)
        if change.obj and cluster in (found := Slice.read(change.obj)).clusters:
            slices_on[ref] = found.placement
        check()

    def check() -> None:
        if all(each.synced for each in informers):
            there = {Ref(ref.namespace, name) for ref, name in slices_on.items() if name}
            for ref in (left - seen - silent) | (silent - there):
                has_left(ref)
            if stuck or not left:
                done.set()

    informers = [Informer(client, names.PLACEMENT, on_change, on_sync=check)]
    for namespace in {ref.namespace for ref in silent}:
        informers.append(Informer(client, names.DECISION, on_slice, on_sync=check, namespace=namespace))
    following = [asyncio.create_task(each.run()) for each in informers]
    try:
        async with asyncio.timeout(timeout):
            await done.wait()
    except TimeoutError:
        message = f"still on {cluster} after {timeout} s: {some(sorted(left), 10)}"
        raise FailedError(f"{message}; the drain goes on, and `placement status -A` shows what holds them") from None
    finally:
        for task in following:
            task.cancel()
    return stuck
