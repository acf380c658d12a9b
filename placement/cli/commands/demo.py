import asyncio
import time
from collections.abc import Callable, Mapping

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.status import READY, condition_of
from placement.api.times import format_time
from placement.api.workload import Health
from placement.cli.commands.explain import show_explanation
from placement.cli.commands.install import apply_crds
from placement.cli.errors import FailedError
from placement.cli.examples import apply_objects, example_objects
from placement.cli.output import say, table
from placement.cli.session import on_hub
from placement.cli.snapshot import read_hub
from placement.cli.summary import decided_clusters, show_details, show_summary
from placement.cli.tainting import amend, asked_now, cordoned
from placement.cli.words import read_words
from placement.hub.explanation import explanation_of
from placement.hub.holds import awaited_in
from placement.hub.offline import hub_of
from placement.kube.client import Client
from placement.kube.resource import EVENT
from placement.sandbox.control_plane import ControlPlane
from placement.scheduler.scheduler import Scheduler, Settings

_FAILS_OVER = Ref("shop", "orders-db")
_MOVES = Ref("shop", "edge-cache")
_DRAINED = Ref("fleet", "osaka-1")
_PATIENCE_SECONDS = 60
_POLL_SECONDS = 0.1


def demo() -> None:
    """Needs neither Docker nor root. The first run fetches etcd and kube-apiserver, unless they are on PATH."""
    say("Starting etcd and kube-apiserver on loopback...")
    with ControlPlane() as plane:
        on_hub(str(plane.kubeconfig), None, _run)
    say()
    say("The hub is gone again. `placement sandbox` leaves one running.")


async def _run(client: Client) -> None:
    async for _ in apply_crds(client):
        pass
    await apply_objects(client, example_objects())
    stop = asyncio.Event()
    async with asyncio.TaskGroup() as group:
        group.create_task(Scheduler(client, Settings()).run(stop))
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                await _story(client)
        except TimeoutError:
            raise FailedError(f"the scheduler did not get there in {_PATIENCE_SECONDS} s") from None
        stop.set()


async def _story(client: Client) -> None:
    first = await _until(client, lambda placement: bool(condition_of(placement.get("status") or {}, READY)))
    _heading(f"The examples, scheduled over {len(await client.list(names.PROFILE))} clusters")
    show_summary(first.values())

    failing = decided_clusters(first[_FAILS_OVER])[0]
    lost = max(set(decided_clusters(first[_MOVES])) - {failing})
    _heading(f"Now {failing} turns unhealthy, and the ClusterProfile of {lost} is deleted")
    condition = {
        "type": "ControlPlaneHealthy",
        "status": "False",
        "reason": "Demo",
        "message": "",
        "lastTransitionTime": format_time(int(time.time())),
    }
    await client.patch(names.PROFILE, *failing, {"status": {"conditions": [condition]}}, subresource="status")
    await client.delete(names.PROFILE, *lost)

    def has_moved(placement: Json) -> bool:
        gone = {lost, failing} if Ref.of(placement) == _FAILS_OVER else {lost}
        return gone.isdisjoint(decided_clusters(placement))

    last = await _until(client, has_moved)
    moved = {ref for ref in last if decided_clusters(first[ref]) != decided_clusters(last[ref])}
    table(["PLACEMENT", "EVENT", "WHAT MOVED, AND WHY"], await _events(client, moved))

    await _report(client, dict.fromkeys(decided_clusters(last[_MOVES]), "Healthy"))
    _heading(f"placement explain {_FAILS_OVER}")
    show_explanation(explanation_of(hub_of(await read_hub(client)).preview(_FAILS_OVER, time.time())))
    await _move(client, decided_clusters(last[_MOVES]))


async def _move(client: Client, clusters: list[Ref]) -> None:
    """The demo plays the deployer, as no workload runs."""
    _heading(f"Now {_DRAINED} is drained. A WorkloadReport says that {_MOVES} is Healthy there")
    asked = await asked_now(client)
    await amend(client, _DRAINED, lambda it: cordoned(it, names.DRAIN_TAINT, asked), dry_run=False)
    waiting = await _until_it(client, lambda placement: bool(awaited_in(placement["status"])))
    (replacement,) = awaited_in(waiting["status"])
    health: dict[Ref, Health] = dict.fromkeys(clusters, "Healthy")
    await _report(client, health | {replacement: "Progressing"})
    show_details(waiting, await read_words(client, waiting))

    _heading(f"The workload comes up on {replacement}, and only then does {_DRAINED} go")
    await _report(client, health | {replacement: "Healthy"})
    moved = await _until_it(client, lambda placement: _DRAINED not in decided_clusters(placement))
    show_details(moved, await read_words(client, moved))


async def _report(client: Client, health: Mapping[Ref, Health]) -> None:
    clusters = [{**cluster._asdict(), "health": word} for cluster, word in health.items()]
    report = {"metadata": _MOVES._asdict(), "spec": {"placement": _MOVES.name, "clusters": clusters}}
    await client.apply(names.REPORT, report, field_manager="placement-demo")


def _heading(text: str) -> None:
    say()
    say(text, bold=True)


async def _until(client: Client, holds: Callable[[Json], bool]) -> dict[Ref, Json]:
    """The Placements, once this holds for each."""
    while not all(map(holds, placements := await client.list(names.PLACEMENT))):  # noqa: ASYNC110
        await asyncio.sleep(_POLL_SECONDS)
    return {Ref.of(placement): placement for placement in placements}


async def _until_it(client: Client, holds: Callable[[Json], bool]) -> Json:
    """The Placement that moves, once this holds for it."""
    return (await _until(client, lambda placement: Ref.of(placement) != _MOVES or holds(placement)))[_MOVES]


async def _events(client: Client, placements: set[Ref]) -> list[tuple[Ref, str, str]]:
    while True:
        events = [
            (Ref.of({"metadata": it["involvedObject"]}), it["reason"], it["message"]) for it in await client.list(EVENT)
        ]
        if placements <= {ref for ref, _, _ in events}:
            return sorted(event for event in events if event[0] in placements)
        await asyncio.sleep(_POLL_SECONDS)
