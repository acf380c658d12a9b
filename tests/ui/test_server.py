"""What the server sends and refuses."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import aclosing, nullcontext
from urllib.parse import urljoin, urlsplit

import aiohttp
import orjson
import pytest
import uvloop

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from placement.cli.summary import summary_row
from placement.ui.answers import what_if, why
from placement.ui.copy import Copy
from placement.ui.forked import NoAnswerError, in_copies
from placement.ui.rows import Key, Rows, runs
from placement.ui.server import page_of
from tests.support import objects
from tests.support.commands import EXAMPLES, run, run_on, write
from tests.support.waiting import eventually
from tests.support.world import START, World
from tests.ui.pages import ANY_PORT, examples, first_rows, in_an_incident, served, state_of, until, updates


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),
        ({"Host": "[::1]:9000"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "127.0.0.1.other.example:80"}, 403),
        ({"Host": "localhost:80@other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
    ],
)
async def test_only_this_machine_and_the_page_itself_are_answered(http, headers, status):
    async with served([]) as url:
        for path in ("", "main.js", "/healthz", "/readyz"):
            async with http.get(urljoin(url, path), headers=headers) as answer:
                assert answer.status == status, path
                assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        with nullcontext() if status == 200 else pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await (await http.ws_connect(f"{url}api/rows", headers=headers)).close()


@pytest.mark.parametrize("listen", [":8080", "0.0.0.0:8080", "[::]:8080", "other.example:8080"])
def test_an_address_beyond_loopback_is_refused(listen):
    result = run("ui", "-f", EXAMPLES, "--listen", listen)
    assert (result.status, "not on loopback" in result.err) == (2, True)


@pytest.mark.parametrize(
    ("path", "body", "status"),
    [
        ("api/why?placement=web", None, 400),
        ("api/why?placement=shop/nothing&cluster=fleet/oslo-1", None, 404),
        ("api/what-if", b"{", 400),
        ("api/what-if", b'{"trouble": "outage", "clusters": "fleet/oslo-1"}', 400),
        ("api/what-if", b'{"trouble": "flood", "clusters": []}', 400),
        ("api/history", b'{"most": 0}', 400),
        ("api/rows", b"{}", 405),
        ("routes.py", None, 404),
    ],
)
async def test_a_bad_request_is_refused(http, path, body, status):
    async with served([]) as url, http.request("POST" if body else "GET", url + path, data=body) as answer:
        assert answer.status == status


@pytest.mark.parametrize(("numbers", "expected"), [([], []), (range(5000), [0, 5000]), ([7, 2, 3], [2, 4, 7, 8])])
def test_cluster_numbers_travel_as_runs(numbers, expected):
    assert runs(numbers) == expected


async def test_only_what_changed_is_sent_again_and_a_burst_comes_as_one(http):
    page = state_of([*map(objects.profile, "abc"), objects.placement("web", select=[{"names": ["a"]}])])
    async with page_of(page, ANY_PORT) as url, aclosing(updates(http, url)) as stream:
        await anext(stream)
        for name in "ab":
            page.copy.take(names.PROFILE, Ref("fleet", name), None)
            page.note_change()
        update = await until(stream, lambda it: it["clusters"])
    # A deleted cluster stays in sight for as long as a decision holds it.
    assert update["clusters"] == {"fleet/a": {"number": 0, "deleted": True}, "fleet/b": None}
    assert update["placements"] == {}


async def test_a_what_if_leaves_the_view_as_it_was(http):
    async with served(examples()) as url:
        before = await first_rows(http, url)
        async with http.post(f"{url}api/what-if", json={"trouble": "deletion", "clusters": ["fleet/oslo-2"]}) as answer:
            moves = (await answer.json())["placements"]["shop/orders-db"]["moves"]
        assert [(move["change"], move["clusters"][0]) for move in moves] == [
            ("join", before["clusters"]["fleet/dublin-1"]["number"]),
            ("leave", before["clusters"]["fleet/oslo-2"]["number"]),
        ]
        async with http.get(f"{url}api/why?placement=shop/orders-db&cluster=fleet/oslo-2") as answer:
            assert (await answer.json())["clusters"][0]["verdict"] == "Selected"
        assert await first_rows(http, url) == before


async def test_a_copy_that_nobody_waits_for_is_ended(tmp_path):
    def hang():
        (tmp_path / str(os.getpid())).touch()
        signal.pause()

    asking = asyncio.create_task(in_copies([hang]))
    (mark,) = await eventually(lambda: list(tmp_path.iterdir()))
    asking.cancel()
    await asyncio.wait([asking])
    with pytest.raises(ProcessLookupError):
        os.kill(int(mark.name), 0)


async def test_a_copy_can_answer_with_more_than_a_socket_holds_on_the_loop_that_the_command_uses():
    assert await asyncio.to_thread(uvloop.run, in_copies([lambda: b"x" * 2**22] * 2)) == [b"x" * 2**22] * 2


async def test_a_copy_that_dies_is_reported():
    with pytest.raises(NoAnswerError):
        await in_copies([lambda: os._exit(1)])


async def test_the_command_prints_its_address_and_ends_cleanly_with_a_page_open(http):
    command = [sys.executable, "-m", "placement", "ui", "-f", EXAMPLES]
    server = await asyncio.create_subprocess_exec(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        url = next(word for word in (await server.stdout.readline()).decode().split() if word.startswith("http"))
        async with aclosing(updates(http, url)) as stream:
            assert "shop/orders-db" in (await anext(stream))["placements"]
            async with http.post(
                f"{url}api/what-if", json={"trouble": "deletion", "clusters": ["fleet/oslo-2"]}
            ) as answer:
                assert "shop/orders-db" in (await answer.json())["placements"]
            server.send_signal(signal.SIGINT)
            assert (await server.stderr.read(), await server.wait()) == (b"", 0)
    finally:
        if server.returncode is None:
            server.kill()
            await server.wait()


async def test_a_missing_kubeconfig_is_bad_input(tmp_path):
    assert (await run_on(tmp_path / "none", "ui")).status == 2


async def test_another_user_of_the_machine_reads_nothing_without_the_token(http):
    async with served([]) as url, served([]) as other:
        for path in ("/", "/main.js", "/api/rows", "/api/why", "/%C3%A9/api/rows", urlsplit(other).path + "api/rows"):
            async with http.get(urljoin(url, path)) as answer:
                assert answer.status == 403, path
        async with http.post(urljoin(url, "/api/what-if"), json={"trouble": "deletion", "clusters": []}) as answer:
            assert answer.status == 403


def test_a_row_follows_its_reports_and_its_agents_though_the_placement_does_not_change():
    page, web = state_of([objects.profile("a"), objects.placement("web")]), Key("placements", Ref("fleet", "web"))

    def shown_after(obj):
        page.copy.take(names.kind_of(obj), Ref.of(obj), obj)
        list(page.rows.refresh(page.copy.now(), set()))
        return orjson.loads(orjson.dumps(page.rows.encode([web])))["placements"]["fleet/web"].get("workload")

    def agent(**counts):
        usage = [{"namespace": "fleet", "placementKey": "web", "pods": 1, **counts}]
        return objects.member("a") | {"status": {"pools": [], "usage": usage}}

    assert shown_after(agent()) is None
    assert shown_after(agent(ready=1, unbound=1)) == {"Progressing": [0, 1]}
    assert shown_after(agent(ready=1)) == {"Healthy": [0, 1]}
    assert shown_after(objects.report("web", a="Degraded")) == {"Degraded": [0, 1]}


def test_a_placement_that_a_finalizer_holds_is_terminating_everywhere():
    going = objects.placement("web")
    going["metadata"]["deletionTimestamp"] = objects.LONG_AGO
    page, web = state_of([objects.profile("a"), going]), Ref("fleet", "web")
    row = rows_of(page)["placements"]["fleet/web"]
    assert (row["current"], row["reason"]) == (True, "Terminating")
    assert why(page.copy, web, Ref("fleet", "a"), START)["ready"]["reason"] == "Terminating"
    assert summary_row(going)[-1] == row["message"]


def rows_of(page):
    list(page.rows.refresh(page.copy.now(), set()))
    return orjson.loads(orjson.dumps(page.rows.encode(page.rows.keys())))


def test_what_the_outage_guard_keeps_is_held_and_no_failover():
    world = World(*map(objects.profile, "abcd"), objects.placement("web", count=2, tiers=[{"names": ["a", "b"]}, {}]))
    world.apply(*(objects.profile(name, healthy=False, since=format_time(START)) for name in "abc"))
    row = rows_of(state_of(world.objects.values(), world.now))["placements"]["fleet/web"]
    assert row["failovers"] == [{"clusters": [0, 2], "cause": "unhealthy", "at": START + 300}]
    world.advance(300)
    row = rows_of(state_of(world.objects.values(), world.now))["placements"]["fleet/web"]
    assert [(hold["gate"], hold["clusters"]) for hold in row["holds"]] == [("Outage", [0, 2])]
    assert "failovers" not in row


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"most": 2}, (4, ["shop/catalog", "shop/orders-db"])),
        ({"placements": ["research/training", "no/such"]}, (1, ["research/training"])),
        ({"clusters": ["virginia-1"]}, (2, ["shop/search", "research/training"])),
        ({"clusters": []}, (0, [])),
    ],
)
async def test_the_timeline_has_the_latest_first(http, asked, expected):
    async with served(*in_an_incident()) as url:
        await first_rows(http, url)
        async with http.post(f"{url}api/history", json=asked) as answer:
            found = await answer.json()
    assert (found["total"], [entry["placement"] for entry in found["entries"]]) == expected


def supposing(world, trouble, *clusters):
    page = state_of(world.objects.values(), world.now)
    rows_of(page)
    return what_if(page.copy, trouble, {Ref("fleet", it) for it in clusters}, page.rows.numbers, world.now)


def test_a_loss_that_is_held_already_is_no_news():
    web = objects.placement("web", count=1, tiers=[{"names": ["a"]}, {"names": ["b"]}], disruption={"maxRemovals": 0})
    world = World(*map(objects.profile, "abc"), web)
    world.apply(objects.member("a", taints=[objects.taint()]))
    assert supposing(world, "deletion", "c") == {}
    (move,) = supposing(world, "outage", "a")["fleet/web"]["moves"]
    assert (move["change"], "held by Approval" in move["why"]) == ("stay", True)


def test_a_supposed_outage_of_a_cluster_that_has_just_gone_down_shows_the_failover(tmp_path):
    world = World(*map(objects.profile, "ab"), objects.placement("web", count=1, tiers=[{"names": ["a"]}, {}]))
    world.apply(objects.profile("a", healthy=False, since=format_time(world.now)))
    world.advance(60)
    assert [move["change"] for move in supposing(world, "outage", "a")["fleet/web"]["moves"]] == ["join", "leave"]
    stored = write(tmp_path / "hub.yaml", *world.objects.values())
    planned = run("plan", "-f", stored, "--unhealthy", "a", "--now", format_time(world.now))
    assert "fleet/web leave fleet/a unhealthy" in planned.rows()


async def test_an_address_that_has_lost_its_last_slash_opens(http):
    async with served([]) as url, http.get(url.removesuffix("/")) as answer:
        assert (answer.status, str(answer.url)) == (200, url)


@pytest.mark.parametrize(
    ("trouble", "spec", "reason"),
    [
        ("outage", {"count": 3}, "only for a replacement"),
        ("outage", {"failover": {"enabled": False}}, "failover is off"),
        ("drain", {"tolerations": [{"operator": "Exists"}]}, "tolerates the drain"),
    ],
)
def test_a_placement_that_would_stay_on_a_troubled_cluster_is_listed(trouble, spec, reason):
    outcome = supposing(World(*map(objects.profile, "ab"), objects.placement("web", **spec)), trouble, "a")["fleet/web"]
    assert [(move["change"], reason in move["why"]) for move in outcome["moves"]] == [("stay", True)]
    assert outcome["unsatisfied"] == outcome["already"] == ("count" in spec)


def write_due(world, *changes, seconds=0):
    """As the page has it, if the scheduler stops and these objects then change."""
    rows = Rows(copy := Copy())
    for obj in (*world.objects.values(), *changes):
        copy.take(names.kind_of(obj), Ref.of(obj), obj)
    list(rows.refresh(world.now + seconds, set()))
    return orjson.loads(orjson.dumps(rows.encode(rows.keys())))["placements"]["fleet/p"].get("writeDue")


@pytest.mark.parametrize("spare", ["", "b"])
def test_a_row_says_when_a_running_scheduler_would_write_and_never_that_it_is_late(spare):
    spec = {"count": 1, "tiers": [{"names": ["a"]}], "disruption": {"delaySeconds": 500}}
    world = World(*map(objects.profile, "a" + spare), objects.placement("p", **spec))
    assert write_due(world) is None
    edited = world.placement() | {"metadata": world.placement()["metadata"] | {"generation": 9}}
    assert write_due(world, edited, seconds=7) == START + 7
    down = objects.profile("a", healthy=False, since=format_time(START))
    assert write_due(world, down) == START
    world.apply(down)
    assert write_due(world) == START + 300
    world.advance(301)
    assert write_due(world) == (START + 800 if spare else None)
    world.advance(500)
    assert write_due(world) is None
