import pytest

from placement.api.names import MEMBER_ID_LABEL
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.world import World, namespace

FLEET = [
    namespace("shop", team="web"),
    profile("own", "shop"),
    profile("open", labels={"shared": "yes"}),
    profile("secret"),
]
SHARED = grant("g", namespaces=["shop"], select=[labelled(shared="yes")])

OFFERS = {
    "without a grant only its own": ([], [], "own"),
    "asking is no grant": ([], ["fleet"], ""),
    "a grant to others is none": ([grant("g", namespaces=["bank"])], [], "own"),
    "a grant counts only beside the profiles": ([grant("g", "shop", namespaces=["shop"])], ["fleet"], ""),
    "by name": ([grant("g", namespaces=["shop"])], [], "open own secret"),
    "by label": ([grant("g", namespaceSelector={"matchLabels": {"team": "web"}})], [], "open own secret"),
    "an empty selector grants all": ([grant("g", namespaceSelector={})], [], "open own secret"),
    "select narrows a grant": ([SHARED], [], "open own"),
    "grants add up": ([SHARED, grant("h", namespaces=["shop"], select=[{"names": ["secret"]}])], [], "open own secret"),
    "inventories narrow the offer": ([SHARED], ["fleet"], "open"),
    "an invalid grant admits nobody": ([grant("g", namespaces=["shop"], select=[{"cel": "("}])], [], "own"),
}


@pytest.mark.parametrize(("grants", "inventories", "expected"), OFFERS.values(), ids=OFFERS)
def test_offer(grants, inventories, expected):
    assert World(*FLEET, *grants, placement("p", "shop", inventories=inventories)).chosen("shop/p") == expected.split()


def test_a_cluster_leaves_with_its_grant_or_the_namespaces_label():
    world = World(
        *FLEET, SHARED, grant("h", namespaceSelector={"matchLabels": {"team": "web"}}), placement("p", "shop")
    )
    world.apply(namespace("shop"))
    assert world.chosen("shop/p") == ["open", "own"]
    world.delete(SHARED)
    world.advance(3)
    assert world.chosen("shop/p") == ["own"]


def test_a_grant_that_turns_invalid_turns_nobody_out():
    world = World(*FLEET, SHARED, placement("p", "shop"))
    world.apply(grant("g", namespaces="shop"))
    assert world.chosen("shop/p") == ["open", "own"]


@pytest.mark.parametrize("grants", [[], [SHARED], [grant("g", namespaces="invalid")]])
@pytest.mark.parametrize(
    "spec", [{"count": 9}, {"count": "100%", "inventories": ["fleet"]}, {"select": [{"cel": 'cluster.labels.x == ""'}]}]
)
def test_nothing_names_a_cluster_that_is_not_granted(grants, spec):
    twins = [profile(name, space, labels={MEMBER_ID_LABEL: "m"}) for name, space in [("x", "shop"), ("y", "shop")]]
    world = World(*FLEET, *twins, *grants, placement("p", "shop", **spec))
    world.apply(profile("secret", labels={MEMBER_ID_LABEL: "m"}, healthy=False))
    world.apply(member("secret", taints=[taint("secret-taint")]))
    world.advance(600)
    assert "secret" not in repr([[step.status for step in world.steps], world.events, world.verdicts("shop/p")])


def test_a_twin_that_is_not_granted_cannot_taint():
    twins = [profile(name, space, labels={MEMBER_ID_LABEL: "m"}) for name, space in [("a", "fleet"), ("b", "other")]]
    assert World(*twins, member("b", "other", taints=[taint()]), placement("p")).chosen() == ["a"]


def test_a_twins_taint_is_judged_under_the_twins_own_grant():
    same = {"multicluster.x-k8s.io/inventory-member-id": "n"}
    limited = grant("g", "shared", namespaces=["fleet"], tolerableTaints=["other"])
    tolerant = placement("p", tolerations=[{"key": "k", "operator": "Exists"}])
    world = World(profile("a", labels=same), profile("b"), limited, tolerant)
    world.apply(
        profile("c", "shared", labels=same), member("c", "shared", taints=[{"key": "k", "effect": "NoExecute"}])
    )
    assert world.chosen() == ["b"]
