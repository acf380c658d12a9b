"""The API server refuses what would otherwise widen a selection in silence: a null, and an older CRD."""

import re
from functools import partial

import pytest

from placement.agent.admission import profile_policy
from placement.api import names
from placement.api.base import MAX_CLUSTERS
from placement.api.crds import own_crds
from placement.api.downgrade import downgrade_policy
from placement.api.job import job_policy
from placement.api.nulls import null_policy
from placement.api.policy import POLICY, POLICY_BINDING, SPEC_DEPTH
from placement.kube.errors import Invalid
from placement.kube.resource import CRD
from tests.support.chart import rendered
from tests.support.commands import ROOT
from tests.support.waiting import eventually

NULLS = {
    "spec": None,
    "spec.select": {"select": None},
    "spec.select.names": {"select": [{}, {"names": None}]},
    "spec.select.matchLabels.env": {"select": [{"matchLabels": {"env": None}}]},
    "spec.select.labelSelector.matchLabels": {"select": [{"labelSelector": {"matchLabels": None}}]},
}
DEEPEST = {
    "distribution": "Divide",
    "weights": [{"weight": 1, "match": {"labelSelector": {"matchLabels": {"a": None}}}}],
}


async def refusal(write):
    """A new policy takes a moment to apply."""

    async def attempt():
        try:
            await write(dry_run=True)
        except Invalid as error:
            return str(error)
        return None

    return await eventually(attempt)


def spec_of(crd):
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


@pytest.mark.parametrize("kind", [names.PLACEMENT, names.TEMPLATE, names.GRANT], ids=lambda kind: kind.kind)
async def test_a_null_is_refused_however_the_object_is_written(client, namespace, kind):
    metadata, needed = {"namespace": namespace, "name": "a"}, {"namespaces": ["a"]} if kind == names.GRANT else {}
    cases = {path: spec and needed | spec for path, spec in NULLS.items()}
    if kind == names.PLACEMENT:
        cases |= {"spec.count": {"count": None}, "match.labelSelector.matchLabels.a": {"demand": DEEPEST}}
    stored = await client.create(kind, {"metadata": metadata, "spec": needed})
    for path, spec in cases.items():
        for write in (
            partial(client.create, kind, {"metadata": metadata | {"name": "new"}, "spec": spec}),
            partial(client.apply, kind, {"metadata": metadata | {"name": "new"}, "spec": spec}, field_manager="tests"),
            partial(client.replace, kind, stored | {"spec": spec}),
        ):
            assert f"{path} has no value" in await refusal(write)
    await client.delete(kind, namespace, "a")


async def test_a_crd_can_gain_a_field_and_cannot_lose_one(client):
    for kind, obj in downgrade_policy():
        await client.apply(kind, obj, field_manager=names.SCHEDULER_NAME)
    crd = await client.get(CRD, "", f"{names.PLACEMENT.plural}.{names.GROUP}")
    term = spec_of(crd)["properties"]["demand"]["properties"]["weights"]["items"]["properties"]["match"]["properties"]
    term["newer"] = {"type": "string"}
    await client.replace(CRD, crd, dry_run=True)
    del term["kubernetesVersion"]
    assert "crds.own=false" in await refusal(partial(client.replace, CRD, crd))


def test_the_policies_reach_the_deepest_field():
    def depth(schema):
        schema = schema.get("items", schema)
        inside = [*schema.get("properties", {}).values(), *filter(None, [schema.get("additionalProperties")])]
        return max((1 + depth(each) for each in inside), default=0)

    assert max(depth(spec_of(crd)) for crd in own_crds()) == SPEC_DEPTH


async def test_the_largest_spec_is_let_in_and_can_be_scaled_and_deleted(client, namespace):
    metadata = {"namespace": namespace, "name": "a", "finalizers": ["example.com/wait"]}
    spec = {"select": [{"names": [f"c{n}" for n in range(MAX_CLUSTERS)]}], "demand": {"replicas": 1}}
    await refusal(partial(client.create, names.PLACEMENT, {"metadata": metadata, "spec": None}))
    await client.create(names.PLACEMENT, {"metadata": metadata, "spec": spec})
    await client.patch(names.PLACEMENT, namespace, "a", {"spec": {"replicas": 3}}, subresource="scale")
    await client.delete(names.PLACEMENT, namespace, "a")
    await client.patch(names.PLACEMENT, namespace, "a", {"metadata": {"finalizers": None}})
    assert await client.list(names.PLACEMENT, namespace) == []


def test_the_guides_uninstall_finds_every_policy_whoever_made_it():
    (label,) = re.findall(r"validatingadmissionpolicybindings -l (\S+)", (ROOT / "docs/upgrade.md").read_text())
    made = [obj for _, obj in job_policy() + downgrade_policy() + null_policy() + profile_policy("agent-")]
    charted = [obj for obj in rendered(None) if obj["kind"] in (POLICY.kind, POLICY_BINDING.kind)]
    assert {obj["metadata"]["labels"][label] for obj in made} == {"crds", "nulls", "jobs", "agents"}
    assert {obj["metadata"]["labels"][label] for obj in charted} == {"crds", "nulls", "jobs"}
