"""Pages to test, and the cells in them."""

import time

import orjson

from placement.api import names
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
    async with http.get(f"{url}api/rows", read_bufsize=2**24) as answer:
        async for line in answer.content:
            if line.startswith(b"data: "):
                yield orjson.loads(line[6:])


def members(runs):
    return [number for start, end in zip(runs[::2], runs[1::2], strict=True) for number in range(start, end)]
