"""The server beside a real hub."""

import asyncio
import subprocess
import sys
import time
from contextlib import aclosing

import orjson
import yaml

from placement.api.names import Ref
from placement.ui import follow as following
from placement.ui.copy import Copy
from placement.ui.follow import follow
from placement.ui.server import page_of
from placement.ui.state import PageState
from tests.support import objects
from tests.support.chart import rendered
from tests.support.cluster import new_account
from tests.support.commands import run_on
from tests.support.live import Live
from tests.support.proxy import Answer, Hold
from tests.support.schedulers import scheduling
from tests.support.waiting import eventually, running
from tests.ui.pages import ANY_PORT, first_rows, until, updates


async def test_the_last_known_state_has_what_changed_while_nobody_looked(http, client, namespace, proxy, proxied):
    live, page = Live(client, namespace), PageState(Copy(), "hub")
    async with page_of(page, ANY_PORT) as url, running(follow(proxied, page)):
        await eventually(lambda: page.is_current)
        await live.join("a")
        await eventually(lambda: Ref(namespace, "a") in page.copy.hub.inventory.clusters)
        seen_at, expired = time.time(), proxy.add(Answer(401), path="clusterprofiles")
        proxy.break_watches("clusterprofiles")
        await eventually(lambda: page.state == "lost")
        async with aclosing(updates(http, url)) as stream:
            last = await anext(stream)
            assert (last["state"], f"{namespace}/a" in last["clusters"]) == ("lost", True)
            assert "log in again" in last["problem"]
            assert seen_at - 1 - following._PULSE_SECONDS <= last["knownAt"] <= last["now"]

            proxy.remove(expired)
            before = await until(stream, lambda update: update["state"] == "live")
            await live.create(objects.grant("narrow", namespace, namespaces=["nobody"]))
            after = await until(stream, lambda update: update["revision"] > before["revision"])
            assert after["clusters"] == after["placements"] == {}


async def test_a_hub_that_falls_silent_is_lost_as_of_its_last_answer(client, namespace, proxy, proxied, monkeypatch):
    monkeypatch.setattr(following, "_PULSE_SECONDS", 0.05)
    monkeypatch.setattr(following, "_PATIENCE_SECONDS", 1)
    page = PageState(Copy(), "hub")
    async with running(follow(proxied, page)), running(page.run()), aclosing(page.updates()) as stream:
        await eventually(lambda: page.is_current)
        proxy.stall_watches()
        frozen = proxy.add(Hold())
        await eventually(lambda: frozen.hits)
        frozen_at = page.copy.now()
        await Live(client, namespace).join("a")
        last = await until((orjson.loads(each) async for each in stream), lambda it: it.get("state") == "lost")
        assert "does not answer" in last["problem"]
        assert last["knownAt"] <= frozen_at

        proxy.remove(frozen)
        await eventually(lambda: page.is_current)
        assert Ref(namespace, "a") in page.copy.hub.inventory.clusters


async def test_a_tenant_with_the_view_role_sees_its_namespace(http, hub, client, new_namespace, tmp_path):
    fleet, shop = Live(client, await new_namespace()), Live(client, await new_namespace())
    await fleet.join("a", "b", healthy=True)
    await fleet.create(objects.grant("shop", fleet.namespace, namespaces=[shop.namespace]))
    await fleet.place("not-theirs")
    await shop.place("web", count=1, tiers=[{"names": ["a"]}, {}])
    async with scheduling(hub.kubeconfig, shop.namespace, fleet.namespace):
        await shop.decided("web", ["a"])
        await fleet.set_health("a", healthy=False)
        await shop.reported("web", "FailoverDue")

    (view,) = (
        it for it in rendered() if "rbac.authorization.k8s.io/aggregate-to-view" in it["metadata"].get("labels", ())
    )
    config, kubeconfig = yaml.safe_load(hub.kubeconfig.read_text()), tmp_path / "tenant"
    config["users"][0]["user"] = {"token": await new_account(client, shop.namespace, view["rules"])}
    kubeconfig.write_text(yaml.safe_dump(config))
    assert "show one namespace, with -n" in (await run_on(kubeconfig, "ui")).err
    assert f"in {fleet.namespace}" in (await run_on(kubeconfig, "ui", "-n", fleet.namespace)).err

    command = [sys.executable, "-m", "placement", "ui", "-n", shop.namespace, "--kubeconfig", kubeconfig]
    server = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE)
    try:
        url = next(word for word in (await server.stdout.readline()).decode().split() if word.startswith("http"))
        rows = await first_rows(http, url)
        assert (rows["state"], rows["tenant"], rows["flags"]) == ("live", shop.namespace, f"--kubeconfig {kubeconfig}")
        assert rows["clusters"] == {f"{fleet.namespace}/a": {"number": 0, "unseen": True}}
        assert {name: len(row["failovers"]) for name, row in rows["placements"].items()} == {f"{shop.namespace}/web": 1}
        async with http.post(f"{url}api/what-if", json={"trouble": "outage", "clusters": []}) as answer:
            assert answer.status == 403
    finally:
        server.kill()
        await server.wait()


async def test_a_stop_is_not_lost_when_the_hub_answers_at_the_same_moment():
    class Hub:
        async def server_version(self):
            asyncio.get_running_loop().call_soon(pulse.cancel)
            await asyncio.sleep(0)

    pulse = asyncio.create_task(following._silence_of(Hub()))
    await asyncio.wait([pulse])
    assert pulse.cancelled()
