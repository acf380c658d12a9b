"""Pages to test, and the cells in them."""

import asyncio
import time
from contextlib import aclosing

import orjson

from placement.api import names
from placement.api.times import format_time
from placement.cli.inputs import from_files
from placement.hub.applying import key_of
from placement.sandbox.fake_clusters import fake_profile
from placement.ui.copy import Copy
from placement.ui.server import page_of
from placement.ui.state import PageState
from tests.support import objects
from tests.support.commands import EXAMPLES
from tests.support.demands import change_demand, shared
from tests.support.world import World

ANY_PORT = "127.0.0.1:0"


def examples():
    return list(from_files(sorted(map(str, EXAMPLES.glob("*.yaml"))), None).objects.values())


def large(clusters, placements, selecting_all):
    """The others take three to ten production clusters, spread over regions."""
    made = [objects.profile("", healthy=None) | fake_profile("fleet", number) for number in range(clusters)]
    made += [objects.placement(f"all-{number}") for number in range(selecting_all)]
    spec = {"select": [objects.labelled(env="prod")], "spread": [{"key": "region"}]}
    few = range(placements - selecting_all)
    return made + [objects.placement(f"app-{number}", count=3 + number % 8, **spec) for number in few]


def with_held_losses():
    """A suspect edit, shares that wait to fall, and a workload that is scaled to zero."""
    fleet = [objects.profile(name, labels={"env": "prod"}) for name in "abc"]
    typo = objects.placement("typo", select=[objects.labelled(env="prod")])
    world = World(*fleet[:2], typo, shared(6, "web", disruption={"maxRemovals": 0}), shared(2, "idle"))
    world.apply(fleet[2])
    world.ask(names.REBALANCE_ANNOTATION, "web")
    world.edit("typo", select=[objects.labelled(env="prdo")])
    change_demand(world, "idle", replicas=0)
    return list(world.objects.values())


def state_of(stored, now=None):
    return PageState(Copy.decided({key_of(obj): obj for obj in stored}, now or time.time()), "examples")


def served(stored, now=None):
    return page_of(state_of(stored, now), ANY_PORT)


async def launch(playwright, program):
    return await playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


def cell(tab, label):
    """By the start of what a screen reader says for it."""
    return tab.locator(f'#grid [aria-label^="{label}"]')


async def updates(http, url):
    async with http.ws_connect(f"{url}api/rows", max_msg_size=0) as socket:
        async for message in socket:
            if update := orjson.loads(message.data):
                yield update


async def first_rows(http, url):
    async with aclosing(updates(http, url)) as stream:
        return await until(stream, lambda update: update["known"])


async def until(stream, wanted):
    async with asyncio.timeout(30):
        async for update in stream:
            if wanted(update):
                return update
    raise AssertionError("the stream ended")


def members(runs):
    return [number for start, end in zip(runs[::2], runs[1::2], strict=True) for number in range(start, end)]


def in_an_incident():
    """The examples' clusters, with one of each thing that needs attention. Returns the objects and the time."""
    made = from_files([str(EXAMPLES / "fleet.yaml")], None).objects
    clusters = {ref.name: obj for (kind, ref), obj in made.items() if kind == names.PROFILE}
    prod, quota = [objects.labelled(env="prod")], {"nvidia.com/gpu": "16"}
    world = World(
        *clusters.values(),
        *(
            objects.member(name, capacity={"nvidia.com/gpu": "16", "memory": "512Gi"})
            for name in ("oslo-1", "virginia-1")
        ),
        objects.grant("shop", namespaces=["shop"]),
        objects.grant("research", namespaces=["research"], quota=quota),
        objects.placement(
            "basket",
            "shop",
            select=[{"names": ["dublin-1", "belgium-1", "oslo-2"]}],
            count=2,
            tiers=[{"names": ["dublin-1", "oslo-2"]}, {}],
        ),
        objects.placement("catalog", "shop", select=prod),
        objects.placement(
            "orders-db", "shop", count=1, tiers=[{"names": ["lyon-1"]}, {}], disruption={"maxRemovals": 0}
        ),
        objects.placement("search", "shop", count=1, tiers=[{"names": ["lyon-1"]}, {}]),
        objects.placement("storefront", "shop", count=3, select=prod, spread=[{"key": "region"}]),
        objects.placement(
            "training",
            "research",
            demand={"replicas": 8, "distribution": "Divide", "requests": {"nvidia.com/gpu": "1", "memory": "16Gi"}},
        ),
    )
    world.report("shop/search", **{"lyon-1": "Healthy"})
    world.advance(600)
    world.edit("research/training", demand=world.placement("research/training")["spec"]["demand"] | {"replicas": 16})
    world.advance(1500)
    world.apply(objects.member("lyon-1", taints=[objects.taint()]))
    world.advance(120)
    world.edit("shop/catalog", select=[objects.labelled(env="prdo")])
    down = objects.profile("", healthy=False, since=format_time(world.now))["status"]
    world.apply(clusters["dublin-1"] | {"status": clusters["dublin-1"].get("status", {}) | down})
    world.advance(60)
    return list(world.objects.values()), world.now
