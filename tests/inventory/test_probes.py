import asyncio
import ssl

import pytest

from placement.api.argocd_cluster import IN_CLUSTER_SERVER
from placement.inventory import probes
from placement.inventory.changes import health_of
from placement.inventory.probes import Prober, Target
from placement.inventory.secrets import Trust, read_secret
from tests.inventory.objects import TOKEN, b64, secret
from tests.inventory.rig import Server, answering
from tests.support.certificates import self_signed
from tests.support.commands import run_on

STORED = {"status": "True", "reason": "Stored"}


@pytest.fixture(autouse=True)
def quick_rounds(monkeypatch):
    monkeypatch.setattr(probes, "INTERVAL_SECONDS", 0.02)


@pytest.fixture(scope="module")
def identity(tmp_path_factory):
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture
async def member(identity):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*identity)
    async with Server(answering(401)).serving(tls) as server:
        server.authority = b64(identity[0].read_text())
        yield server


def secret_of(name, url, **tls):
    return secret(name, server=url, config={"bearerToken": TOKEN, "username": "me", "tlsClientConfig": tls})


async def reasons(url, trust, rounds=probes.FAILURES):
    """For a profile without a condition, and for one with."""
    prober = Prober()
    prober.follow({"a": Target(url, trust)})
    for _ in range(rounds):
        await prober.probe()
    return [(prober.condition("a", stored) or {}).get("reason") for stored in (None, STORED)]


@pytest.mark.parametrize(
    ("status", "reason"),
    [*((it, "Answered") for it in (200, 302, 401, 403, 429)), (500, "NotReady"), (503, "NotReady")],
)
async def test_any_answer_under_500_is_healthy_and_no_redirect_is_followed(member, status, reason):
    member.answer = answering(status, headers={"Location": f"{member.url}/elsewhere", "Set-Cookie": "a=b"})
    assert await reasons(member.url, Trust(member.authority)) == [reason, reason]
    assert {it.path for it in member.requests} == {"/readyz"}
    assert not any(header in it.headers for it in member.requests for header in ("Authorization", "Cookie"))


async def test_a_certificate_must_be_of_the_authority_and_for_the_name(member):
    assert await reasons(member.url, Trust()) == [None, "CertificateNotTrusted"]
    assert await reasons(member.url, Trust(member.authority, "other.test")) == [None, "CertificateNotTrusted"]
    assert member.requests == []
    assert await reasons(f"{member.url}/k8s/a", Trust(member.authority, "named.test")) == ["Answered"] * 2
    assert member.requests[0].path == "/k8s/a/readyz"


async def test_a_cluster_that_cannot_be_asked_safely_is_not_asked_and_has_no_condition(member):
    unverified = secret_of("a", member.url, insecure=True)
    proxied = secret("a", server=member.url, config={"proxyUrl": member.url})
    spoilt = [secret_of("a", member.url, caData=it) for it in ("%", b64("no PEM"))]
    spoilt.append(secret_of("a", member.url, caData=member.authority, serverName="a\0b"))
    for each in (unverified, proxied, secret("a", server=member.url, config="{"), *spoilt):
        assert await reasons(member.url, read_secret(each).trust) == [None, None]
    async with Server(answering(200)).serving() as plain:
        assert await reasons(plain.url, Trust()) == [None, None]
    assert member.requests == plain.requests == []


async def test_silence_counts_only_three_times_in_a_row_and_only_after_an_answer(member, monkeypatch):
    monkeypatch.setattr(probes, "TIMEOUT_SECONDS", 0.05)
    member.answer = lambda request: asyncio.Event().wait()
    assert await reasons(member.url, Trust(member.authority), rounds=2) == [None, "Stored"]
    assert await reasons(member.url, Trust(member.authority), rounds=3) == [None, "Unreachable"]


async def test_silent_clusters_do_not_keep_the_others_waiting(member, monkeypatch):
    monkeypatch.setattr(probes, "_AT_ONCE", 1)
    monkeypatch.setattr(probes, "_TURN_SECONDS", 0.01)
    all_asked = asyncio.Barrier(3)

    async def answer(request):
        await all_asked.wait()
        return await answering(200)(request)

    member.answer, prober = answer, Prober()
    prober.follow(dict.fromkeys("abc", Target(member.url, Trust(member.authority))))
    await prober.probe()
    assert [prober.condition(it, None)["reason"] for it in "abc"] == ["Answered"] * 3


async def test_the_hub_itself_is_healthy_without_a_request(monkeypatch):
    monkeypatch.delattr(probes.aiohttp.ClientSession, "get")
    assert await reasons(IN_CLUSTER_SERVER, None) == ["Answered"] * 2


async def test_health_follows_the_cluster_and_a_restart_or_a_quiet_round_writes_nothing(rig, member):
    await rig.put(secret_of("a", member.url, caData=member.authority), secret_of("never", f"{member.url}/untrusted"))
    async with rig.keeping(prober=Prober()):
        await rig.health(a="Answered", never=None)
        member.answer = answering(500)
        down = await rig.health(a="NotReady", never=None)
    assert health_of(down["a"])["status"] == "False"
    rig.proxy.requests.clear()
    async with rig.keeping(prober=Prober()):
        await member.asked_again(probes.FAILURES + 2)
        await rig.digested()
        assert rig.proxy.writes() == []
        member.answer = answering(403)
        await rig.health(a="Answered", never=None)
    assert TOKEN not in str([dict(it.headers) for it in member.requests])
    assert (await run_on(rig.proxy.kubeconfig, "inventory", *rig.flags, "--once")).status == 0
    await rig.health(a="Answered", never=None)
    async with rig.keeping():
        await rig.health(a=None, never=None)


async def test_a_cluster_is_still_probed_while_its_secret_is_away(rig, member, caplog):
    await rig.put(secret_of("a", member.url, caData=member.authority))
    async with rig.keeping(prober=Prober()):
        await rig.health(a="Answered")
        await rig.remove("a")
        await rig.digested()
        member.answer = answering(503)
        await rig.health(a="NotReady")


async def test_a_real_api_server_is_healthy_to_a_stranger(rig, hub):
    await rig.put(secret_of("a", rig.client.server, caData=b64(hub.ca_file.read_text())))
    printed = await run_on(hub.kubeconfig, "inventory", *rig.flags, "--once", "--probe", "-o", "table")
    assert printed.rows() == ["NAME CLUSTER HEALTHY PROFILE", "a a True not written"]


@pytest.mark.parametrize(
    ("silent", "others", "status"),
    [
        ("ab", "hub", "True"),
        ("ab", "hub plain", "True"),
        ("a", "hub", "False"),
        ("ab", "up", "False"),
        ("abc", "hub", "False"),
    ],
)
@pytest.mark.parametrize("restart", [False, True])
async def test_where_no_outage_guard_would_hold_them_clusters_that_all_fall_silent_keep_their_health(
    member, silent, others, status, restart
):
    """Else their workloads would go to the hub, or to a cluster that is not probed."""
    trust, prober, stored = Trust(member.authority), Prober(), dict.fromkeys(silent)
    spare = {"hub": IN_CLUSTER_SERVER, "plain": member.url.replace("https", "http"), "up": f"{member.url}/up"}
    targets = dict.fromkeys(silent, Target(member.url, trust)) | {it: Target(spare[it], trust) for it in others.split()}

    async def after(rounds):
        prober.follow(targets)
        for _ in range(rounds):
            stored.update({name: prober.condition(name, it) for name, it in stored.items()})
            await prober.probe()
        stored.update({name: prober.condition(name, it) for name, it in stored.items()})
        return {it["status"] for it in stored.values()}

    async def hang_up(request):
        if not request.path.startswith("/up"):
            request.transport.abort()
        return await answering(200)(request)

    assert await after(1) == {"True"}
    member.answer, prober = hang_up, Prober() if restart else prober
    assert await after(probes.FAILURES + 1) == {status}
    member.answer = answering(200)
    assert (await after(1), stored["a"]["reason"]) == ({"True"}, "Answered")
