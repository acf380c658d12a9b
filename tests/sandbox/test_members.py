"""One member serves all of these. Its autoscaler is stepped by hand, so that each step can be looked at."""

import secrets
from contextlib import suppress

import pytest
import pytest_asyncio
import yaml

from placement.api.names import Ref
from placement.kube.errors import Forbidden
from placement.kube.resource import CONFIG_MAP, NODE, POD, POD_TEMPLATE, BuiltIn
from placement.sandbox.autoscaler import CONTROLS, SimulatedAutoscaler, Spelling
from placement.sandbox.autoscaler.requests import ATOMIC, CHECK
from placement.sandbox.autoscaler.status import STATUS
from placement.sandbox.fake_nodes import POOL_ANNOTATION, default_templates, node_pools, pool_of, readiness, taints_of
from placement.sandbox.kinds import PROVISIONING_REQUEST
from placement.sandbox.members import member_cluster
from tests.support.waiting import eventually

pytestmark = pytest.mark.asyncio(loop_scope="module")

PRIORITY_CLASS = BuiltIn("scheduling.k8s.io", "PriorityClass", "priorityclasses")
WHOLE_NODE = {"containers": [{"name": "app", "image": "example", "resources": {"limits": {"nvidia.com/gpu": 8}}}]}
ACCEPTED, NOT_FOUND = "Accepted=True/Accepted", "Provisioned=False/CapacityIsNotFound"
FOUND, PROVISIONED = "Provisioned=True/CapacityIsFound", "Provisioned=True/CapacityIsProvisioned"


class Rig:
    def __init__(self, member):
        self.client, self.kubelet = member.client, member.kubelet
        self.autoscaler = SimulatedAutoscaler("test", member.client, node_pools(default_templates()))

    async def request(self, count, provisioning_class=ATOMIC, template=True, **parameters):
        name = f"r{secrets.token_hex(4)}"
        if template:
            await self.client.create(POD_TEMPLATE, {"metadata": {"name": name}, "template": {"spec": WHOLE_NODE}})
        pod_sets = [{"count": count, "podTemplateRef": {"name": name}}]
        spec = {"provisioningClassName": provisioning_class, "podSets": pod_sets, "parameters": parameters}
        await self.client.create(PROVISIONING_REQUEST, {"metadata": {"name": name}, "spec": spec})
        return name

    async def pod(self, annotations=None, **spec):
        metadata = {"generateName": "pod-", "annotations": annotations}
        return Ref.of(await self.client.create(POD, {"metadata": metadata, "spec": WHOLE_NODE | spec}))

    async def until(self, pod, word):
        async def shown():
            return word in str((await self.client.get(POD, *pod))["status"])

        await eventually(shown)

    async def step(self, request):
        """The request's conditions after one more pass."""
        await self.autoscaler.run_once()
        status = (await self.client.get(PROVISIONING_REQUEST, "", request)).get("status", {})
        return ["{type}={status}/{reason}".format_map(each) for each in status.get("conditions", ())]

    async def nodes(self):
        return [node for node in await self.client.list(NODE) if pool_of(node) == "gpu"]

    async def started(self):
        return all(readiness(node) == "True" and not taints_of(node) for node in await self.nodes())

    async def scale_up_status(self):
        status = yaml.safe_load((await self.client.get(CONFIG_MAP, *STATUS))["data"]["status"])
        return next(group["scaleUp"]["status"] for group in status["nodeGroups"] if group["name"] == "gpu")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def member():
    async with member_cluster("test", autoscaler=False, provisioning_api="v1beta1") as started:
        yield started


@pytest_asyncio.fixture(loop_scope="module")
async def rig(member):
    rig = Rig(member)
    await rig.autoscaler.start()
    yield rig
    member.kubelet.starts_nodes = True
    for kind in (PROVISIONING_REQUEST, POD):
        await rig.client.delete_all(kind, "default")
    await rig.client.delete(CONFIG_MAP, *CONTROLS)
    for node in await rig.nodes():
        await rig.client.delete(NODE, "", node["metadata"]["name"])
    await rig.client.create(NODE, node_pools(default_templates())[1].node())
    await eventually(rig.started)


ANSWERS = {
    "what fits is found": ({"count": 1}, [ACCEPTED, FOUND], 1),
    "what does not fit brings nodes": ({"count": 3}, [ACCEPTED, PROVISIONED], 3),
    "all or nothing, and noRetry is ignored": ({"count": 5, "noRetry": "true"}, [ACCEPTED, NOT_FOUND], 1),
    "a check adds no node": ({"count": 2, "provisioning_class": CHECK}, [ACCEPTED, NOT_FOUND], 1),
    "a check with noRetry fails": (
        {"count": 2, "provisioning_class": CHECK, "noRetry": "true"},
        [ACCEPTED, "Failed=True/CapacityIsNotFound"],
        1,
    ),
    "a missing template fails unaccepted": ({"count": 1, "template": False}, ["Failed=True/FailedToCreatePods"], 1),
    "an unknown class gets no answer": ({"count": 1, "provisioning_class": "other.example"}, [], 1),
}


@pytest.mark.parametrize(("request_", "conditions", "nodes"), ANSWERS.values(), ids=ANSWERS)
async def test_the_answer_to_a_request(rig, request_, conditions, nodes):
    assert await rig.step(await rig.request(**request_)) == conditions
    assert len(await rig.nodes()) == nodes


async def test_a_booking_holds_its_nodes_against_other_requests_and_scale_down_until_it_expires(rig):
    booked = await rig.request(4)
    await rig.step(booked)
    await eventually(rig.started)
    assert await rig.step(await rig.request(1)) == [ACCEPTED, NOT_FOUND]
    assert not any(map(taints_of, await rig.nodes()))
    rig.autoscaler.pace.booking = 0
    assert await rig.step(booked) == [ACCEPTED, PROVISIONED, "BookingExpired=True/CapacityReservationTimeExpired"]
    assert sum(bool(taints_of(node)) for node in await rig.nodes()) == 3


async def test_a_booking_fails_without_its_template(rig):
    await rig.step(booked := await rig.request(1))
    await rig.client.delete(POD_TEMPLATE, "", booked)
    assert await rig.step(booked) == [ACCEPTED, FOUND, "Failed=True/FailedToBookCapacity"]


async def test_annotated_pods_run_consume_the_booking_and_go_when_deleted(rig):
    await rig.step(booked := await rig.request(1))
    await rig.until(pod := await rig.pod({"autoscaling.x-k8s.io/consume-provisioning-request": booked}), "Running")
    assert await rig.step(booked) == [ACCEPTED, FOUND, "BookingExpired=True/CapacityBookingConsumed"]
    await rig.client.delete(POD, *pod)

    async def gone():
        return not await rig.client.list(POD)

    await eventually(gone)


async def test_a_user_runs_it_out_of_stock_and_restocks_it(rig):
    await rig.client.patch(CONFIG_MAP, *CONTROLS, {"data": {"outOfStock": "true", "taints": "no such"}})
    await rig.autoscaler.run_once()
    assert await rig.scale_up_status() == "NoActivity"
    assert await rig.step(request := await rig.request(2)) == [ACCEPTED, NOT_FOUND]
    assert (await rig.scale_up_status(), len(await rig.nodes())) == ("Backoff", 1)
    await rig.client.patch(CONFIG_MAP, *CONTROLS, {"data": {"outOfStock": "false"}})
    assert await rig.step(request) == [ACCEPTED, PROVISIONED]


async def test_nodes_that_never_start_leave_the_request_provisioned_and_the_pool_in_backoff(rig):
    rig.kubelet.starts_nodes = False
    await rig.step(request := await rig.request(2))
    assert await rig.scale_up_status() == "InProgress"
    rig.autoscaler.pace.node_start = 0
    assert (await rig.step(request), await rig.scale_up_status()) == ([ACCEPTED, PROVISIONED], "Backoff")


async def test_told_to_ignore_requests_it_grows_only_for_pods_at_or_above_the_cutoff(rig):
    rig.autoscaler.ignores_requests = True
    await rig.until(await rig.pod(), "Running")
    pods = [await rig.pod({"cluster-autoscaler.kubernetes.io/consume-provisioning-request": "none"})]
    for name, value in (("below", -11), ("at", -10)):
        await rig.client.create(PRIORITY_CLASS, {"metadata": {"name": name}, "value": value})

        async def admitted(name=name):
            with suppress(Forbidden):  # until admission has seen the class
                return await rig.pod(priorityClassName=name)

        pods.append(await eventually(admitted))
    for pod in pods:
        await rig.until(pod, "Unschedulable")
    assert await rig.step(await rig.request(1)) == []
    assert len(await rig.nodes()) == 2


OLD, NEW = "ToBeDeletedByClusterAutoscaler", "to-be-deleted.cluster-autoscaler.kubernetes.io"


@pytest.mark.parametrize(("spelling", "keys"), [("old", [OLD]), ("new", [NEW]), ("both", [OLD, NEW])])
async def test_an_unneeded_node_is_a_candidate_then_tainted_then_deleted(rig, spelling, keys):
    async def taints_after_a_pass():
        await rig.autoscaler.run_once()
        return [(each["key"].partition("/")[0], each["effect"]) for it in await rig.nodes() for each in taints_of(it)]

    rig.autoscaler.taints, rig.autoscaler.pace.unneeded, rig.autoscaler.pace.deletion = Spelling(spelling), 0, 0
    await rig.client.create(NODE, node_pools(default_templates())[1].node())
    await eventually(rig.started)
    candidate = await taints_after_a_pass()
    assert [effect for _, effect in candidate] == ["PreferNoSchedule"] * len(keys)
    assert await taints_after_a_pass() == candidate + [(key, "NoSchedule") for key in keys]
    assert (await taints_after_a_pass(), len(await rig.nodes())) == ([], 1)


async def test_a_node_without_the_fake_annotation_is_never_touched(rig):
    rig.autoscaler.pace.unneeded = rig.autoscaler.pace.deletion = 0
    real = await rig.client.create(NODE, {"metadata": {"name": "real", "annotations": {POOL_ANNOTATION: "gpu"}}})
    await rig.client.create(NODE, node_pools(default_templates())[1].node())
    await eventually(rig.started)
    for _ in range(3):
        await rig.autoscaler.run_once()
    assert (await rig.client.get(NODE, "", "real"), len(await rig.nodes())) == (real, 1)
