import asyncio
from collections.abc import Collection
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Kind, Ref
from placement.api.status import READY, condition_of
from placement.api.text import counted, some
from placement.cli import options
from placement.cli.confirm import confirm
from placement.cli.errors import FailedError
from placement.cli.kueue_jobs import jobs_on
from placement.cli.moves import show_moves
from placement.cli.output import say
from placement.cli.session import on_hub
from placement.cli.snapshot import read_hub
from placement.cli.summary import decided_clusters
from placement.cli.tainting import find_cluster, read_member, retaint, retainted
from placement.engine.decide import Decided
from placement.engine.held import describe_wait
from placement.hub.moves import is_unsatisfied
from placement.hub.offline import hub_of, settle
from placement.hub.step import Step
from placement.kube.client import Client
from placement.kube.informer import Change, Informer


def drain(
    cluster: options.ClusterName,
    wait: Annotated[bool, typer.Option(help="Follow the Placements until they have left.")] = True,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long to follow them.")] = 900,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Puts a NoExecute taint on its Member. Each Placement leaves at its own pace, even one with nowhere to go.
    Exits 0 only once no decision holds the cluster."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        # The preview is of the end, when every toleration has run out.
        member = retainted(await read_member(client, ref), [], [names.DRAIN_TAINT], since=0)
        objects = list(await read_hub(client))
        hub = hub_of([*objects, retainted(member, [names.DRAIN_TAINT], [], since=0)])
        tenants = [step for step in settle(hub, options.moment(None)).values() if ref in step.before.clusters]
        show_moves(tenants)
        staying = {step.record.ref: why for step in tenants if (why := _why_it_stays(step, ref))}
        staying |= await jobs_on(client, ref, objects)
        leaving = [step for step in tenants if step.record.ref not in staying]
        for placement, why in staying.items():
            say(f"{placement} stays: {why}")
        for step in (stranded := list(filter(is_unsatisfied, leaving))):
            say(f"{step.record.ref} has nowhere to go: {condition_of(step.status, READY)['message']}")
        if stranded and not dry_run:
            confirm(f"{counted(len(stranded), 'Placement')} would lose {ref} with no replacement. Go on?", yes=yes)

        await retaint(client, ref, add=[names.DRAIN_TAINT], dry_run=dry_run)
        say(f"{ref} is draining" + (" (dry run)" if dry_run else ""))
        if wait and not dry_run:
            await _follow(client, ref, {step.record.ref for step in leaving}, timeout)
            if staying:
                raise FailedError(f"{ref} is not empty: {some(staying, 10)} still there")
            say(f"{ref} is drained")

    on_hub(kubeconfig, context, run)


def _why_it_stays(step: Step, cluster: Ref) -> str | None:
    if not isinstance(step.result, Decided):
        return step.result.message
    if waiting := step.result.waiting.get(cluster):
        return describe_wait(waiting.wait) if waiting.wait.until is None else None
    return "it tolerates the taint" if cluster in step.result.decision.clusters else None


async def _follow(client: Client, cluster: Ref, placements: Collection[Ref], timeout: int) -> None:
    left, seen, done = set(placements), set(), asyncio.Event()

    def has_left(ref: Ref) -> None:
        if ref in left:
            left.remove(ref)
            say(f"{len(placements) - len(left)} of {len(placements)}: {ref} has left")
        if not left:
            done.set()

    def on_change(change: Change[Kind]) -> None:
        seen.add(ref := Ref(*change.key))
        if not change.obj or cluster not in decided_clusters(change.obj):
            has_left(ref)

    def on_sync() -> None:
        for deleted in left - seen if informer.synced else ():
            has_left(deleted)

    informer = Informer(client, names.PLACEMENT, on_change, on_sync=on_sync)
    following = asyncio.create_task(informer.run())
    try:
        if left:
            await asyncio.wait_for(done.wait(), timeout)
    except TimeoutError:
        message = f"still on {cluster} after {timeout} s: {some(sorted(left), 10)}"
        raise FailedError(f"{message}; the drain goes on, and `placement status -A` shows what holds them") from None
    finally:
        following.cancel()
