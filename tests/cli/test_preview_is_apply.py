"""`plan --live --base` against the real kubectl and the real scheduler."""

import asyncio
import random
import time

import pytest
import yaml

from placement.api import names
from placement.api.status import held_losses
from placement.cli.inputs import from_hub
from placement.engine.filters import outage, review
from placement.hub.applying import content_of, key_of
from tests.cli.trees import changed, first_tree
from tests.support.commands import run_on, write
from tests.support.kubectl import kubectl, kubectl_apply
from tests.support.live import Live, condition
from tests.support.schedulers import digested, scheduling

QUICK = (1, 15, 20)
"""Each has losses, and the last is applied on the server."""
SEEDS = [pytest.param(seed, marks=() if seed in QUICK else pytest.mark.slow) for seed in range(30)]
KINDS = (names.PROFILE, names.MEMBER, names.GRANT, names.PLACEMENT)


def outcome(placement):
    status = placement["status"]
    held = {cluster for entry in held_losses(status) for cluster in entry["clusters"]}
    shares = {f"{it['clusterNamespace']}/{it['clusterName']}": int(it.get("replicas", 0)) for it in status["decisions"]}
    return shares, held, condition(placement)["reason"]


async def scheduled(hub, *sides):
    async with scheduling(hub.kubeconfig, *(each.namespace for each in sides)) as scheduler:
        for side in sides:
            await digested(scheduler, side)
    found = [obj for side in sides for obj in await side.client.list(names.PLACEMENT, side.namespace)]
    return {str(names.Ref.of(obj)): outcome(obj) for obj in found}


async def drift(rng, tree, fleet, shop):
    """What controllers and people do beside git."""
    for (kind, name), obj in tree.items():
        if kind == "profile" and rng.random() < 0.4:
            await fleet.relabel(name, owner="ops")
        if kind == "profile" and rng.random() < 0.3:
            await fleet.set_health(name, rng.random() < 0.6)
        if kind == "placement" and obj["metadata"]["namespace"] == shop.namespace and rng.random() < 0.2:
            await shop.edit(name, count=2)


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_preview_is_what_applying_does(hub, client, new_namespace, tmp_path, monkeypatch, seed):
    for module in (outage, review):
        monkeypatch.setattr(module, "SETTLE_SECONDS", 0)
    rng, fleet, shop = random.Random(seed), Live(client, await new_namespace()), Live(client, await new_namespace())
    ours, flags = (fleet.namespace, shop.namespace), ["--server-side", "--force-conflicts"] * (seed % 3 == 2)
    old = first_tree(rng, *ours)
    new = changed(rng, old, *ours)
    if flags:  # a null means another thing there
        new = {key: old[key] if "labels: null" in yaml.safe_dump(obj) else obj for key, obj in new.items()}
    base, files = write(tmp_path / "base.yaml", *old.values()), write(tmp_path / "new.yaml", *new.values())
    await kubectl_apply(hub, tmp_path, base.read_text(), *flags)
    await drift(rng, old, fleet, shop)
    before = await scheduled(hub, fleet, shop)

    result = await run_on(hub.kubeconfig, "plan", "--live", "-A", "--base", base, "-f", files, "-o", "json")
    inputs = await asyncio.to_thread(from_hub, None, str(hub.kubeconfig), None, time.time(), [str(files)], [str(base)])

    await kubectl_apply(hub, tmp_path, files.read_text(), *flags)
    if pruned := {key_of(it): it for it in old.values() if key_of(it) not in set(map(key_of, new.values()))}:
        await kubectl(hub, tmp_path, "delete", yaml.safe_dump_all(pruned.values()), "--wait=false")
    for kind, ref in pruned:  # nothing collects garbage here
        if kind == names.PLACEMENT:
            await client.delete_all(
                names.DECISION, ref.namespace, label_selector=f"{names.DECISION_KEY_LABEL}={ref.name}"
            )
    stored = [obj for kind in KINDS for name in ours for obj in await client.list(kind, name)]
    foreseen = {key: obj for key, obj in inputs.objects.items() if key[0] in KINDS and key[1].namespace in ours}
    assert {key: content_of(obj) for key, obj in foreseen.items()} == {key_of(it): content_of(it) for it in stored}

    after = await scheduled(hub, fleet, shop)
    items = [it for it in result.json()["items"] if it["kind"] == "Placement" and it["metadata"]["namespace"] in ours]
    assert {str(names.Ref.of(obj)): outcome(obj) for obj in items} == after
    lost = set()
    for name, (shares, held, _) in before.items():
        now, now_held, _ = after.get(name, ({}, set(), None))
        lost |= {(name, it) for it in shares if now.get(it, -1) < shares[it] or it in now_held - held}
    named = {(it["placement"], it["cluster"]) for it in result.json()["diff"]["moves"] if it["loss"]}
    assert lost <= named
    assert all(cluster in after[name][1] for name, cluster in named - lost if name in before)
