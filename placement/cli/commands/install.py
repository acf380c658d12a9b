import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from placement.api import names
from placement.api.crds import own_crds, standard_crds
from placement.api.downgrade import downgrade_policy
from placement.api.job import job_policy
from placement.api.names import Json, Kind
from placement.api.nulls import null_policy
from placement.cli import options
from placement.cli.errors import FailedError
from placement.cli.output import say
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.errors import Conflict, NotInstalled
from placement.kube.resource import CRD

_SERVED_WITHIN_SECONDS = 30


def install(
    dry_run: options.DryRun = False, kubeconfig: options.Kubeconfig = None, context: options.Context = None
) -> None:
    async def run(client: Client) -> None:
        async for name, outcome in apply_crds(client, dry_run=dry_run):
            say(f"{name} {outcome}" + (" (dry run)" if dry_run else ""))
        for kind, obj in job_policy() + downgrade_policy() + null_policy():
            await client.apply(kind, obj, field_manager=names.SCHEDULER_NAME, dry_run=dry_run)
            say(f"{kind.kind} {obj['metadata']['name']} applied" + (" (dry run)" if dry_run else ""))

    on_hub(kubeconfig, context, run)


async def apply_crds(client: Client, *, dry_run: bool = False) -> AsyncIterator[tuple[str, str]]:
    """Yields each name with what became of it, and ends once all are served."""
    for definition in own_crds():
        await client.apply(CRD, definition, field_manager=names.SCHEDULER_NAME, dry_run=dry_run)
        yield definition["metadata"]["name"], "applied"
    for definition in standard_crds():
        yield definition["metadata"]["name"], await _install_standard(client, definition, dry_run=dry_run)
    if not dry_run:
        for kind in (*names.HUB_KINDS, names.TEMPLATE):
            await _until_served(client, kind)


async def _install_standard(client: Client, definition: Json, *, dry_run: bool) -> str:
    with suppress(Conflict):
        await client.create(CRD, definition, dry_run=dry_run)
        return "created"
    stored = await client.get(CRD, "", definition["metadata"]["name"])
    if _authors(stored) != {names.SCHEDULER_NAME}:
        return "is already there, and was left alone"
    # The stored resourceVersion makes this fail if another has taken the CRD over meanwhile.
    await client.replace(CRD, stored | {"spec": stored["spec"] | definition["spec"]}, dry_run=dry_run)
    return "applied"


def _authors(crd: Json) -> set[str]:
    """Who has written its spec. The server names the author of a create or an update after the User-Agent."""
    entries = crd["metadata"].get("managedFields") or ()
    return {entry.get("manager", "") for entry in entries if "f:spec" in entry.get("fieldsV1", {})}


async def _until_served(client: Client, kind: Kind) -> None:
    try:
        async with asyncio.timeout(_SERVED_WITHIN_SECONDS):
            while True:
                with suppress(NotInstalled):
                    await client.api_version(kind)
                    return
                await asyncio.sleep(0.05)
    except TimeoutError:
        wanted = " or ".join(kind.versions)
        raise FailedError(f"the CRD {kind.plural}.{kind.group} does not serve {wanted}: upgrade it") from None
