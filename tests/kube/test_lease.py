import contextlib

import pytest

from placement.kube import lease as lease_module
from placement.kube.connection import connect
from placement.kube.errors import NotLeader
from placement.kube.lease import Lease
from placement.kube.resource import CONFIG_MAP, LEASE
from tests.support.cluster import new_account
from tests.support.proxy import Hold, LoseResponse
from tests.support.waiting import eventually, running

LONG = 3600  # a takeover within a test cannot be due to such a lease running out


class Election:
    def __init__(self, namespace, stack):
        self.namespace, self.stack = namespace, stack
        self.leases, self.tasks, self.changes, self.most_leaders = [], {}, [], 0

    async def join(self, client, name, duration=2, identity=None):
        def on_change(leading):
            self.changes.append((name, leading))
            self.most_leaders = max(self.most_leaders, sum(lease.leading for lease in self.leases))

        lease = Lease(client, self.namespace, "lock", identity=identity or name, duration=duration, on_change=on_change)
        self.leases.append(lease)
        self.tasks[name] = await self.stack.enter_async_context(running(lease.run()))
        return lease

    async def lead(self, client, name, duration=2):
        lease = await self.join(client, name, duration)
        await eventually(lambda: lease.leading)
        return lease


@pytest.fixture
async def election(namespace, proxied):
    async with contextlib.AsyncExitStack() as stack:
        yield (election := Election(namespace, stack))
    assert election.most_leaders == 1


def reads(proxy):
    return sum(seen.method == "GET" and seen.path.endswith("/lock") and seen.status == 200 for seen in proxy.requests)


async def test_a_standby_takes_over_after_a_release(election, client, proxy, proxied):
    first = await election.lead(client, "first", LONG)
    second = await election.join(proxied, "second", LONG)
    await eventually(lambda: reads(proxy))
    with pytest.raises(NotLeader):
        second.fence()
    await first.release()
    await eventually(lambda: second.leading)
    assert election.changes == [("first", True), ("first", False), ("second", True)]


async def test_a_standby_takes_over_after_a_crash(election, client, namespace):
    await election.lead(client, "first", 1)
    election.tasks["first"].cancel()
    await election.lead(client, "second")
    spec = (await client.get(LEASE, namespace, "lock"))["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == ("second", 1)


async def test_a_leader_whose_requests_hang_stops_first_and_stands_by(election, client, proxy, proxied, namespace):
    first = await election.lead(proxied, "first")
    proxied.fence = first.fence
    proxy.add(Hold(), path="leases")
    second = await election.lead(client, "second", LONG)
    assert election.changes[-2:] == [("first", False), ("second", True)]
    with pytest.raises(NotLeader):
        await proxied.create(CONFIG_MAP, {"metadata": {"namespace": namespace, "name": "late"}})
    proxy.clear()
    await second.release()
    await eventually(lambda: first.leading)


async def test_the_fence_closes_while_the_process_is_frozen(election, client, monkeypatch):
    lease = await election.lead(client, "first", LONG)
    assert 0 < lease.fence() < LONG
    thawed = lease_module._now() + LONG
    monkeypatch.setattr(lease_module, "_now", lambda: thawed)
    with pytest.raises(NotLeader):
        lease.fence()


async def test_a_claim_whose_answer_was_lost_is_recognised(election, proxy, proxied):
    rule = proxy.add(LoseResponse(), method="PUT", times=1)
    await election.lead(proxied, "first", 10)
    assert rule.hits == 1
    assert (await proxied.get(LEASE, election.namespace, "lock"))["spec"]["leaseTransitions"] == 0


async def test_neither_a_shared_identity_nor_a_deletion_makes_two_leaders(election, client, proxy, proxied, namespace):
    first = await election.lead(client, "first", LONG)
    twin = await election.join(proxied, "twin", LONG, identity="first")
    await eventually(lambda: reads(proxy) >= 2)
    await client.delete(LEASE, namespace, "lock")
    await eventually(lambda: client.list(LEASE, namespace))
    assert (first.leading, twin.leading) == (True, False)


async def test_the_stated_permissions_suffice(election, hub, client, namespace, tmp_path):
    verbs = ["get", "list", "watch", "create", "update"]
    token = await new_account(
        client, namespace, [{"apiGroups": [LEASE.group], "resources": ["leases"], "verbs": verbs}]
    )
    config = hub.write_kubeconfig(tmp_path / "config", token=token)
    lease = await election.lead(await election.stack.enter_async_context(connect(str(config))), "first")
    await lease.release()
    assert not (await client.get(LEASE, namespace, "lock"))["spec"]["holderIdentity"]
