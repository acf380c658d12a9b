"""Manifests as `kubectl apply` sends them. The API server drops unknown fields and nulls, which widens a spec."""

import pytest
import yaml

from placement.api import names
from placement.bridges.multikueue.templates import read_template
from tests.support.commands import run
from tests.support.kubectl import kubectl_apply
from tests.support.live import Live
from tests.support.objects import profile
from tests.support.waiting import eventually

DEV = "select: [{matchLabels: {env: dev}}]"
WIDENED = {
    "selct": "selct: [{matchLabels: {env: dev}}]",
    "labelSelecter": "select: [{labelSelecter: {matchLabels: {env: dev}}}]",
    "matchLabels.env": "select: [{matchLabels: {env: }}]",
    "labelSelector.matchLabels.env": "select: [{labelSelector: {matchLabels: {env: }}}]",
    "select[0].names": "select: [{names: }]",
    "select[0].matchLabels": "select: [{matchLabels: }]",
}
"""By the field that the message names."""
MISSPELT = {field: WIDENED[field] for field in ("selct", "labelSelecter")}


def manifest(spec, name="web", kind="Placement"):
    return f"apiVersion: {names.API_VERSION}\nkind: {kind}\nmetadata: {{name: {name}}}\nspec: {{{spec}}}\n"


@pytest.fixture
async def apply(hub, live, scheduler, tmp_path):
    """Without validation, as Argo CD applies."""
    await live.join("a", labels={"env": "prod"})
    await live.join("b", "c", labels={"env": "dev"})
    return lambda *texts: kubectl_apply(hub, tmp_path, "---\n".join(texts), "--validate=false", "-n", live.namespace)


async def warned(live, name, reason):
    async def recorded():
        return (name, reason) in await live.events()

    await eventually(recorded)


async def test_the_short_forms_select_and_a_typed_empty_term_selects_all(apply, live):
    not_dev = "select: [{matchExpressions: [{key: env, operator: NotIn, values: [dev]}]}]"
    await apply(manifest(DEV), manifest(not_dev, "rest"), manifest("select: [{}]", "all"))
    await live.decided("web", ["b", "c"])
    await live.decided("rest", ["a"])
    await live.decided("all", ["a", "b", "c"])


async def test_every_term_keeps_the_short_forms(apply, live):
    term = "{matchLabels: {env: dev}, matchExpressions: [{key: env, operator: Exists}]}"
    shared = f"select: [{term}], tiers: [{term}], prefer: [{{match: {term}}}]"
    demand = f"demand: {{replicas: 2, distribution: Divide, weights: [{{weight: 2, match: {term}}}]}}"
    texts = {
        names.PLACEMENT: manifest(f"{shared}, groups: [{{name: first, match: {term}}}], {demand}"),
        names.TEMPLATE: manifest(shared, kind="PlacementTemplate"),
        names.GRANT: manifest(f"namespaces: [shop], select: [{term}]", kind="InventoryGrant"),
    }
    await apply(*texts.values())
    for kind, text in texts.items():
        assert yaml.safe_dump((await live.get(kind, "web"))["spec"]).count("env") == text.count("env")


async def test_a_new_placement_that_lost_a_field_is_invalid_and_has_no_decision(apply, live):
    await apply(*(manifest(spec, f"p{at}") for at, spec in enumerate(MISSPELT.values())))
    for at, field in enumerate(MISSPELT):
        assert field in (await live.reported(f"p{at}", "InvalidSpec"))["message"]
    assert await live.slices() == []


@pytest.mark.parametrize("field", ["selct", "matchLabels.env", "select[0].matchLabels"])
async def test_an_edit_that_lost_a_field_changes_no_decision_until_it_is_mended(apply, live, cli, tmp_path, field):
    await apply(manifest(DEV))
    await live.decided("web", ["b", "c"])
    await apply(manifest(WIDENED[field]))
    assert field in (await live.reported("web", "InvalidSpec"))["message"]
    assert await live.decision("web") == ["b", "c"]
    (mended := tmp_path / "web.yaml").write_text(manifest("select: [{names: [b]}]"))
    assert (await cli("plan", "--live", "--strict", "-f", mended, "-o", "json")).decisions() == {"web": ["b"]}
    await apply(mended.read_text())
    await live.decided("web", ["b"])


async def test_a_decided_placement_that_lost_a_field_only_gets_an_event(apply, live):
    await apply(manifest(DEV))
    await live.decided("web", ["b", "c"])
    await apply(manifest(f"{DEV}, cuont: 1"))
    await warned(live, "web", "Pruned")
    await live.join("d", labels={"env": "dev"})
    await live.decided("web", ["b", "c", "d"])


async def test_a_grant_that_lost_a_field_offers_nothing(apply, live, cli, client, new_namespace, tmp_path):
    tenant = Live(client, await new_namespace())
    await apply(manifest(f"namespaces: [{tenant.namespace}], {WIDENED['selct']}", "teams", "InventoryGrant"))
    await warned(live, "teams", "InvalidSpec")
    (wish := tmp_path / "wish.yaml").write_text(manifest("").replace("web", f"web, namespace: {tenant.namespace}"))
    assert (await cli("plan", "--live", "-f", wish, "-o", "json")).decisions() == {"web": []}


async def test_a_template_that_lost_a_field_cannot_be_used(apply, live):
    await apply(*(manifest(spec, f"t{at}", "PlacementTemplate") for at, spec in enumerate(MISSPELT.values())))
    for at, field in enumerate(MISSPELT):
        wait = read_template(await live.get(names.TEMPLATE, f"t{at}"))
        assert (wait.reason, field in wait.message) == ("InvalidTemplate", True)


@pytest.mark.parametrize("kind", ["Placement", "PlacementTemplate", "InventoryGrant"])
@pytest.mark.parametrize("field", WIDENED)
def test_plan_refuses_what_the_api_server_would_drop(tmp_path, kind, field):
    tenants = "namespaces: [shop], " if kind == "InventoryGrant" else ""
    (file := tmp_path / "web.yaml").write_text(manifest(tenants + WIDENED[field], kind=kind))
    result = run("plan", "-f", file)
    assert (result.status, field in result.err, result.err.count("\n")) == (2, True, 1), result.err


async def test_twins_in_one_inventory_get_a_warning(live, scheduler):
    await live.create(profile("a", live.namespace, labels={names.MEMBER_ID_LABEL: "one"}))
    await live.place("web")
    await live.decided("web", ["a"])
    await live.create(profile("b", live.namespace, labels={names.MEMBER_ID_LABEL: "one"}))
    await warned(live, "b", "Twin")
    assert await live.decision("web") == ["a"]
