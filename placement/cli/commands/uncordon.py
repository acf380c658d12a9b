from typing import Annotated

import typer

from placement.api.names import Ref
from placement.api.text import counted
from placement.cli import options
from placement.cli.confirm import confirm
from placement.cli.moves import show_moves
from placement.cli.output import say, warn
from placement.cli.session import on_hub
from placement.cli.snapshot import read_hub
from placement.cli.tainting import amend, find_cluster, read_member, uncordoned
from placement.hub.offline import hub_of, settle
from placement.kube.client import Client


def uncordon(
    cluster: options.ClusterName,
    restore: Annotated[
        bool, typer.Option("--restore", help="Move back what the drain moved, through the gates.")
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Other taints stay. Without --restore, Placements that have moved away come back only on a rebalance."""

    async def run(client: Client) -> None:
        ref = await find_cluster(client, cluster, namespace)
        if restore and (returning := await _foresee(client, ref)):
            confirm(f"Move {counted(returning, 'Placement')} back to {ref}?", yes=yes or dry_run)
        changed = await amend(client, ref, lambda member: uncordoned(member, restore=restore), dry_run=dry_run)
        say(f"{ref} {'uncordoned' if changed else 'is not cordoned'}" + (" (dry run)" if dry_run else ""))

    on_hub(kubeconfig, context, run)


async def _foresee(client: Client, cluster: Ref) -> int:
    """Shows the moves, and returns how many Placements the drain has moved."""
    objects = [*await read_hub(client), uncordoned(await read_member(client, cluster), restore=True)]
    hub = hub_of(objects)
    away = {
        ref
        for ref, record in hub.placements.items()
        if any(it["cluster"] == str(cluster) for it in record.status.get("detours", ()))
    }
    if not away:
        say(f"No Placement waits to return to {cluster}.")
        return 0
    steps = [step for ref, step in settle(hub, options.moment(None)).items() if ref in away]
    show_moves(steps)
    for step in steps:
        if not (step.layout and cluster in step.layout.decision.clusters):
            warn(f"{step.record.ref} returns once {cluster} is eligible; `placement explain` says why it is not")
    return len(away)
