"""`placement status clusters`: what each cluster has, and what is promised on it."""

from placement.api.quantity import format_milli
from placement.api.text import some
from placement.cli.options import Format, moment
from placement.cli.output import dump, table, warn
from placement.cli.snapshot import read_hub
from placement.hub.ledger import ClusterLedger, ledger_of
from placement.hub.offline import hub_of
from placement.kube.client import Client


async def show_ledger(client: Client, inventory: str | None, output: Format) -> None:
    hub = hub_of(await read_hub(client, [inventory or client.namespace]))
    clusters = [each for each in ledger_of(hub, moment(None)) if inventory in (None, each.cluster.ref.namespace)]
    if output == Format.TABLE:
        header = ["CLUSTER", "HEALTHY", "PLACEMENTS", "CAPACITY", "RESOURCE", "PROMISED", "FREE", "TAINTS"]
        table(header, [row for each in clusters for row in _rows(each)])
        if unknown := [each.cluster.ref for each in clusters if each.healthy is None]:
            warn(f"a cluster with no ControlPlaneHealthy or Joined condition never fails over: {some(unknown)}")
    else:
        dump({"clusters": [each.as_json() for each in clusters]}, output)


def _rows(ledger: ClusterLedger) -> list[list[object]]:
    cluster = ledger.cluster
    amounts = [[name, format_milli(it.promised), format_milli(it.free)] for name, it in ledger.resources.items()]
    notes = {key: f" ({each})" for key, each in cluster.maintenance.items() if str(each)}
    taints = ",".join(f"{taint}:{taint.effect}{notes.get(taint.key, '')}" for taint in cluster.taints) or "-"
    state = [cluster.ref, "Unknown" if ledger.healthy is None else ledger.healthy, ledger.placements, ledger.source]
    return [[*state, *each, taints] for each in amounts or [["-"] * 3]]
