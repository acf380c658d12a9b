"""The hub's API server stands in for the member too."""

import base64
import time

import pytest

from placement.agent import renewal
from placement.agent.enrolment import SECRET, issue_token
from placement.agent.renewal import Renewal, Storage
from placement.api import names
from placement.api.names import Ref
from placement.kube.connection import connect
from placement.kube.errors import Forbidden
from tests.agent.rig import joined
from tests.support.chart import installed
from tests.support.waiting import eventually, running

DAY = 86400


@pytest.fixture
def cluster(namespace):
    return Ref(namespace, "own")


@pytest.fixture
async def file(hub, cluster, tmp_path):
    return await joined(hub, tmp_path / "kubeconfig", str(cluster), "--token-days=3")


@pytest.fixture
async def agent(file):
    async with connect(str(file)) as connected:
        yield connected


async def works(file, cluster):
    async with connect(str(file)) as restarted:
        return await restarted.get(names.MEMBER, *cluster)


async def test_a_token_is_renewed_after_a_third_of_its_life_and_outlives_a_restart(client, agent, cluster, file):
    before, keeper = file.read_bytes(), Renewal(agent, client, cluster, Storage(file))
    await keeper.renew_if_due(time.time() + 0.9 * DAY)
    assert file.read_bytes() == before
    await keeper.renew_if_due(time.time() + 1.1 * DAY)
    assert (file.read_bytes() != before, file.stat().st_mode & 0o777) == (True, 0o600)
    assert await works(file, cluster)


async def test_the_charts_account_keeps_the_new_token_in_its_secret_alone(
    hub, client, agent, cluster, file, monkeypatch
):
    secret, before = Ref(cluster.namespace, "placement-hub"), file.read_bytes()
    await client.create(
        SECRET, {"metadata": secret._asdict(), "data": {"kubeconfig": base64.b64encode(before).decode()}}
    )
    values = {"scheduler": {"enabled": False}, "agent": {"enabled": True, "cluster": str(cluster)}}

    async def renewed():
        stored = base64.b64decode((await client.get(SECRET, *secret))["data"]["kubeconfig"])
        return stored != before and stored

    monkeypatch.setattr(renewal, "_RENEW_AFTER", 0)
    async with (
        installed(hub, client, cluster.namespace, values) as release,
        connect(str(await release.kubeconfig("agent"))) as member,
    ):
        assert f"--hub-secret={secret.name}" in await release.arguments("agent")
        async with running(Renewal(agent, member, cluster, Storage(file, secret)).run()):
            file.write_bytes(await eventually(renewed))
        assert not await member.allowed("get", SECRET, cluster.namespace)
    assert await works(file, cluster)


async def test_a_member_gets_no_token_of_another(hub, agent, cluster, tmp_path):
    await joined(hub, tmp_path / "other", str(other := cluster._replace(name="other")))
    with pytest.raises(Forbidden):
        await issue_token(agent, other, DAY)


async def test_credentials_that_join_did_not_issue_are_left_alone(hub, client, cluster, tmp_path):
    for content in (hub.kubeconfig.read_bytes(), b"[", b"users: [{user: {token: a.b.c}}]"):
        (file := tmp_path / "foreign").write_bytes(content)
        await Renewal(client, client, cluster, Storage(file)).renew_if_due(time.time() + 9999 * DAY)
        assert file.read_bytes() == content
