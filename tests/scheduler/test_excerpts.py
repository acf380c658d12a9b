"""What a member's own token sees of the decisions, and that no booking ends without the scheduler's word."""

from contextlib import AsyncExitStack

import pytest

from placement.agent.enrolment import CLUSTER_ROLE, CLUSTER_ROLE_BINDING
from placement.api import names
from placement.api.names import Ref
from placement.api.terms import LabelSelector
from placement.decisions import Incomplete, assemble, excerpts
from placement.kube.connection import connect
from placement.kube.errors import Forbidden
from placement.kube.manager import Election
from placement.scheduler import excerpts as keeper
from tests.agent.rig import joined
from tests.support import objects
from tests.support.proxy import Answer
from tests.support.schedulers import digested
from tests.support.waiting import eventually

POOL = {"name": "all", "nodes": [{"count": 10, "free": {"cpu": 8}}]}


@pytest.fixture(autouse=True)
async def clusters(live):
    await live.join("a", "b")
    for name in "ab":
        await live.create(objects.member(name, live.namespace) | {"status": {"pools": [POOL]}})


async def provision(live, name, cluster="a", replicas=2, **more):
    demand = {"replicas": replicas, "requests": {"cpu": 1}, "provision": True}
    await live.place(name, select=[{"names": [cluster]}], demand=demand, **more)
    await live.decided(name, [cluster])


async def report(live, *placements, namespace=None):
    entry = {"namespace": namespace or live.namespace, "replicas": 2, "state": "Booked", "since": objects.LONG_AGO}
    status = {"bookings": [entry | {"placement": name} for name in placements]}
    await live.patch(names.MEMBER, "a", {"status": status}, subresource="status")


def name_for(live, cluster="a"):
    return excerpts.excerpt_name(Ref(live.namespace, cluster))


async def says(live, shares, cluster="a"):
    """Waits for an excerpt with these shares, where None is a withdrawal; or, without any, for there to be none."""

    async def check():
        obj = await live.get(names.DECISION, name_for(live, cluster))
        assert (obj and {name: ask and ask.replicas for name, ask in (excerpts.read(obj) or {}).items()}) == shares
        return True

    await eventually(check)


async def settled(scheduler, live):
    await digested(scheduler, live)
    await eventually(lambda: scheduler.excerpts.queue.idle)


async def test_a_members_token_reads_its_own_excerpt_and_no_other_decision(hub, live, scheduler, tmp_path):
    await provision(live, "train")
    await provision(live, "secret", "b", 7)
    await says(live, {"train": 2})
    await says(live, {"secret": 7}, "b")
    async with connect(str(await joined(hub, tmp_path / "a", f"{live.namespace}/a"))) as agent:
        (own,) = await agent.list(names.DECISION, field_selector=f"metadata.name={name_for(live)}")
        assert ("train" in str(own), "secret" in str(own)) == (True, False)
        for selector in ("", "metadata.name=train-0", f"metadata.name={name_for(live, 'b')}"):
            for namespace in ("", live.namespace):
                with pytest.raises(Forbidden):
                    await agent.list(names.DECISION, namespace, field_selector=selector)


async def test_joining_again_takes_away_a_stored_right_to_read_every_decision(hub, client, live, tmp_path):
    name, reads = f"placement:agent:{live.namespace}:a", {"resources": [names.DECISION.plural], "verbs": ["list"]}
    await client.create(CLUSTER_ROLE, {"metadata": {"name": name}, "rules": [reads | {"apiGroups": ["*"]}]})
    binding = {
        "metadata": {"name": name},
        "roleRef": {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.kind, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": live.namespace, "name": "placement-agent-a"}],
    }
    await client.create(CLUSTER_ROLE_BINDING, binding)
    async with connect(str(await joined(hub, tmp_path / "a", f"{live.namespace}/a"))) as agent:
        assert not await agent.allowed("list", names.DECISION)


async def test_no_consumer_takes_an_excerpt_for_a_decision(live, scheduler):
    await provision(live, "train")
    await says(live, {"train": 2})
    excerpt = await live.get(names.DECISION, name_for(live))
    assert (excerpt["metadata"].get("labels"), excerpt["decisions"]) == (None, [])
    assert [each.name for each in assemble(await live.slices())] == ["a"]
    with pytest.raises(Incomplete):
        assemble([excerpt])


async def test_only_provisioning_costs_a_write_and_a_restart_costs_none(live, start, proxy):
    async with start() as scheduler:
        await live.place("plain")
        await live.place("sized", demand={"requests": {"cpu": 1}})
        await settled(scheduler, live)
        assert len(proxy.writes("placementdecisions")) == 2
        await provision(live, "train")
        await says(live, {"train": 2})
    written = len(proxy.writes("placementdecisions"))
    async with start() as scheduler:
        await settled(scheduler, live)
    assert len(proxy.writes("placementdecisions")) == written


async def test_a_withdrawal_stays_until_the_member_drops_the_booking(live, scheduler):
    await provision(live, "train")
    await live.edit("train", demand={"replicas": 3})
    await says(live, {"train": 3})
    await report(live, "train")
    await live.delete(names.PLACEMENT, "train")
    await settled(scheduler, live)
    await says(live, {"train": None})
    await report(live)
    await says(live, None)


async def test_what_a_crash_or_an_upgrade_left_unwritten_is_written_at_the_start(live, start, proxy):
    refusal = proxy.add(Answer(500), method="POST", when=lambda seen: excerpts.WRITER.encode() in seen.body)
    async with start():
        await provision(live, "train")
        await eventually(lambda: refusal.hits)
    await says(live, None)
    await report(live, "train", "deleted-meanwhile")
    proxy.clear()
    async with start():
        await says(live, {"train": 2, "deleted-meanwhile": None})


async def test_a_standby_queues_nothing_and_catches_up_when_it_leads(live, start, proxy):
    election = Election((live.namespace, "scheduler"), 15)
    refusal = proxy.add(Answer(500), method="POST", when=lambda seen: excerpts.WRITER.encode() in seen.body)
    async with AsyncExitStack() as later:
        async with start(election=election):
            await provision(live, "train")
            await eventually(lambda: refusal.hits)
            standby = await later.enter_async_context(start(election=election))
            await eventually(lambda: standby.hub.slices.of(Ref(live.namespace, "train")))
            assert standby.excerpts.queue.idle
        proxy.clear()
        await says(live, {"train": 2})


async def test_schedulers_that_share_a_namespace_agree_on_its_excerpt(live, start):
    shards = [LabelSelector.model_validate({"matchLabels": {"shard": name}}) for name in "xy"]
    async with start(selector=shards[0]) as first, start(selector=shards[1]) as second:
        for name in "xy":
            await provision(live, name, labels={"shard": name})
        for scheduler in (first, second):
            await settled(scheduler, live)
        await says(live, {"x": 2, "y": 2})


async def test_an_edited_or_deleted_excerpt_is_restored(live, scheduler):
    await provision(live, "train")
    await says(live, {"train": 2})
    await live.patch(names.DECISION, name_for(live), {"metadata": {"annotations": None}})
    await says(live, {"train": 2})
    await live.delete(names.DECISION, name_for(live))
    await says(live, {"train": 2})


async def test_a_slice_that_waits_to_be_restored_withdraws_nothing(live, scheduler, proxy):
    await provision(live, "train")
    await report(live, "train")
    await says(live, {"train": 2})
    refusal = proxy.add(Answer(500), method="POST", when=lambda seen: b"train-0" in seen.body)
    await live.delete(names.DECISION, "train-0")
    await eventually(lambda: refusal.hits > 1)
    assert proxy.writes(name_for(live)) == []


async def test_a_namespace_that_is_being_deleted_withdraws_its_bookings(client, live, scheduler):
    await provision(live, "train")
    await says(live, {"train": 2})
    await client.delete(names.NAMESPACE, "", live.namespace)
    await says(live, {"train": None})


async def test_a_members_report_puts_nothing_into_a_namespace_without_a_grant(client, live, start, new_namespace):
    stranger = await new_namespace()
    await report(live, "guess", namespace=stranger)
    async with start(stranger) as scheduler:
        await settled(scheduler, live)
    assert await client.list(names.DECISION, stranger) == []


async def test_a_full_excerpt_keeps_the_bookings_that_it_has(live, scheduler, monkeypatch):
    await provision(live, "train")
    await says(live, {"train": 2})
    (entry,) = excerpts.read(await live.get(names.DECISION, name_for(live))).items()
    monkeypatch.setattr(keeper, "_MAX_BYTES", excerpts.size_of(*entry))
    await provision(live, "new")
    await settled(scheduler, live)
    await says(live, {"train": 2})
    await live.delete(names.PLACEMENT, "train")
    await says(live, {"new": 2})
