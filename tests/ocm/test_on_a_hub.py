"""One `kubectl apply` of the output, under a running scheduler."""

import json

import pytest

from tests.ocm.ocm_objects import bound_set, built_in, cluster, placed, requiring
from tests.support.commands import run
from tests.support.kubectl import kubectl_apply
from tests.support.live import Live
from tests.support.schedulers import known, scheduling

CLUSTERS = ["a", "b", "c", "d"]


@pytest.mark.parametrize("shared", [False, True], ids=["profiles in each namespace", "one inventory"])
async def test_applying_the_output_moves_nothing(hub, client, new_namespace, tmp_path, shared):
    team = Live(client, await new_namespace())
    fleet = Live(client, await new_namespace()) if shared else team
    await fleet.join(*CLUSTERS, healthy=True)
    # Without the slices, `big` would go to the largest; without the Members, `picky` would take all.
    policy = {"configurations": [built_in("ResourceAllocatableCPU", 10)]}
    not_eu = requiring(labelSelector={"matchExpressions": [{"key": "eu", "operator": "NotIn", "values": ["1e3"]}]})
    objects = [
        *(cluster(name, cpu=str(size), eu="1e3" if size < 3 else "n") for size, name in enumerate(CLUSTERS, 1)),
        *bound_set(namespace=team.namespace),
        *placed(["a"], name="big", namespace=team.namespace, numberOfClusters=1, prioritizerPolicy=policy),
        *placed(["c", "d"], name="picky", namespace=team.namespace, predicates=[not_eu]),
    ]
    (dump := tmp_path / "ocm.json").write_text(json.dumps(objects))  # 1e3 and n must reach kubectl as text
    converted = run("convert", "-f", dump, *(["--inventory", fleet.namespace] if shared else []))
    assert converted.status == 0, converted.err

    async with scheduling(hub.kubeconfig, team.namespace) as scheduler:
        await known(scheduler, fleet, *CLUSTERS)
        await kubectl_apply(hub, tmp_path, converted.out)
        await team.decided("big", ["a"])
        await team.decided("picky", ["c", "d"])
    # A generation counts the changes of a slice's clusters, and adopting it is none.
    adopted = [each["metadata"] for each in await team.slices()]
    assert [(each["generation"], len(each["ownerReferences"])) for each in adopted] == [(1, 1), (1, 1)]
