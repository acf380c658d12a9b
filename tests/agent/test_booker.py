"""Clusters whose ProvisioningRequest API is absent or old. An API server with no nodes stands in for the member."""

import time
from itertools import count
from types import SimpleNamespace

import pytest

from placement.agent.bookings.booker import Booker, Method, Settings
from placement.agent.bookings.holds import CapacityRequests
from placement.agent.bookings.manifests import REQUEST, Style
from placement.agent.bookings.pauses import AT_FIRST, FOR_EVER, delay_of
from placement.agent.capacity import Capacity
from placement.agent.capacity import Settings as RoomSettings
from placement.api.demand import Replica
from placement.api.names import Ref
from placement.api.times import format_time
from placement.decisions.excerpts import Ask, render
from placement.kube.informer import Change
from placement.kube.resource import CRD, EVENT, POD, POD_TEMPLATE
from placement.sandbox.kinds import provisioning_crd
from tests.agent.capacity.objects import pod
from tests.support.cluster import apply_crds
from tests.support.waiting import eventually, running

HERE = Ref("fleet", "here")
NO_ROOM = SimpleNamespace(
    landed=lambda *_: 0,
    waiting=lambda *_: 0,
    has_pods=lambda *_: False,
    keyless=lambda _: {},
    room_for=lambda _: 0,
    report=dict,
    scaling_up=False,
    tolerates_requested=False,
)
TOLERATIONS = [{"key": "gpu", "operator": "Exists"}]


async def booking(client, namespace, method=Method.AUTO, priority_class="system-cluster-critical", **style):
    settings = Settings(method, Style(namespace, priority_class=priority_class, **style))
    booker = Booker(client, HERE, NO_ROOM, settings, on_change=lambda: None)
    demand = {"requests": {"cpu": 1}, "nodeSelector": {"pool": "gpu"}, "tolerations": TOLERATIONS, "provision": True}
    booker.wants.take(render("shop", HERE, {"web": Ask("web", 3, Replica.model_validate(demand).per_replica)}))
    for _ in range(2):
        await booker.reconcile(time.time(), lambda: True)
    (entry,) = booker.report()
    return entry


async def test_without_the_api_it_makes_placeholders_at_once(client, namespace):
    assert (await booking(client, namespace))["state"] == "Pending"
    pods = await client.list(POD, namespace)
    assert [(it["spec"]["nodeSelector"], it["spec"]["tolerations"][:1]) for it in pods] == [
        ({"pool": "gpu"}, TOLERATIONS)
    ] * 3
    await client.delete_all(POD, namespace)


async def test_a_placeholder_is_paused_while_it_is_new_and_while_its_scale_up_lasts(client, namespace):
    await booking(client, namespace)
    now, first = time.time(), (await client.list(POD, namespace))[0]
    about = {key: first["metadata"][key] for key in ("namespace", "name", "uid")}
    event = {"metadata": {"namespace": namespace, "name": "e"}, "involvedObject": about, "reason": "TriggeredScaleUp"}
    await client.create(EVENT, event)
    holds = CapacityRequests(client, HERE, Style(namespace), on_change=lambda: None)

    async def delays(at, scaling_up):
        await holds.read()
        await holds.pause(at, scaling_up=scaling_up)
        return [delay_of(each) for each in await client.list(POD, namespace)]

    async def paused():
        return await delays(now + 60, scaling_up=True) == [FOR_EVER, None, None]

    async with running(holds.run()):
        assert await delays(now - 60, scaling_up=False) == [AT_FIRST] * 3
        await eventually(paused)
        assert await delays(now + 60, scaling_up=False) == [None] * 3
    await client.delete_all(POD, namespace)


async def test_a_new_agent_keeps_a_booking_that_has_no_excerpt_until_it_is_withdrawn(client, namespace):
    entry, now = await booking(client, namespace), time.time()
    booker = Booker(client, HERE, NO_ROOM, Settings(style=Style(namespace)), on_change=lambda: None)
    await booker.resume({"bookings": [entry]})
    for seconds in (0, 3600):
        await booker.reconcile(now + seconds, lambda: True)
    assert (booker.report(), len(await client.list(POD, namespace))) == ([entry], 3)
    booker.wants.take(render("shop", HERE, {"web": None}))
    for seconds in (3600, 3606):
        await booker.reconcile(now + seconds, lambda: True)
    assert (booker.report(), await client.list(POD, namespace)) == ([], [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": Method.REQUESTS}, "does not serve ProvisioningRequests"),
        ({"priority_class": "absent"}, "no PriorityClass"),
    ],
)
async def test_what_the_cluster_refuses_fails_with_the_cause_and_leaves_nothing(client, namespace, options, cause):
    entry = await booking(client, namespace, **options)
    assert (entry["state"], cause in entry["message"], await client.list(POD_TEMPLATE, namespace)) == (
        "Failed",
        True,
        [],
    )


async def test_it_speaks_v1beta1_with_the_class_and_parameters_given(client, namespace):
    await apply_crds(client, [crd := provisioning_crd("v1beta1")])
    try:
        await booking(client, namespace, provisioning_class="own.example.com", parameters={"patience": "long"})
        (request,) = await client.list(REQUEST, namespace)
    finally:
        await client.delete(CRD, "", crd["metadata"]["name"])
    spec = request["spec"]
    assert request["apiVersion"].endswith("/v1beta1")
    assert (spec["provisioningClassName"], spec["parameters"]) == ("own.example.com", {"patience": "long"})


@pytest.mark.parametrize(
    ("fields", "age", "state", "held"),
    [
        ({"on": ""}, 0, "Pending", 0),
        ({}, 0, "Landed", 0),
        ({"namespace": "web"}, 0, "Landed", 0),
        ({"namespace": "other", "labels": {"app.kubernetes.io/name": "web"}}, 0, "Landed", 0),
        ({"namespace": "other"}, 0, "Pending", 3),
        ({"cpu": "2"}, 0, "Pending", 3),
        ({"key": "db"}, 0, "Pending", 3),
        ({"owner": "DaemonSet"}, 0, "Pending", 3),
        ({}, 3600, "Pending", 3),
    ],
    ids=str,
)
async def test_no_node_is_bought_twice_for_pods_that_lack_only_the_label(client, namespace, fields, age, state, held):
    capacity, now = Capacity(client, None, RoomSettings(), on_change=lambda: None), time.time()
    settings = Settings(style=Style(namespace, priority_class="system-cluster-critical"))
    booker = Booker(client, HERE, capacity, settings, on_change=lambda: None)
    replica = Replica.model_validate({"requests": {"cpu": 1}, "provision": True})
    booker.wants.take(render("shop", HERE, {"web": Ask("web", 3, replica.per_replica)}))
    await booker.reconcile(now, lambda: True)
    for name in "abc":
        obj = pod(name, **{"on": "node", "cpu": "1", "memory": "1Gi"} | fields)
        obj["metadata"]["creationTimestamp"] = format_time(now - age)
        capacity._take(Change(POD, Ref.of(obj), obj, 1))
    for seconds in (1, 60):
        await booker.reconcile(now + seconds, lambda: True)
    (entry,) = booker.report()
    assert (entry["state"], len(await client.list(POD, namespace))) == (state, held)
    assert ("lack the label" in entry["message"]) == (state == "Landed")
    assert "web" not in str(capacity.report()["usage"])
    await client.delete_all(POD, namespace)


async def share_and_pods(client, namespace):
    """Gives `after(replicas, **pods)`, which returns the booking's state, its message and how many pods it holds."""
    capacity, clock = Capacity(client, None, RoomSettings(), on_change=lambda: None), count(time.time(), 20)
    settings = Settings(style=Style(namespace, priority_class="system-cluster-critical"))
    booker = Booker(client, HERE, capacity, settings, on_change=lambda: None)
    replica = Replica.model_validate({"requests": {"cpu": 1}, "provision": True}).per_replica

    async def after(replicas, *, restart=False, **pods):
        nonlocal booker
        if restart:
            status = {"bookings": booker.report()}
            await (booker := Booker(client, HERE, capacity, settings, on_change=lambda: None)).resume(status)
        booker.wants.take(render("shop", HERE, {"web": Ask("web", replicas, replica)}))
        for name, fields in pods.items():
            obj = None if fields is None else pod(name, on="node", cpu="1", **fields)
            if obj:
                obj["metadata"]["creationTimestamp"] = format_time(time.time())
            capacity._take(Change(POD, Ref("shop", name), obj, 1))
        for _ in range(2):
            await booker.reconcile(next(clock), lambda: True)
        (entry,) = booker.report()
        return entry["state"], entry["message"], len(await client.list(POD, namespace))

    return after


async def test_a_labelled_pod_shows_that_a_guess_was_wrong_and_the_rest_is_booked(client, namespace):
    after = await share_and_pods(client, namespace)
    assert (await after(3, a={}, b={}, c={}))[::2] == ("Landed", 0)
    assert (await after(3, own={"key": "web"}))[::2] == ("Pending", 2)
    await client.delete_all(POD, namespace)


@pytest.mark.parametrize("restart", [False, True])
async def test_a_workload_whose_labelled_pods_have_ended_is_not_guessed_at(client, namespace, restart):
    after = await share_and_pods(client, namespace)
    assert await after(1, own={"key": "web"}) == ("Landed", "", 0)
    assert await after(1, own=None, a={}, b={}, restart=restart) == ("Landed", "", 0)
    assert (await after(2))[::2] == ("Pending", 2)
    await client.delete_all(POD, namespace)
