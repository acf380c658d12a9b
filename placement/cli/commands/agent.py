import asyncio
from collections.abc import Iterator, Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError

from placement.agent import capacity
from placement.agent.agent import Agent, Settings
from placement.agent.bookings import booker
from placement.agent.bookings.manifests import REQUEST, Style
from placement.agent.bookings.rules import Policy
from placement.agent.capacity.shapes import NodeShape
from placement.agent.renewal import Storage
from placement.api import names
from placement.api.base import NamespaceName, ObjectName, Resources
from placement.api.names import Ref
from placement.cli import options, serving
from placement.cli.errors import BadInputError, FailedError
from placement.cli.flags import checked, checked_ref
from placement.cli.serving import READ, Need
from placement.cli.session import on_hub
from placement.kube.client import Client
from placement.kube.connection import connect
from placement.kube.errors import ApiError, Forbidden, NotInstalled, Unreachable
from placement.kube.resource import NODE, POD, POD_TEMPLATE

_MAX_PARAMETERS, _MAX_PARAMETER_LENGTH = 100, 255


def _booking(text: str, metavar: str | None = None, **limits: Any) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Bookings", **limits)


def _room(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Capacity")


def agent(
    hub_kubeconfig: Annotated[str, typer.Option(metavar="FILE", help="The identity that `placement join` made.")],
    cluster: Annotated[str, typer.Option(metavar="NAMESPACE/NAME", help="This cluster's Member on the hub.")],
    hub_secret: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The Secret that is mounted as that file, for renewed tokens. Default: the file is rewritten.",
        ),
    ] = None,
    register: Annotated[bool, typer.Option("--register", help="Keep the status of its ClusterProfile.")] = False,
    namespace: Annotated[
        str, typer.Option("--namespace", "-n", metavar="NAME", help="For its own objects in the member.")
    ] = Style.namespace,
    method: Annotated[
        booker.Method, _booking("auto: ProvisioningRequests, and placeholder pods where those get no answer.")
    ] = booker.Method.AUTO,
    provisioning_class: Annotated[str, _booking("Of its ProvisioningRequests.", "NAME")] = Style.provisioning_class,
    parameter: Annotated[list[str] | None, _booking("For the provisioning class. Repeatable.", "KEY=VALUE")] = None,
    renewals: Annotated[int, _booking("How often the same room is booked again.", min=0, max=1000)] = Policy.renewals,
    answer_seconds: Annotated[int, _booking("How long a request may have no conditions.", min=1)] = 120,
    max_pods: Annotated[int, _booking("The most replicas that it holds room for at once.", min=0)] = 1000,
    max_resource: Annotated[
        list[str] | None, _booking("The most of a resource that it holds at once. Repeatable.", "NAME=QUANTITY")
    ] = None,
    placeholder_image: Annotated[str, _booking("Any image that has `sleep`.", "IMAGE")] = Style.image,
    placeholder_priority_class: Annotated[str, _booking("The chart makes it.", "NAME")] = Style.priority_class,
    unusable_taint: Annotated[
        list[str] | None, _room("A taint that makes a node no capacity; KEY/ is a prefix. Repeatable.", "KEY")
    ] = None,
    pool_label: Annotated[list[str] | None, _room("A label that names a node's group. Repeatable.", "KEY")] = None,
    node_group: Annotated[
        list[str] | None,
        _room("A group's name, allocatable, labels and taints, for when it has no node. Repeatable.", "JSON"),
    ] = None,
    status_configmap: Annotated[
        str, _room("Cluster Autoscaler's status. Empty: none is read.", "NAMESPACE/NAME")
    ] = "kube-system/cluster-autoscaler-status",
    karpenter: Annotated[bool, _room("Count the headroom of Karpenter's NodePools.")] = True,
    cluster_api: Annotated[bool, _room("Count the headroom of Cluster API's machines.")] = True,
    cluster_api_cluster: Annotated[str, _room("Default: the Cluster that the nodes name.", "NAME")] = "",
    cluster_api_namespace: Annotated[str, _room("Of Cluster API's objects. Default: all.", "NAME")] = "",
    management_kubeconfig: Annotated[
        str | None, _room("Where Cluster API's objects are. Default: in the member.", "FILE")
    ] = None,
    valid_seconds: Annotated[int, typer.Option(min=2, max=86400, help="How long a report counts.")] = 300,
    debounce_seconds: Annotated[
        float, typer.Option(min=0.05, max=600, help="The least time between two reports of capacity.")
    ] = 5,
    listen: serving.Listen = "127.0.0.1:8080",
    leader_elect: serving.LeaderElect = True,
    lease_seconds: serving.LeaseSeconds = 15,
    log_format: serving.Format = serving.LogFormat.TEXT,
    log_level: serving.Level = serving.LogLevel.INFO,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = None,
) -> None:
    """--kubeconfig and --context name the member."""
    if not cluster_api and (management_kubeconfig or cluster_api_cluster or cluster_api_namespace):
        raise BadInputError("--no-cluster-api excludes --management-kubeconfig and the other --cluster-api flags")
    style = Style(
        checked(NamespaceName, namespace, "--namespace"),
        checked(ObjectName, provisioning_class, "--provisioning-class"),
        _parameters(parameter or ()),
        placeholder_image,
        checked(ObjectName, placeholder_priority_class, "--placeholder-priority-class"),
    )
    caps = checked(Resources, _pairs(max_resource or (), "--max-resource"), "--max-resource")
    if "pods" in caps:
        raise BadInputError("--max-resource: pods are capped by --max-pods")
    room = capacity.Settings(
        unusable_taints=unusable_taint or (),
        status_config_map=checked_ref(status_configmap, "--status-configmap") if status_configmap else None,
        cluster_api=cluster_api,
        cluster_api_cluster=cluster_api_cluster,
        cluster_api_namespace=cluster_api_namespace,
        karpenter=karpenter,
        pool_labels=pool_label or (),
        node_groups={shape.name: shape.template for shape in map(_node_shape, node_group or ())},
    )
    policy = Policy(renewals=renewals, answer_seconds=answer_seconds)
    secret = Ref(style.namespace, checked(ObjectName, hub_secret, "--hub-secret")) if hub_secret else None
    settings = Settings(
        cluster=checked_ref(cluster, "--cluster"),
        room=room,
        bookings=booker.Settings(method, style, policy, caps | {"pods": max_pods}),
        register=register,
        valid_seconds=valid_seconds,
        debounce_seconds=debounce_seconds,
        lease_seconds=lease_seconds if leader_elect else None,
        token=Storage(Path(hub_kubeconfig).expanduser(), secret),
    )
    serving.set_up(log_format, log_level)

    async def run(member: Client) -> None:
        async with AsyncExitStack() as stack:
            hub, management = await stack.enter_async_context(connect(hub_kubeconfig)), None
            if management_kubeconfig:
                management = await stack.enter_async_context(connect(management_kubeconfig))
            running = Agent(hub, member, management, settings)

            async def work(stop: asyncio.Event) -> None:
                await _check_identity(hub, settings)
                await running.run(stop)

            await serving.run(member, work, running.problem, listen, _needs(settings), crds={})

    on_hub(kubeconfig, context, run)


def _pairs(texts: Sequence[str], flag: str) -> dict[str, str]:
    for text in texts:
        if "=" not in text[1:]:
            raise BadInputError(f"{flag}: write {text!r} as NAME=VALUE")
    return dict(text.split("=", 1) for text in texts)


def _node_shape(text: str) -> NodeShape:
    try:
        return NodeShape.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or repr(text)
        raise BadInputError(f"--node-group: {where}: {first['msg'].removeprefix('Value error, ')}") from None


def _parameters(texts: Sequence[str]) -> dict[str, str]:
    parameters = _pairs(texts, "--parameter")
    if len(parameters) > _MAX_PARAMETERS or any(len(each) > _MAX_PARAMETER_LENGTH for each in parameters.values()):
        raise BadInputError(f"--parameter: give at most {_MAX_PARAMETERS}, of {_MAX_PARAMETER_LENGTH} characters each")
    return parameters


def _needs(settings: Settings) -> Iterator[Need]:
    namespace = settings.bookings.style.namespace
    yield from (Need(READ, kind) for kind in (NODE, POD))
    yield from (Need((*READ, "create", "delete"), kind, namespace) for kind in (POD_TEMPLATE, REQUEST, POD))
    if settings.lease_seconds:
        yield serving.lease_need(namespace)


async def _check_identity(hub: Client, settings: Settings) -> None:
    """Only a refusal ends the agent. A hub that is away or not yet set up is waited for, and /readyz says so."""
    cluster = settings.cluster
    for kind in (names.MEMBER, names.PROFILE) if settings.register else (names.MEMBER,):
        with suppress(Unreachable, NotInstalled, ApiError):
            try:
                await hub.patch(kind, *cluster, {}, subresource="status", dry_run=True)
            except Forbidden:
                command = f"placement join {cluster}" + (" --register" if settings.register else "")
                raise FailedError(
                    f"the hub identity may not write the status of the {kind.kind} {cluster}: use that of `{command}`"
                ) from None
