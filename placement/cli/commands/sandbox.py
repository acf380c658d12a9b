import asyncio
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer
import yaml

from placement.agent import agent
from placement.agent.bookings.manifests import Style
from placement.api import names
from placement.api.names import Kind, Ref
from placement.api.nulls import null_policy
from placement.cli import serving
from placement.cli.commands.install import apply_crds
from placement.cli.commands.join import enrol
from placement.cli.errors import BadInputError
from placement.cli.examples import apply_objects, example_objects
from placement.cli.output import say
from placement.cli.session import on_hub, stop_on_signals
from placement.kube.client import Client
from placement.sandbox.control_plane import ControlPlane
from placement.sandbox.fake_clusters import add_fake_clusters
from placement.sandbox.members import MemberCluster, member_clusters
from placement.sandbox.node_files import read_templates
from placement.scheduler.scheduler import Scheduler, Settings
from placement.ui.server import live_page

INVENTORY = "fleet"
"""The namespace of the sandbox's clusters, as in the examples."""
_PRIORITY_CLASS = Kind("scheduling.k8s.io", "PriorityClass", "priorityclasses", ("v1",))


def sandbox(
    kubeconfig: Annotated[
        Path | None,
        typer.Option("--kubeconfig", metavar="FILE", help="Where to write the kubeconfig. Default: a temporary file."),
    ] = None,
    examples: Annotated[bool, typer.Option(help="Start with the example fleet and Placements.")] = True,
    scheduler: Annotated[bool, typer.Option(help="Run a scheduler.")] = True,
    members: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=0,
            max=32,
            help="Add member clusters: a real API server and kube-scheduler, fake nodes and a simulated autoscaler.",
        ),
    ] = 0,
    node_templates: Annotated[
        list[str] | None,
        typer.Option(
            "--node-templates",
            metavar="FILE",
            help="Nodes for each member to copy, as from `kubectl get nodes -o yaml`. Default: a CPU and a GPU pool.",
        ),
    ] = None,
    fake_clusters: Annotated[
        int, typer.Option(metavar="N", min=0, max=100_000, help="Add ClusterProfiles with no cluster behind them.")
    ] = 0,
) -> None:
    """A real etcd and kube-apiserver on loopback, with fresh credentials. Nothing is left behind."""
    if kubeconfig:
        _check_unused(kubeconfig)
    if node_templates and not members:
        raise BadInputError("--node-templates needs --members")
    templates = read_templates(node_templates) if node_templates else None
    member_names = [f"member-{number}" for number in range(1, members + 1)]
    serving.set_up(serving.LogFormat.TEXT, serving.LogLevel.INFO)
    with ControlPlane() as plane, _published(plane, kubeconfig) as path:

        async def run(client: Client) -> None:
            stop = stop_on_signals()
            async with AsyncExitStack() as stack:
                async with _unless(stop):
                    await _fill_hub(client, examples=examples, inventory=bool(members), fake_clusters=fake_clusters)
                    clusters = await stack.enter_async_context(member_clusters(member_names, templates=templates))
                    agents = [await _joined(client, cluster) for cluster in clusters]
                if stop.is_set():
                    return
                page = await stack.enter_async_context(live_page(client, "127.0.0.1:0"))
                async with asyncio.TaskGroup() as group:
                    if scheduler:
                        group.create_task(Scheduler(client, Settings()).run(stop))
                    for each in agents:
                        group.create_task(each.run(stop))
                    _announce(plane, path, page, clusters)
                    await _watch_over([plane, *clusters], stop)

        on_hub(str(plane.kubeconfig), None, run)


@asynccontextmanager
async def _unless(stop: asyncio.Event) -> AsyncIterator[None]:
    """Cuts the block short on Ctrl-C."""

    async def interrupt() -> None:
        await stop.wait()
        limit.reschedule(0)

    with suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:
            waiting = asyncio.create_task(interrupt())
            try:
                yield
            finally:
                waiting.cancel()


async def _fill_hub(client: Client, *, examples: bool, inventory: bool, fake_clusters: int) -> None:
    for kind, obj in null_policy():
        await client.apply(kind, obj, field_manager=names.SCHEDULER_NAME)
    async for _ in apply_crds(client):
        pass
    if inventory or fake_clusters:
        await client.create(names.NAMESPACE, {"metadata": {"name": INVENTORY}})
    if examples:
        await apply_objects(client, example_objects())
    await add_fake_clusters(client, INVENTORY, fake_clusters)


async def _joined(hub: Client, member: MemberCluster) -> agent.Agent:
    """Does what `placement join --register` and the chart would."""
    cluster = Ref(INVENTORY, member.name)
    await enrol(hub, cluster, register=True)
    await member.client.create(names.NAMESPACE, {"metadata": {"name": Style.namespace}})
    placeholders = {"metadata": {"name": Style.priority_class}, "value": -10, "preemptionPolicy": "Never"}
    await member.client.create(_PRIORITY_CLASS, placeholders)
    return agent.Agent(hub, member.client, None, agent.Settings(cluster, register=True, debounce_seconds=1))


def _announce(plane: ControlPlane, kubeconfig: Path, page: str, clusters: Sequence[MemberCluster]) -> None:
    say(f"The hub is ready at {plane.server}. Ctrl-C stops it. In another terminal:")
    say(f"  export KUBECONFIG={kubeconfig}")
    say("  placement status -A")
    say(f"The fleet page is at {page}")
    if clusters:
        say("The members have an agent, fake nodes and a simulated autoscaler:")
    for cluster in clusters:
        say(f"  {cluster.name}: kubectl --kubeconfig {cluster.plane.kubeconfig} get nodes")


async def _watch_over(parts: Sequence[ControlPlane | MemberCluster], stop: asyncio.Event) -> None:
    while not stop.is_set():
        for part in parts:
            part.check()
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                await stop.wait()


def _check_unused(path: Path) -> None:
    """Only what an earlier sandbox left may be replaced."""
    if not path.parent.is_dir():
        raise BadInputError(f"--kubeconfig: there is no folder {path.parent}")
    with suppress(OSError, ValueError, yaml.YAMLError, TypeError, KeyError):
        if not path.exists():
            return
        (entry,) = yaml.safe_load(path.read_bytes())["clusters"]
        if entry["name"] == "sandbox" and entry["cluster"]["server"].startswith("https://127.0.0.1:"):
            return
    raise BadInputError(f"--kubeconfig: {path} exists and is no sandbox's; name a new file")


@contextmanager
def _published(plane: ControlPlane, path: Path | None) -> Iterator[Path]:
    if path is None:
        yield plane.kubeconfig
        return
    try:
        plane.write_kubeconfig(path)
    except OSError as error:
        raise BadInputError(f"--kubeconfig: cannot write {path}: {error.strerror}") from None
    try:
        yield path.resolve()
    finally:
        path.unlink(missing_ok=True)
