import json
from types import SimpleNamespace

import pytest

from placement.files.errors import InputError
from placement.inventory import prometheus
from placement.inventory.prometheus import Prometheus
from placement.inventory.queries import Queries, read_queries
from tests.inventory.objects import ARN, TOKEN, secret
from tests.inventory.rig import Server, answering
from tests.support.commands import run_on, write

QUERY = 'avg by (cluster) (cost{a="b&c=d"})'


def vector(*series):
    result = [{"metric": {"cluster": cluster}, "value": [1.5, value]} for cluster, value in series]
    return answering(200, text=json.dumps({"status": "success", "data": {"resultType": "vector", "result": result}}))


@pytest.fixture
async def server():
    async with Server(vector(("a", "2"))).serving() as started:
        yield started


@pytest.fixture
def clock(monkeypatch):
    made = SimpleNamespace(now=0.0, monotonic=lambda: made.now)
    monkeypatch.setattr(prometheus, "time", made)
    return made


def asking(server, name="cost", **fields):
    queries = Queries.model_validate({"prometheus": server.url, "properties": {name: QUERY}} | fields)
    return Prometheus(queries.model_copy(update={"interval_seconds": 0.02}))


FAILURES = {
    "got HTTP 502": answering(502, text="<html>"),
    "got HTTP 302": answering(302, headers={"Location": "/elsewhere"}),
    "got HTTP 200": answering(200, text="[]"),
    "was refused: parse\\nerror": answering(400, text='{"status": "error", "error": "parse\\nerror"}'),
    "instant vector": answering(200, text='{"data": {"resultType": "scalar", "result": [1, "1"]}}'),
    "gave no number": vector(),
    "no number with the label cluster": vector(("a", "NaN"), ("b", "+Inf")),
    "several series for a": vector(("a", "1"), ("a", "3")),
    "gave over 16 MiB": answering(200, body=b" " * (16 * 2**20 + 1)),
}


@pytest.mark.parametrize("problem", FAILURES)
async def test_a_failed_query_keeps_the_last_values_however_long_it_fails(server, clock, problem):
    asked = asking(server, keepSeconds=600)
    await asked.ask()
    server.answer = FAILURES[problem]
    for clock.now in (60, 10**6, 10**7):
        await asked.ask()
        assert asked.values(["a"], {"cost": "2"}) == {"cost": "2"}
    assert problem in asked.problems["cost"]


async def test_a_value_goes_only_after_the_stated_time_of_answers_without_its_cluster(server, clock):
    asked = asking(server, keepSeconds=600)
    await asked.ask()
    others, down = vector(("b", "1")), answering(503)
    for clock.now, server.answer in ((100, others), (200, down), (9000, down), (9100, others), (9599, others)):
        await asked.ask()
        assert [asked.values([it], {"cost": "7"}) for it in ("a", "stored")] == [{"cost": "2"}, {"cost": "7"}]
    clock.now = 9600
    await asked.ask()
    assert [asked.values([it], {"cost": "7"}) for it in ("a", "stored")] == [{}, {}]


async def test_stored_values_outlast_a_restart_while_prometheus_is_down(clock):
    async with Server(None).serving() as stopped:
        asked = asking(stopped)
    for clock.now in (0, 10**7):
        await asked.ask()
        assert asked.values(["a"], {"cost": "7", "other": "1"}) == {"cost": "7"}


async def test_the_query_and_the_token_arrive_as_they_are_and_numbers_lose_their_noise(server, tmp_path):
    (token := tmp_path / "token").write_text(f"{TOKEN}\n")
    server.answer = vector(("a", "0.30000000000000004"), ("b", "68719476736"))
    asked = asking(server, bearerTokenFile=str(token))
    await asked.ask()
    (request,) = server.requests
    assert (request.path, dict(await request.post())) == ("/api/v1/query", {"query": QUERY})
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert [asked.values([it], {})["cost"] for it in "ab"] == ["0.3", "68719476736"]
    token.write_text(f"{TOKEN}\nsecond line")
    await asked.ask()
    assert asked.problems == {"cost": "failed with ValueError"}


async def test_properties_follow_prometheus_and_only_a_change_is_written(rig, server):
    await rig.put(secret("a"), secret("b"))
    async with rig.keeping(prometheus=asking(server)):
        await rig.values("cost", a="2", b=None)
        await rig.put(secret("b", ARN))
        server.answer = vector(("a", "3"), (ARN, "4"))
        await rig.values("cost", a="3", b="4")
    for server.answer in (vector(("a", "3"), ("b", "4")), answering(503)):
        rig.proxy.requests.clear()
        async with rig.keeping(prometheus=asking(server)):
            await server.asked_again(3)
            await rig.digested()
        assert rig.proxy.writes() == []
    server.answer = vector(("a", "3"))
    async with rig.keeping(prometheus=asking(server, keepSeconds=0)):
        await rig.values("cost", a="3", b=None)


async def test_a_property_goes_with_its_query(rig, server):
    await rig.put(secret("a"))
    async with rig.keeping(prometheus=asking(server)):
        await rig.values("cost", a="2")
    async with rig.keeping(prometheus=asking(server, "price")):
        await rig.values("price", a="2")
        await rig.values("cost", a=None)
    async with rig.keeping():
        await rig.values("price", a=None)


async def test_once_keeps_stored_values_and_fails_if_a_query_does(rig, server, tmp_path):
    await rig.put(secret("a"))
    file = write(tmp_path / "queries.yaml", {"prometheus": server.url, "properties": {"cost": QUERY}})
    once = rig.proxy.kubeconfig, "inventory", *rig.flags, "--once"
    assert (await run_on(*once, "--properties", file)).status == 0
    server.answer = answering(503)
    failed = await run_on(*once, "--properties", file)
    assert (failed.status, "the query of cost got HTTP 503" in failed.err) == (1, True)
    assert (await run_on(*once)).rows()[1] == "a a - unchanged"
    await rig.values("cost", a="2")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold one document"),
        ("prometheus: p.invalid:9090\nproperties: {a: b}", ":1: prometheus: must be a URL"),
        (f"prometheus: http://me:{TOKEN}@p.invalid\nproperties: {{a: b}}", "no user or password"),
        ("prometheus: http://p.invalid\nproperties: {a b: c}", ":2: properties.a b"),
        ("prometheus: http://p.invalid\nproperties: {on: c}", "put it in quotes"),
        ("prometheus: http://p.invalid\nproperties: {a: b}\nkeepSecond: 1", ":3: keepSecond: unknown field; did you"),
        ("prometheus: http://p.invalid\nproperties: {a: b}\nintervalSeconds: 1", "intervalSeconds: must be"),
        ("prometheus: http://p.invalid\nproperties: {a: b}\ncaFile: absent.pem", "caFile cannot be read"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(text, message, tmp_path):
    (file := tmp_path / "queries.yaml").write_text(text)
    with pytest.raises(InputError) as refused:
        Prometheus(read_queries(str(file)))
    assert message in str(refused.value)
    assert TOKEN not in str(refused.value)
