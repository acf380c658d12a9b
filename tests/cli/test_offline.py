import subprocess
import sys

import pytest

from placement.api.selectors import parse_selector
from tests.support import objects
from tests.support.commands import EXAMPLES, run, write
from tests.support.objects import grant, labelled, member, placement, profile, taint


@pytest.fixture
def fleet(tmp_path):
    regions = {"a": "eu", "b": "eu", "c": "us", "d": "us", "e": "asia"}
    clusters = [profile(name, labels={"region": it}, properties={"cost": ord(name)}) for name, it in regions.items()]
    return write(tmp_path / "fleet.yaml", *clusters)


@pytest.fixture
def plan(fleet, tmp_path):
    return lambda *objects, flags=(): run("plan", "-f", fleet, "-f", write(tmp_path / "more.yaml", *objects), *flags)


CHEAPEST = {"count": 1, "prefer": [{"property": "cost", "order": "Lowest"}]}


def test_json_is_a_list_of_each_placement_and_its_slices(plan):
    listed = plan(placement("web", **CHEAPEST), flags=["-o", "json"]).json()
    assert (listed["apiVersion"], listed["kind"]) == ("v1", "List")
    assert [(each["kind"], each["metadata"]["name"]) for each in listed["items"]] == [
        ("Placement", "web"),
        ("PlacementDecision", "web-0"),
    ]
    assert listed["items"][1]["decisions"][0]["clusterProfileRef"] == {"namespace": "fleet", "name": "a"}


def test_its_own_output_is_at_rest(plan):
    first = plan(placement("web", **CHEAPEST), flags=["-o", "json"]).json()
    assert plan(first, flags=["-o", "json"]).json() == first


def test_slices_alone_are_the_previous_decision(plan):
    _, stored = plan(placement("web", select=[{"names": ["e"]}]), flags=["-o", "json"]).json()["items"]
    assert plan(placement("web", **CHEAPEST), stored, flags=["-o", "json"]).decisions() == {"web": ["e"]}


def test_without_shows_what_moves_when_a_region_goes(plan):
    rows = plan(placement("web", **CHEAPEST), flags=["--without", "region=eu"]).rows()
    assert rows[-2:] == ["fleet/web join fleet/c", "fleet/web leave fleet/a deleted"]


def test_strict_fails_for_an_unsatisfied_placement_but_not_a_suspended_one(plan):
    assert plan(placement("web", count=9)).status == 0
    assert plan(placement("web", count=9, suspend=True), flags=["--strict"]).status == 0
    result = plan(placement("web", count=9), flags=["--strict"])
    assert (result.status, result.err) == (1, "error: 1 Placement would be unsatisfied: fleet/web\n")


def test_a_typo_in_an_expression_names_its_line_and_moves_nothing(plan):
    result = plan(placement("web", select=[{"cel": "cluster.lables.x == 'y'"}]))
    assert result.status == 2
    assert "more.yaml:8: Placement fleet/web: spec.select[0].cel: " in result.err
    assert "undeclared reference" in result.out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--now", "noon"], "--now: 'noon' is no time"),
        (["--without", "region=mars"], "no cluster matches region=mars"),
        (["--without", "a b c"], "is no label selector"),
        (["-f", "absent.yaml"], "absent.yaml"),
    ],
)
def test_bad_flags_get_one_line(plan, flags, message):
    result = plan(placement("web"), flags=flags)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert message in result.err


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("env=prod", True),
        ("env==prod, !legacy", True),
        ("env!=prod", False),
        ("env in (dev, prod),region", True),
        ("env notin (prod)", False),
        ("tier=", False),
    ],
)
def test_selectors_read_as_in_kubectl(text, matches):
    assert parse_selector(text).matches({"env": "prod", "region": "eu"}) == matches


def test_explain_gives_each_verdict_with_its_values_and_score_parts(fleet, tmp_path):
    spec = CHEAPEST | {"select": [labelled(region="eu"), labelled(region="us")]}
    more = write(tmp_path / "more.yaml", placement("web", **spec), member("a", taints=[taint("gpu", value="broken")]))
    clusters = run("explain", "web", "-f", fleet, "-f", more, "-o", "json").json()["clusters"]
    assert [(each["name"], each["verdict"], each.get("score")) for each in clusters] == [
        ("b", "Selected", 100),
        ("c", "Candidate", 50),
        ("d", "Candidate", 0),
        ("a", "Rejected", None),
        ("e", "Rejected", None),
    ]
    one = run("explain", "web", "-f", fleet, "-f", more, "--cluster", "a").rows()
    assert one[3:] == ["fleet/a Rejected Tainted - - taint gpu=broken:NoExecute"]


def test_explain_does_not_tell_an_ungranted_cluster_from_none(fleet, tmp_path):
    narrow = grant("eu", namespaces=["shop"], select=[labelled(region="eu")])
    files = ["-f", fleet, "-f", write(tmp_path / "more.yaml", placement("web", "shop"), narrow)]
    assert {each["name"] for each in run("explain", "web", *files, "-o", "json").json()["clusters"]} == {"a", "b"}
    hidden, absent = (run("explain", "web", *files, "--cluster", name) for name in ("c", "z"))
    assert (hidden.status, hidden.err.replace(" c ", " z ")) == (1, absent.err)


def test_explain_suggests_the_placement_that_was_meant():
    result = run("explain", "gpu-traning", "-f", EXAMPLES)
    assert (result.status, "did you mean research/gpu-training?" in result.err) == (1, True)


def test_control_characters_in_cluster_data_never_reach_the_terminal(tmp_path):
    wanted = {"properties": [{"name": "motd", "operator": "In", "values": ["calm"]}]}
    file = write(
        tmp_path / "f.yaml", profile("a", properties={"motd": "\x1b[2J\x9b\n"}), placement("web", select=[wanted])
    )
    for output in ("table", "json", "yaml"):
        result = run("explain", "web", "-f", file, "-o", output)
        assert "[2J" in result.out
        assert result.out.replace("\n", "").isprintable()


def test_flags_may_come_before_the_command():
    assert run("-n", "research", "-o", "json", "explain", "gpu-training", "-f", EXAMPLES).json()["clusters"]


@pytest.mark.parametrize(
    ("arguments", "unused"),
    [
        (["--help"], ["numpy", "pydantic", "aiohttp", "yaml"]),
        (["plan", "-f", str(EXAMPLES / "fleet.yaml")], ["aiohttp", "cel_expr_python", "rattler"]),
    ],
)
def test_a_command_does_not_import_what_it_does_not_use(arguments, unused):
    command = [sys.executable, "-X", "importtime", "-m", "placement", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(unused)


@pytest.mark.parametrize("name", ["a", "fleet/a"])
def test_without_takes_the_name_of_a_cluster(plan, name):
    assert plan(placement("web", **CHEAPEST), flags=["--without", name]).rows()[-1] == "fleet/web leave fleet/a deleted"


def test_ocms_placements_are_pointed_to_convert(plan):
    theirs = placement("web") | {"apiVersion": "cluster.open-cluster-management.io/v1beta1"}
    assert "placement convert" in plan(theirs).err


def test_the_table_gives_the_reason_by_which_troubleshooting_is_indexed(tmp_path):
    made = [objects.profile("a"), objects.placement("fits"), objects.placement("short", count=2)]
    fits, short = run("plan", "-f", write(tmp_path / "hub.yaml", *made)).rows()[1:3]
    assert fits == "fleet fits True a 1 cluster"
    assert short.startswith("fleet short False a NotEnoughClusters: 1 of 2")
