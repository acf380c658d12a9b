"""What Flux and `helm --wait` go by: observedGeneration, Ready and Stalled."""

import pytest

from placement.api import names
from tests.support import objects
from tests.support.live import condition
from tests.support.waiting import eventually


async def test_a_placement_is_not_current_until_it_is_decided_and_that_costs_two_writes(live, start, proxy):
    await live.join("a")
    await live.place("web")
    assert (await live.get(names.PLACEMENT, "web"))["status"] == {"observedGeneration": -1}
    async with start():
        await live.reported("web", "Satisfied")
    assert len(proxy.writes("/placement")) == 2


async def test_an_invalid_placement_is_stalled_and_a_suspended_one_is_ready(live, scheduler):
    await live.join("a")
    await live.place("web", select=[{"cel": "cluster.nmae"}])
    await live.place("never", suspend=True)
    await live.reported("web", "InvalidSpec", "Stalled")
    await live.edit("web", select=None)
    await live.reported("web", "Satisfied")
    await live.edit("web", suspend=True)
    for name, ready in (("web", "True"), ("never", "False")):
        await live.reported(name, "Suspended")
        obj = await live.get(names.PLACEMENT, name)
        assert (condition(obj)["status"], condition(obj, "Stalled")) == (ready, {})


@pytest.mark.parametrize(
    ("build", "wrong", "mend"),
    [
        (objects.member, {"labels": {"bad key!": "x"}}, {"labels": None}),
        (objects.grant, {"namespaces": ["x"], "select": [{"cel": "cluster.nmae"}]}, {"select": None}),
    ],
)
async def test_an_invalid_member_or_grant_says_so_until_it_is_mended(live, scheduler, build, wrong, mend):
    obj = build("a", live.namespace, **wrong)
    kind = names.kind_of(obj)

    async def has(*expected):
        found = ((await live.get(kind, "a")).get("status") or {}).get("conditions", ())
        return tuple((it["type"], it["status"]) for it in found) == expected

    await live.create(obj)
    await eventually(lambda: has(("Valid", "False"), ("Stalled", "True")))
    await live.patch(kind, "a", {"spec": mend})
    await eventually(has)
    forged = {
        "type": "Reconciling",
        "status": "True",
        "reason": "R",
        "message": "",
        "lastTransitionTime": objects.LONG_AGO,
    }
    await live.patch(kind, "a", {"status": {"conditions": [forged]}}, subresource="status")
    await eventually(has)
