"""An API server with no nodes stands in for the member."""

import asyncio

from placement.agent.agent import Agent, Settings
from placement.agent.bookings import booker
from placement.agent.bookings.manifests import Style
from placement.api.names import Ref
from placement.kube.connection import connect
from placement.kube.resource import LEASE
from tests.support.proxy import Answer
from tests.support.waiting import eventually, running


async def test_an_agent_that_cannot_follow_the_hub_leaves_the_lease_to_others(hub, client, proxy, proxied, namespace):
    settings = Settings(Ref(namespace, "here"), bookings=booker.Settings(style=Style(namespace)), lease_seconds=15)
    refusal = proxy.add(Answer(500), path="placementdecisions")
    async with (
        connect(str(hub.kubeconfig)) as member,
        running(Agent(proxied, member, None, settings).run(asyncio.Event())),
    ):
        await eventually(lambda: sum("placementdecisions" in seen.path for seen in proxy.requests) >= 4)
        assert await client.list(LEASE, namespace) == []
        proxy.remove(refusal)
        await eventually(lambda: client.list(LEASE, namespace))
