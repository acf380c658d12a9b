import hashlib
from collections.abc import Iterator
from typing import Annotated

import typer

from placement.api import names
from placement.api.names import Ref
from placement.api.selectors import parse_selector
from placement.api.terms import Term
from placement.cli import options, serving
from placement.cli.errors import BadInputError
from placement.cli.serving import READ, Need
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.manager import Election
from placement.scheduler.scheduler import WORKERS, Scheduler, Settings
from placement.scheduler.turn import CAPACITY_LEASE


def scheduler(
    namespace: Annotated[
        list[str] | None,
        typer.Option("--namespace", "-n", metavar="NAME", help="Decide only this namespace's Placements. Repeatable."),
    ] = None,
    selector: Annotated[
        str | None, typer.Option("--selector", "-l", metavar="LABELS", help="Decide only Placements with these labels.")
    ] = None,
    workers: Annotated[int, typer.Option(min=1, max=32, help="How many Placements are written at once.")] = WORKERS,
    listen: serving.Listen = "127.0.0.1:8080",
    leader_elect: serving.LeaderElect = True,
    lease_namespace: serving.LeaseNamespace = None,
    lease_seconds: serving.LeaseSeconds = 15,
    log_format: serving.Format = serving.LogFormat.TEXT,
    log_level: serving.Level = serving.LogLevel.INFO,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Each combination of --namespace and --selector has a Lease of its own."""
    namespaces = sorted(set(namespace or ()))
    try:
        labels = parse_selector(selector) if selector else None
    except ValueError as error:
        raise BadInputError(f"--selector: {error}") from None
    serving.set_up(log_format, log_level)

    async def run(client: Client) -> None:
        shard = Term.model_validate({"labelSelector": labels}).meaning + " ".join(namespaces).encode()
        suffix = f"-{hashlib.sha256(shard).hexdigest()[:10]}" if namespaces or labels else ""
        lease = Ref(lease_namespace or client.namespace, f"placement-scheduler{suffix}")
        settings = Settings(namespaces, labels, Election(lease, lease_seconds) if leader_elect else None, workers)
        running, crds = Scheduler(client, settings), {serving.INSTALL: names.HUB_KINDS}
        await serving.run(client, running.run, running.manager.problem, listen, _needs(settings), crds)

    on_hub(kubeconfig, context, run)


def _needs(settings: Settings) -> Iterator[Need]:
    yield from (Need(READ, kind) for kind in (names.NAMESPACE, names.PROFILE, names.MEMBER, names.GRANT))
    for namespace in settings.namespaces or [""]:
        yield Need(("get", *READ), names.PLACEMENT, namespace)
        yield Need(("update",), names.PLACEMENT, namespace, "status")
        yield Need(READ, names.REPORT, namespace)
        yield Need(("get", *READ, "create", "update", "delete"), names.DECISION, namespace)
    if settings.election:
        yield serving.lease_need(settings.election.lease[0])
    if settings.takes_turns:
        yield Need(READ, names.DECISION)
        yield serving.lease_need(CAPACITY_LEASE.namespace)._replace(name=CAPACITY_LEASE.name)
