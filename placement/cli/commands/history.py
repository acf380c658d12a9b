import re
from collections.abc import Iterator
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.status import status_of
from placement.api.text import some
from placement.api.times import parse_time
from placement.cli import options
from placement.cli.errors import BadInputError, FailedError
from placement.cli.options import Format
from placement.cli.output import dump, table, warn
from placement.cli.session import on_hub
from placement.cli.tainting import find_cluster
from placement.hub.history import is_full
from placement.kube.client import Client
from placement.kube.errors import Forbidden

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def history(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="One Placement. Default: all of the namespace.")
    ] = None,
    cluster: Annotated[
        str | None,
        typer.Option("--cluster", metavar="NAME", help="Only this cluster, in every namespace unless -n is given."),
    ] = None,
    since: Annotated[
        str | None, typer.Option("--since", metavar="WHEN", help="A duration such as 12h or 1d12h, or a time.")
    ] = None,
    namespace: options.Namespace = None,
    all_namespaces: options.AllNamespaces = False,
    output: options.Output = Format.TABLE,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Reads status.history, which has each Placement's last 32 changes. The scheduler's log has all."""
    start = _start(since) if since is not None else 0.0
    if name and "/" in name:
        namespace, name = Ref.parse(name)
    if name and all_namespaces:
        raise BadInputError("a name cannot be used with -A; give its namespace with -n")

    async def read(client: Client) -> list[Json]:
        where = namespace or client.namespace
        if name:
            return [await client.get(names.PLACEMENT, where, name)]
        try:
            return await client.list(names.PLACEMENT, "" if all_namespaces or (cluster and not namespace) else where)
        except Forbidden:
            if all_namespaces or namespace:
                raise
            warn(f"you may not read every namespace, so this is only {where}")
            return await client.list(names.PLACEMENT, where)

    async def changes(client: Client) -> tuple[list[Json], list[Json]]:
        placements, wanted = await read(client), cluster
        if cluster and not any(row for each in placements for row in _rows(each, 0, cluster)):
            wanted = await _profile_of(client, cluster)
        return placements, [row for each in placements for row in _rows(each, start, wanted)]

    placements, rows = on_hub(kubeconfig, context, changes)
    rows.sort(key=lambda row: row["at"])
    if output != Format.TABLE:
        dump({"changes": rows}, output)
    elif rows:
        header = ["TIME", "PLACEMENT", "CHANGE", "CLUSTER", "REPLICAS", "WHY"]
        table(header, [(it["at"], it["placement"], it["change"], it["cluster"], _shares(it), it["why"]) for it in rows])
    else:
        warn("no change is on record" + (f" for {cluster}" if cluster else ""))
    if partial := [Ref.of(each) for each in placements if _is_partial(each, start)]:
        warn(f"the history of {some(partial)} may lack some of that time's changes; the scheduler's log has all")


async def _profile_of(client: Client, cluster: str) -> str:
    """For a name that no history has. A slip in it must not read as a quiet night."""
    try:
        return str(await find_cluster(client, cluster, None))
    except FailedError as error:
        warn(str(error))
    except (Forbidden, BadInputError):
        pass
    return cluster


def _start(text: str) -> float:
    if re.fullmatch(r"(\d{1,9}[dhms])+", text):
        return options.moment(None) - sum(int(count) * _SECONDS[unit] for count, unit in re.findall(r"(\d+)(.)", text))
    if (start := parse_time(text)) is None:
        raise BadInputError(f"--since: {text!r} is no duration such as 12h, and no time such as 2026-01-31T12:00:00Z")
    return start


def _entries(placement: Json, start: float) -> list[Json]:
    return [it for it in status_of(placement).get("history", ()) if (parse_time(it["at"]) or 0) >= int(start)]


def _rows(placement: Json, start: float, cluster: str | None) -> Iterator[Json]:
    for entry in _entries(placement, start):
        for change in entry["changes"]:
            fields = {name: value for name, value in change.items() if name != "clusters"}
            for name in change["clusters"]:
                if cluster in (None, name, Ref.parse(name).name):
                    yield {"at": entry["at"], "placement": str(Ref.of(placement)), "cluster": name, **fields}


def _is_partial(placement: Json, start: float) -> bool:
    entries, stored = _entries(placement, start), status_of(placement).get("history", [])
    return any(it.get("omitted") for it in entries) or (entries == stored and is_full(stored))


def _shares(row: Json) -> str:
    had, has = row.get("replicasBefore"), row.get("replicas")
    return "-" if had is None and has is None else f"{had or 0} to {has or 0}"
