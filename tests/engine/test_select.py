import pytest

from placement.engine.fleet import cel
from tests.support.objects import labelled, member, placement, profile
from tests.support.world import World

FLEET = [
    profile("a", labels={"env": "prod"}, properties={"gpus": "8", "memory": "1Gi"}, version="v1.33.0-gke.1"),
    profile("b", labels={"env": "dev"}, properties={"gpus": "16", "memory": "1G"}, version="1.31.4+k3s1"),
    profile("c", properties={"gpus": "many"}, version="v1.9.11"),
    profile("d"),
]


def label(operator, *values):
    return {"labelSelector": {"matchExpressions": [{"key": "env", "operator": operator, "values": list(values)}]}}


def prop(operator, *values, name="gpus"):
    return {"properties": [{"name": name, "operator": operator, "values": list(values)}]}


TERMS = {
    "no terms match every cluster": ([], "abcd"),
    "an empty term matches every cluster": ([{}], "abcd"),
    "names pass over what does not exist": ([{"names": ["b", "z"]}], "b"),
    "terms are ORed": ([{"names": ["d"]}, labelled(env="prod")], "ad"),
    "the fields of a term are ANDed": ([{"names": ["a", "b"], **prop("Gt", "8")}], "b"),
    "label In": ([label("In", "prod", "dev")], "ab"),
    "label NotIn holds where it is absent": ([label("NotIn", "prod")], "bcd"),
    "label Exists": ([label("Exists")], "ab"),
    "label DoesNotExist": ([label("DoesNotExist")], "cd"),
    "property In compares text": ([prop("In", "8.0", "many")], "c"),
    "property NotIn holds where it is absent": ([prop("NotIn", "8")], "bcd"),
    "property Exists": ([prop("Exists")], "abc"),
    "property DoesNotExist": ([prop("DoesNotExist")], "d"),
    "Gt leaves out the bound": ([prop("Gt", "8")], "b"),
    "Ge takes the bound": ([prop("Ge", "8000m")], "ab"),
    "Lt fails on what is no quantity": ([prop("Lt", "16")], "a"),
    "Le takes the bound": ([prop("Le", "16")], "ab"),
    "binary and decimal suffixes differ": ([prop("Gt", "1000M", name="memory")], "a"),
    "a vendor suffix is no prerelease": ([{"kubernetesVersion": ">=1.33.0"}], "a"),
    "versions compare as numbers": ([{"kubernetesVersion": "<1.31"}], "c"),
    "a minor version stands for its patches": ([{"kubernetesVersion": "1.31"}], "b"),
    "above a minor version is above its patches": ([{"kubernetesVersion": ">1.31"}], "a"),
    "clauses are ANDed": ([{"kubernetesVersion": ">=1.10, <=1.31"}], "b"),
    "an unknown version is in no range": ([{"kubernetesVersion": "!=1.31"}], "ac"),
    "CEL reads the name and namespace": ([{"cel": 'cluster.name > "b" && cluster.namespace == "fleet"'}], "cd"),
    "CEL reads the version": ([{"cel": 'cluster.version.contains("gke")'}], "a"),
    "CEL tests for a key": ([{"cel": '"env" in cluster.labels && cluster.labels.env != "dev"'}], "a"),
    "CEL has optional keys": ([{"cel": 'cluster.labels[?"env"].orValue("dev") == "dev"'}], "bcd"),
    "CEL takes a computed key": ([{"cel": 'cluster.labels["e" + "nv"] == "dev"'}], "b"),
    "CEL loops over keys": ([{"cel": 'cluster.properties.exists(k, k.startsWith("mem"))'}], "ab"),
    "CEL counts keys": ([{"cel": "size(cluster.properties) == 1"}], "c"),
    "a CEL error keeps a newcomer out": ([{"cel": 'int(cluster.properties["gpus"]) > 0'}], "ab"),
    "another term outweighs a CEL error": ([{"cel": 'cluster.labels["env"] == "dev"'}, {"names": ["d"]}], "bd"),
}


@pytest.mark.parametrize(("select", "expected"), TERMS.values(), ids=TERMS)
def test_select(select, expected):
    assert World(*FLEET, placement("p", select=select)).chosen() == list(expected)


def test_a_member_is_laid_over_its_profile():
    extra = member("b", labels={"env": "prod"}, properties={"gpus": "1"})
    assert World(*FLEET, extra, placement("p", select=[labelled(env="prod") | prop("Lt", "2")])).chosen() == ["b"]


@pytest.mark.parametrize(
    "term", [prop("Ge", "8"), {"kubernetesVersion": ">=1.33"}, {"cel": 'cluster.version > "v1.3"'}]
)
def test_a_profile_without_status_stays_but_does_not_get_in(term):
    world = World(FLEET[0], profile("new", healthy=None), placement("p", select=[term]))
    world.apply(profile("a", healthy=None))
    assert world.chosen() == ["a"]
    world.apply(profile("a", version="v1.2.0"))
    assert world.verdicts()["a"][1:3] == ("Leaving", "NoMatch")


def test_a_profile_without_status_is_still_judged_on_labels():
    world = World(FLEET[0], placement("p", select=[labelled(env="prod")]))
    world.apply(profile("a", healthy=None))
    assert world.verdicts()["a"][1:3] == ("Leaving", "NoMatch")


def test_a_cel_error_leaves_a_selected_cluster_in_and_is_reported():
    world = World(FLEET[0], placement("p", select=[{"cel": 'cluster.labels["env"] == "prod"'}]))
    world.apply(profile("a"))
    assert world.chosen() == ["a"]
    assert "select[0].cel failed on 1 cluster, first fleet/a" in world.ready()["message"]


def test_an_invalid_member_neither_admits_nor_turns_out():
    world = World(*FLEET[:2], member("b", taints="no list"), placement("p", select=[label("Exists")]))
    world.apply(member("a", taints="no list"), profile("a"))
    assert world.chosen() == ["a"]


REFUSED = {
    "a syntax error": ("cluster.name ==", "Syntax error"),
    "an unknown field": ('cluster.lables["a"] == "b"', "undeclared reference"),
    "a wrong type": ("cluster.name > 1", "no matching overload"),
    "a result that is no bool": ("cluster.name", "must give true or false"),
    "nested loops": ("[1].all(a, [2].exists(b, a < b))", "inside another loop"),
    "nested loops behind a bracket in a string": ('[1].all(a, ")" != "" && [2].all(b, true))', "inside another loop"),
    "a macro that multiplies sizes": ("[1].map(a, [a, a]) == []", "map.. is not available"),
    "the same with a test": ("[1].map(a, true, [a, a]) == []", "map.. is not available"),
    "the same on an optional": ("cluster.labels.?a.optMap(a, a + a).hasValue()", "optMap.. is not available"),
    "a function of a namespace": ('strings.quote(cluster.name) == ""', "cost has no bound"),
    "a computed pattern": ("cluster.name.matches(cluster.version)", "must be one literal"),
    "a large pattern in a loop": ('cluster.labels.all(k, k.matches("a{30}"))', "too costly"),
    "a function that multiplies sizes": ('cluster.name.replace("a", "aa") == ""', "cost has no bound"),
}


@pytest.mark.parametrize(("source", "message"), REFUSED.values(), ids=REFUSED)
def test_an_expression_is_refused_for(source, message):
    with pytest.raises(cel.InvalidExpressionError, match=message):
        cel.compiled(source)


def test_an_expression_is_evaluated_once_for_each_value_that_it_reads():
    source = 'cluster.labels["shade"] == "1"'
    world = World(*(profile(f"c{at}", labels={"shade": str(at % 3), "own": str(at)}) for at in range(30)))
    assert len(list(cel.compiled(source).warm(world.hub.inventory.fleet(world.now).columns))) == 3


@pytest.mark.parametrize(
    "source",
    [
        'cluster.labels["cluster.x-k8s.io/cluster-name"] == "a"',
        'cluster.labels["cluster.x-k8s.io/cluster-name"] == "a" // not cluster.version',
        '"cluster.version" != "" && cluster.labels.filter(k, k.endsWith("name")).exists(k, cluster.labels[k] == "a")',
    ],
)
def test_words_in_strings_and_comments_do_not_keep_an_unhealthy_cluster_that_no_longer_matches(source):
    key = "cluster.x-k8s.io/cluster-name"
    world = World(*(profile(name, labels={key: "a"}) for name in "ab"), placement("p", select=[{"cel": source}]))
    world.apply(profile("a", labels={key: "other"}, healthy=False))
    world.advance(3)
    assert world.chosen() == ["b"]
