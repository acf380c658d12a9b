import base64
import sys
import time
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml

from placement.agent import enrolment
from placement.agent.registration import is_registered
from placement.api import names
from placement.api.base import LabelValue
from placement.api.names import Json, Ref
from placement.api.times import format_time
from placement.cli import options
from placement.cli.errors import BadInputError, FailedError
from placement.cli.flags import checked, checked_ref
from placement.cli.output import dump, warn
from placement.cli.session import on_hub
from placement.cli.tainting import amend, asked_now, cordoned, is_cordoned, read_member, uncordoned
from placement.kube.client import Client
from placement.kube.credentials import find_source
from placement.kube.errors import Conflict, NotFound

_DAY = 86400


class Credential(StrEnum):
    SECRET = "secret"
    KUBECONFIG = "kubeconfig"


def join(
    cluster: options.ClusterName,
    register: Annotated[
        bool, typer.Option("--register", help="Also make its ClusterProfile, for a cluster without a cluster manager.")
    ] = False,
    member_id: Annotated[
        str | None,
        typer.Option(
            metavar="ID", help="With --register: the same for every profile of one cluster. Default: NAMESPACE.NAME."
        ),
    ] = None,
    output: Annotated[
        Credential, typer.Option("--output", "-o", help="Print the Secret that the chart mounts, or a kubeconfig.")
    ] = Credential.SECRET,
    hub_server: Annotated[
        str | None, typer.Option(metavar="URL", help="The hub as the member reaches it. Default: as you reach it.")
    ] = None,
    token_days: Annotated[
        int, typer.Option(min=0, max=3650, help="How long the token lasts. 0: for ever, in a Secret on the hub.")
    ] = 365,
    dry_run: options.DryRun = False,
    namespace: options.Namespace = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """Run it against the hub, and apply what it prints to the member. The agent renews the token."""
    if hub_server and not hub_server.startswith("https://"):
        raise BadInputError("--hub-server: write a URL that starts with https://")
    if member_id is not None and not (register and checked(LabelValue, member_id, "--member-id")):
        raise BadInputError("--member-id: give a label value, and --register")

    async def run(client: Client) -> None:
        asked = Ref.parse(cluster)
        ref = checked_ref(f"{asked.namespace or namespace or client.namespace}/{asked.name}", "CLUSTER")
        address = await _address(kubeconfig, context, hub_server)
        for line in await enrol(client, ref, register=register, member_id=member_id, dry_run=dry_run):
            _tell(line + (" (dry run)" if dry_run else ""))
        if dry_run:
            return
        token = await enrolment.issue_token(client, ref, token_days * _DAY)
        if token.expires is not None:
            _tell(f"the token expires at {format_time(token.expires)}; a running agent renews it")
            if token.expires < time.time() + token_days * _DAY / 2:
                warn("the hub limits how long tokens last; --token-days 0 gives one that does not expire")
        config = _kubeconfig(address, ref, token.text)
        dump(config if output == Credential.KUBECONFIG else _secret(config), options.Format.YAML)

    on_hub(kubeconfig, context, run)


async def enrol(
    hub: Client, cluster: Ref, *, register: bool, member_id: str | None = None, dry_run: bool = False
) -> list[str]:
    """Returns what was done. A Member or a ClusterProfile that is there is left as it is, but for the id."""
    profile, done = None, []
    with suppress(NotFound):
        profile = await hub.get(names.PROFILE, *cluster)
    if profile and register and not is_registered(profile):
        manager = profile["spec"]["clusterManager"]["name"]
        raise FailedError(f"the ClusterProfile {cluster} is kept by {manager}: join without --register")
    if not (profile or register):
        warn(f"there is no ClusterProfile {cluster}; nothing is placed there until a cluster manager makes it")
    with suppress(Conflict):
        await hub.create(names.MEMBER, {"metadata": cluster._asdict(), "spec": {}}, dry_run=dry_run)
        done.append(f"Member {cluster} created")
    if register and not profile:
        if not dry_run:
            await _register(hub, cluster, member_id or enrolment.default_member_id(cluster))
        done.append(f"ClusterProfile {cluster} created")
    elif profile and register:
        stored = (profile["metadata"].get("labels") or {}).get(names.MEMBER_ID_LABEL)
        if (wanted := member_id or stored or enrolment.default_member_id(cluster)) != stored:
            patch = {"metadata": {"labels": {names.MEMBER_ID_LABEL: wanted}}}
            await hub.patch(names.PROFILE, *cluster, patch, dry_run=dry_run)
            done.append(f"ClusterProfile {cluster} given the member id {wanted}")
    for kind, obj in enrolment.identity(cluster, register=is_registered(profile) if profile else register):
        await hub.apply(kind, obj, field_manager=enrolment.FIELD_MANAGER, dry_run=dry_run)
        done.append(f"{kind.kind} {obj['metadata']['name']} applied")
    if not dry_run and (revoked := await enrolment.revoke_wide_read(hub, cluster)):
        done.append(f"ClusterRoleBinding {revoked} deleted")
    return done


async def _register(hub: Client, cluster: Ref, member_id: str) -> None:
    """A profile counts as healthy until its status is written, so it is cordoned for that moment."""
    if was_open := not is_cordoned(await read_member(hub, cluster)):
        asked = await asked_now(hub, "it is being registered")
        await amend(hub, cluster, lambda it: cordoned(it, names.CORDON_TAINT, asked), dry_run=False)
    try:
        await enrolment.create_profile(hub, cluster, member_id)
    finally:
        if was_open:
            await amend(hub, cluster, lambda it: uncordoned(it, keys=[names.CORDON_TAINT]), dry_run=False)


async def _address(kubeconfig: str | None, context: str | None, server: str | None) -> Json:
    """Where the hub is and how to know it, and none of the caller's own credentials."""
    configuration = (await find_source(kubeconfig, context).load()).configuration
    address = {"server": server or configuration.host}
    if configuration.ssl_ca_cert:
        address["certificate-authority-data"] = base64.b64encode(Path(configuration.ssl_ca_cert).read_bytes()).decode()
    if configuration.tls_server_name and not server:
        address["tls-server-name"] = configuration.tls_server_name
    if not configuration.verify_ssl:
        warn("your kubeconfig does not verify the hub's certificate; the agent will")
    return address


def _kubeconfig(address: Json, cluster: Ref, token: str) -> Json:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "hub", "cluster": address}],
        "users": [{"name": "agent", "user": {"token": token}}],
        "contexts": [{"name": "hub", "context": {"cluster": "hub", "user": "agent", "namespace": cluster.namespace}}],
        "current-context": "hub",
    }


def _secret(config: Json) -> Json:
    data = {enrolment.SECRET_KEY: base64.b64encode(yaml.safe_dump(config).encode()).decode()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "placement-hub"}, "data": data}


def _tell(line: str) -> None:
    """Standard output is for the credential alone."""
    print(line, file=sys.stderr, flush=True)
