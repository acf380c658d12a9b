"""What is carried over, what is warned about, and what is refused."""

import pytest

from placement.api.times import parse_time
from placement.convert.ocm.terms import HAS_MEMBER
from placement.hub.offline import hub_of, settle
from tests.ocm.ocm_objects import (
    A_MINUTE_AGO,
    GROUP,
    NOW,
    UNAVAILABLE,
    UNREACHABLE,
    add_on_score,
    bound_set,
    built_in,
    cel,
    cluster,
    placed,
    requiring,
)
from tests.support import objects
from tests.support.commands import run, write

FLEET = [
    cluster("a", env="prod", claims={"cloud": "aws"}, cpu="4"),
    cluster("b", env="prod", claims={"cloud": "gcp"}, cpu="8"),
    cluster("c", env="dev", cpu="16"),
    cluster("x", "other", env="prod"),
    *bound_set(),
]
ALL = ["a", "b", "c"]
ADD_ON = {"scoreCoordinate": {"type": "AddOn", "addOn": {"resourceName": "usage", "scoreName": "free"}}}


@pytest.fixture
def convert(tmp_path):
    def convert(*objects, flags=()):
        dump = write(tmp_path / "ocm.yaml", *objects)
        return run("convert", "-f", dump, "--now", NOW, "-o", "json", *flags)

    return convert


def spec_of(result, kind="Placement"):
    return {each["metadata"]["name"]: each["spec"] for each in result.json()["items"] if each["kind"] == kind}


def slices_of(result):
    slices = [each for each in result.json()["items"] if each["kind"] == "PlacementDecision"]
    return [[entry["clusterProfileRef"]["name"] for entry in each["decisions"]] for each in slices]


def claim(operator, *values):
    return requiring(claimSelector={"matchExpressions": [{"key": "cloud", "operator": operator, "values": values}]})


CLAIMS = "managedCluster.status.clusterClaims"
SELECTIONS = {
    "no predicate": ([], ALL),
    "an empty predicate among others": ([claim("In", "aws"), {}], ALL),
    "labels": ([requiring(labelSelector={"matchLabels": {"env": "prod"}})], ["a", "b"]),
    "predicates are ORed": ([claim("In", "aws"), claim("DoesNotExist")], ["a", "c"]),
    "NotIn takes an absent claim": ([claim("NotIn", "aws")], ["b", "c"]),
    "CEL over labels": (cel('managedCluster.metadata.labels["env"] == "dev"'), ["c"]),
    "expressions are ANDed": (
        cel('managedCluster.metadata.name == "a" || true // any', 'managedCluster.metadata.labels.env != "prod"'),
        ["c"],
    ),
    "CEL over claims": (cel(f'{CLAIMS}.exists(c, c.name == "cloud" && c.value.startsWith("g"))'), ["b"]),
    "CEL over the version": (cel('managedCluster.status.version.kubernetes.matches("^v1.33")'), ALL),
    "text is not rewritten": (cel("""managedCluster.metadata.name in 'managedCluster.spec,b'.split(",")"""), ["b"]),
}


@pytest.mark.parametrize("flags", [(), ("--inventory", "fleet"), ("--inventory", "shop")], ids=str)
@pytest.mark.parametrize("case", SELECTIONS)
def test_a_selection_keeps_its_meaning(convert, case, flags):
    predicates, selected = SELECTIONS[case]
    assert slices_of(convert(*FLEET, *placed(selected, predicates=predicates), flags=flags)) == [selected]


def test_sets_are_united_and_only_bound_ones_count(convert):
    sets = [*bound_set("dev", selector={"matchLabels": {"env": "dev"}}), *bound_set("other")]
    result = convert(*FLEET, *sets, *placed(["c", "x"], clusterSets=["dev", "other", "gone"]))
    assert slices_of(result) == [["c", "x"]]
    assert "spec.clusterSets[2]: left out" in result.err


def test_one_inventory_gets_a_grant_for_each_set_and_placements_come_last(convert):
    result = convert(*FLEET, *bound_set("other", "lab"), *placed(ALL), flags=["--inventory", "fleet"])
    kinds = [each["kind"] for each in result.json()["items"]]
    assert kinds == ["Member"] * 4 + ["InventoryGrant"] * 2 + ["PlacementDecision", "Placement"]
    assert spec_of(result, "InventoryGrant") == {
        f"ocm-{name}": {"namespaces": [namespace], "select": [objects.labelled(**{f"{GROUP}/clusterset": name})]}
        for name, namespace in (("prod", "shop"), ("other", "lab"))
    }


def test_incumbents_stay_whatever_the_scores_and_negative_weights_turn_the_order(convert):
    policy = {"configurations": [built_in("ResourceAllocatableCPU", 9), built_in("ResourceAllocatableCPU", -3)]}
    result = convert(*FLEET, *placed(["c"], numberOfClusters=1, prioritizerPolicy=policy))
    size = "allocatable.open-cluster-management.io/cpu"
    assert slices_of(result) == [["c"]]
    assert spec_of(result)["web"]["prefer"] == [
        {"weight": 1, "strategy": "FewestPlacements"},
        {"weight": 3, "property": size, "order": "Lowest"},
    ]
    assert spec_of(result, "Member")["c"]["properties"] == {size: "16"}


def test_add_on_weights_add_up_and_expired_scores_are_not_copied(convert):
    policy = {"mode": "Exact", "configurations": [ADD_ON, ADD_ON]}
    scores = [add_on_score("a", -40), add_on_score("b", 90, A_MINUTE_AGO)]
    result = convert(*FLEET, *scores, *placed(["a"], numberOfClusters=1, prioritizerPolicy=policy))
    (preference,), members = spec_of(result)["web"]["prefer"], spec_of(result, "Member")
    assert (preference["weight"], members["a"]["properties"]) == (2, {preference["property"]: "-40"})
    assert "properties" not in members["b"]


@pytest.mark.parametrize(
    ("scores", "weight", "count", "chosen"),
    [
        ({"a": (30, A_MINUTE_AGO), "b": (40,), "c": (50,)}, 1, 2, ["b", "c"]),
        ({"a": (30, A_MINUTE_AGO), "b": (40,), "c": (50,)}, -1, 1, ["a"]),
        ({"a": (-10,), "c": (-50,)}, 1, 1, ["b"]),
        ({"a": (-10,), "c": (50,)}, -1, 2, ["a", "b"]),
    ],
)
def test_a_missing_or_expired_add_on_score_counts_as_zero(convert, scores, weight, count, chosen):
    given = [add_on_score(name, *score) for name, score in scores.items()]
    assert chosen_afresh(convert, given, count, ADD_ON | {"weight": weight}) == chosen


def test_add_on_scores_are_not_stretched_between_the_best_and_the_worst(convert):
    scores = [add_on_score("a", 10), add_on_score("b", 4), add_on_score("c", 0)]
    by_cpu = {"scoreCoordinate": {"type": "BuiltIn", "builtIn": "ResourceAllocatableCPU"}}
    # In OCM a has 3 * 10 - 100 points, and c has 100.
    assert chosen_afresh(convert, scores, 1, ADD_ON | {"weight": 3}, by_cpu) == ["c"]


def chosen_afresh(convert, scores, count, *configurations):
    policy = {"mode": "Exact", "configurations": list(configurations)}
    web = placed([], numberOfClusters=count, prioritizerPolicy=policy)[0]
    del web["status"]
    output = convert(*FLEET, *scores, web).json()["items"]
    wanted = [each for each in output if each["kind"] != "PlacementDecision"]
    hub = hub_of([*wanted, *(objects.profile(name, "shop") for name in ALL)])
    (step,) = settle(hub, parse_time(NOW)).values()
    return sorted(ref.name for ref in step.result.decision.clusters)


def test_noselect_evicts_and_noselectifnew_spares_and_health_taints_are_not_copied(convert):
    fleet = [
        cluster("a", taints=[{"key": "k", "effect": "NoSelectIfNew"}]),
        cluster("b", taints=[{"key": "k", "effect": "NoSelect"}]),
        cluster("c", down_since=A_MINUTE_AGO),
    ]
    members = spec_of(convert(*fleet, *bound_set(), *placed(["a"])), "Member")
    effects = {name: [taint["effect"] for taint in spec.get("taints", ())] for name, spec in members.items()}
    assert effects == {"a": ["NoSchedule"], "b": ["NoExecute"], "c": []}


def test_a_cluster_that_never_reported_is_cordoned_so_that_it_does_not_join(convert):
    silent = cluster("new", down_since=A_MINUTE_AGO) | {"status": {}}
    result = convert(*FLEET, silent, *placed(ALL))
    assert spec_of(result, "Member")["new"]["taints"] == [
        objects.taint("placement.multicluster.dev/cordon", "NoSchedule")
    ]


@pytest.mark.parametrize(
    ("seconds", "failover", "moves_later"), [(None, {"enabled": False}, False), (900, {"afterSeconds": 900}, True)]
)
def test_tolerated_ill_health_becomes_failover(convert, seconds, failover, moves_later):
    tolerations = [
        {"key": key, "operator": "Exists", "tolerationSeconds": seconds} for key in (UNREACHABLE, UNAVAILABLE)
    ]
    down = cluster("down", down_since=A_MINUTE_AGO)
    result = convert(*FLEET, down, *placed(["down"], numberOfClusters=1, tolerations=tolerations))
    assert spec_of(result)["web"]["failover"] == failover
    assert ("spec.tolerations: down would leave once the time" in result.err) == moves_later


def test_waves_are_kept_and_a_large_one_is_cut_into_slices(convert):
    rest = [f"n{number:03}" for number in range(130)]
    canary = {"groupName": "canary", "groupClusterSelector": {"labelSelector": {"matchLabels": {"ring": "0"}}}}
    strategy = {"groupStrategy": {"decisionGroups": [canary], "clustersPerDecisionGroup": 120}}
    placement = placed(("canary", ["z"]), rest[:120], rest[120:], decisionStrategy=strategy)
    result = convert(cluster("z", ring="0"), *map(cluster, rest), *bound_set(), *placement)
    slices = slices_of(result)
    assert (slices[0], slices[1] + slices[2], slices[3]) == (["z"], rest[:120], rest[120:])
    assert "change wave" not in result.err


def scored(*configurations, **policy):
    return {"numberOfClusters": 3, "prioritizerPolicy": {"configurations": configurations, **policy}}


WARNINGS = {
    "spec.spreadPolicy: left out": {"spreadPolicy": {"spreadConstraints": [{"topologyKey": "env"}]}},
    "spec.sortBy: left out": {"sortBy": "Score"},
    "configurations[0]: left out: no strategy": scored(built_in("Balance", -1)),
    "configurations[0]: Steady has no weight": scored(built_in("Steady", -5)),
    "spec.prioritizerPolicy: Steady has no weight": scored(mode="Exact"),
    "spec.prioritizerPolicy: left out": scored(built_in("Steady", 3)) | {"numberOfClusters": None},
    "spec.tolerations[0]: has no key": {"tolerations": [{"operator": "Exists"}]},
    "unavailable and unreachable alike": {"tolerations": [{"key": UNREACHABLE}]},
    "spec.tolerations[0]: left out": {"tolerations": [{"key": UNREACHABLE, "effect": "NoSelectIfNew"}]},
    "tolerationSeconds: lets a selected": {"tolerations": [{"key": "k", "tolerationSeconds": -1}]},
    "tolerationSeconds: left out": {"tolerations": [{"key": "k", "effect": "NoSelectIfNew", "tolerationSeconds": 5}]},
    "groupName: becomes group-0": {"decisionStrategy": {"groupStrategy": {"decisionGroups": [{}]}}},
}


@pytest.mark.parametrize("warning", WARNINGS)
def test_what_changes_its_meaning_is_warned_about(convert, warning):
    result = convert(*FLEET, *placed(ALL, **WARNINGS[warning]))
    assert slices_of(result) == [ALL]
    assert warning in result.err


def with_fields(part, **fields):
    placement, *decisions = placed(ALL)
    return [placement | {part: placement[part] | fields}, *decisions]


MISCONFIGURED = [{"type": "PlacementMisconfigured", "status": "True", "message": "a typo"}]
REFUSALS = {
    "spec.predicates: c would leave": placed(ALL, predicates=[claim("Exists")]),
    "spec.predicates: c would join": placed(["a", "b"]),
    "spec.numberOfClusters: a, b would join": placed(["c"], numberOfClusters=3),
    "would leave (beyond count)": placed(ALL, numberOfClusters=2),
    "spec.clusterSets: gone would leave (no ClusterProfile": placed([*ALL, "gone"]),
    "spec.tolerations: t would leave": [
        cluster("t", taints=[{"key": "k", "effect": "NoSelect"}]),
        *placed([*ALL, "t"]),
    ],
    "spec.clusterSets: the input binds no": placed([], clusterSets=["other"]),
    "spec.numberOfClusters: must be greater": placed([], numberOfClusters=-1),
    "spec.predicate: unknown field; did you mean predicates?": placed(ALL, predicate=[]),
    "celExpressions[0]: managedCluster.scores has no": placed(ALL, predicates=cel('managedCluster.scores("x") == []')),
    "a converted term can test the version with kubernetesVersion": placed(
        ALL, predicates=cel("true", 'semver("1.0.0").major() == 1')
    ),
    "scoreCoordinate: is misconfigured": placed([], **scored(built_in("Spread", 1))),
    "spec.tolerations[0]: is misconfigured": placed([], tolerations=[{"value": "v"}]),
    "does not fit a Placement: spec.select": placed(["a"], predicates=[claim("In", "aws")] * 33),
    "status.conditions: OCM finds it misconfigured": with_fields("status", conditions=MISCONFIGURED),
    "status.numberOfSelectedClusters: is 3": placed(ALL)[:1],
    "its slice would overwrite web-0": [
        *placed(ALL),
        objects.profile("web-0", "shop", healthy=None) | {"kind": "PlacementDecision", "decisions": []},
    ],
}


@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_names_the_field_and_leaves_out_only_that_placement(convert, refusal):
    result = convert(*FLEET, *REFUSALS[refusal], *placed([], name="idle", numberOfClusters=0))
    assert any(refusal in line and "Placement shop/web" in line for line in result.err.splitlines()), result.err
    assert result.status == 2
    assert list(spec_of(result._replace(status=0))) == ["idle"]
    assert slices_of(result._replace(status=0)) == [[]]


def test_a_move_can_be_accepted(convert):
    result = convert(*FLEET, *placed(["a"]), flags=["--allow-moves"])
    assert slices_of(result) == [["a"]]
    assert "b, c would join" in result.err


@pytest.mark.parametrize(
    "skipped",
    [
        with_fields("metadata", annotations={f"{GROUP}/experimental-scheduling-disable": "true"}),
        with_fields("metadata", deletionTimestamp=NOW),
        [*placed(ALL), objects.placement("web", "shop")],
    ],
    ids=["disabled", "being deleted", "converted already"],
)
def test_a_placement_that_is_not_ours_to_take_is_skipped(convert, skipped):
    result = convert(*FLEET, *skipped)
    assert (result.json()["items"], "skipped" in result.err) == ([], True)


def test_the_marks_of_gitops_tools_are_not_copied(convert):
    result = convert(*FLEET, *with_fields("metadata", labels={"team": "a", "app.kubernetes.io/instance": "hub"}))
    assert result.placements()["web"]["metadata"]["labels"] == {"team": "a"}
    assert "app.kubernetes.io/instance" in result.err


def test_given_profiles_must_be_where_they_are_expected(convert):
    profiles = [objects.profile(name, "open-cluster-management") for name in ALL]
    assert "has them in open-cluster-management; if one" in convert(*FLEET, *profiles, *placed(ALL)).err
    flags = ["--inventory", "open-cluster-management"]
    assert slices_of(convert(*FLEET, *profiles, *placed(ALL), flags=flags)) == [ALL]
    assert "a would leave (no ClusterProfile" in convert(*FLEET, *profiles[1:], *placed(ALL), flags=flags).err


def test_what_has_no_partner_in_the_input_is_warned_about(convert):
    profiles = [objects.profile(name, "shop") for name in (*ALL, "stray")]
    result = convert(*FLEET, *profiles, *placed(["a"], numberOfClusters=1), *placed(ALL, name="old")[1:])
    assert "for the ClusterProfiles shop/stray; they get no labels" in result.err
    assert "left out: the decisions of shop/old" in result.err


def test_a_member_that_is_there_keeps_its_taints_and_capacity(convert):
    before = objects.member("a", "shop", taints=[objects.taint("k", "NoSchedule")], capacity={"cpu": 4})
    member = spec_of(convert(*FLEET, before, *placed(ALL)), "Member")["a"]
    assert member == before["spec"] | {"labels": FLEET[0]["metadata"]["labels"] | HAS_MEMBER}


def test_nothing_is_printed_if_the_members_would_move_a_placement_that_is_already_ours(convert):
    ours = objects.placement("api", "shop", select=[objects.labelled(env="dev")])
    result = convert(*FLEET, *(objects.profile(name, "shop") for name in ALL), ours, *placed(ALL))
    assert (result.status, result.out) == (2, "")
    assert "Placement shop/api: spec: with the new Members and grants, c would join" in result.err


def test_the_order_of_the_input_does_not_matter(convert):
    hub = [*FLEET, *placed(ALL), *placed(["b"], name="db", numberOfClusters=1)]
    assert convert(*hub).json() == convert(*reversed(hub)).json()


def test_what_is_not_carried_over_of_a_cluster_is_named(convert):
    refused = cluster("d")
    refused["spec"]["hubAcceptsClient"] = False
    web = placed(["a"], numberOfClusters=1, prioritizerPolicy={"configurations": [ADD_ON]})
    result = convert(*FLEET, refused, *web, add_on_score("a", 5, A_MINUTE_AGO), objects.profile("a", "shop"))
    assert result.status == 0
    for words in ("d: spec.hubAcceptsClient: left out", "a/usage: status.validUntil", "no ClusterProfile shop/b"):
        assert words in result.err


@pytest.mark.parametrize(
    "predicates",
    [
        [requiring(labelSelector={"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]})],
        cel('!("env" in managedCluster.metadata.labels) || managedCluster.metadata.labels.env != "prod"'),
    ],
)
def test_a_cluster_that_joins_later_passes_no_negative_test_until_it_has_a_member(convert, predicates):
    output = convert(*FLEET, *placed(["c"], predicates=predicates)).json()["items"]
    hub = hub_of([*output, *(objects.profile(name, "shop") for name in (*ALL, "late"))])
    (step,) = settle(hub, parse_time(NOW)).values()
    assert [ref.name for ref in step.result.decision.clusters] == ["c"]


def test_an_input_without_clusters_is_refused(convert):
    status, out, err = convert(*bound_set(), placed([])[0])
    assert (status, out) == (2, "")
    assert "dump managedclusters too" in err


def test_each_placement_rule_is_named_as_left_out(convert):
    rule = {"apiVersion": "apps.open-cluster-management.io/v1", "kind": "PlacementRule"}
    err = convert(*FLEET, *placed(ALL), *(rule | {"metadata": {"name": it}} for it in ("one", "two"))).err
    assert "PlacementRule one: left out" in err
    assert "PlacementRule two: left out" in err
