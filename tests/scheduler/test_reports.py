"""WorkloadReports on a real hub."""

import asyncio

from placement.api import names
from tests.support import objects
from tests.support.demands import named
from tests.support.schedulers import digested


async def say(live, **words):
    await live.patch(names.REPORT, "web", {"spec": objects.report("web", live.namespace, **words)["spec"]})


async def test_a_drain_waits_for_the_replacement_across_a_restart_and_other_words_cost_no_write(live, start, proxy):
    await live.join("a", "b", "c")
    await live.create(objects.report("web", live.namespace))
    await live.place("web", count=1, tiers=[named("a"), named("b")])
    async with start():
        await live.decided("web", ["a"])
        await live.drain("a")
        await live.reported("web", "Replacement", "RemovalsHeld")
    written = len(proxy.writes("/placement"))
    async with start() as scheduler:
        await say(live, a="Healthy", b="Progressing", c="Healthy")
        await digested(scheduler, live)
        assert len(proxy.writes("/placement")) == written
        await say(live, a="Healthy", b="Healthy")
        await live.decided("web", ["b"])


async def test_a_first_decision_is_not_made_while_the_inventory_is_filling(live, scheduler):
    await live.join("a")
    await live.place("web", count=1, tiers=[named("e")])
    await asyncio.gather(*map(live.join, "bcde"))
    await live.decided("web", ["e"])
