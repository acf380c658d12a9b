"""`plan` on two trees, with no hub."""

import json

import pytest
from markdown_it import MarkdownIt

from placement.cli.markdown import as_markdown
from placement.cli.review import Review
from tests.support.commands import run, write
from tests.support.objects import grant, labelled, member, placement, profile, taint

REGIONS = {"a": "eu", "b": "eu", "c": "us", "d": "us", "e": "asia"}
FLEET = [profile(name, labels={"region": it}, properties={"cost": ord(name)}) for name, it in REGIONS.items()]
EU = placement("web", select=[labelled(region="eu")])
CHEAPEST = placement("web", count=1, prefer=[{"property": "cost", "order": "Lowest"}])


@pytest.fixture
def compare(tmp_path):
    def compared(old, new, *flags):
        return run("plan", "--base", write(tmp_path / "old", *old), "-f", write(tmp_path / "new", *new), *flags)

    return compared


def edited(obj, **spec):
    return obj | {"spec": obj["spec"] | spec}


def moves(result):
    return [f"{it['change']} {it['cluster'].removeprefix('fleet/')}" for it in json.loads(result.out)["diff"]["moves"]]


def test_the_same_tree_changes_nothing(compare):
    result = compare([*FLEET, EU], [*FLEET, EU], "--max-removals", 0, "--strict")
    assert result == (0, "No cluster would join or leave a decision.\n", "")


SHOP = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}}
TENANT = [*FLEET, grant("teams", namespaces=["shop"]), placement("web", "shop", select=[{"names": ["a"]}])]
PATIENT = edited(
    EU, tolerations=[{"key": "repair", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 60}]
)
DIVIDED = edited(EU, demand={"replicas": 4, "distribution": "Divide"})
LOSSES = {
    "a deleted profile": ([*FLEET, EU], [*FLEET[1:], EU], ["leave a"]),
    "a deleted label": ([*FLEET, EU], [profile("a"), *FLEET[1:], EU], ["leave a"]),
    "a deleted Placement": ([*FLEET, EU], FLEET, ["leave a", "leave b"]),
    "a deleted Namespace": ([SHOP, *TENANT], TENANT, ["leave a"]),
    "a deleted grant": (TENANT, [*FLEET, TENANT[-1]], ["held a"]),
    "a typo": ([*FLEET, EU], [*FLEET, edited(EU, select=[labelled(region="ue")])], ["held a", "held b"]),
    "a taint that is tolerated for a while": (
        [*FLEET, PATIENT],
        [*FLEET, PATIENT, member("a", taints=[taint("repair")])],
        ["due a"],
    ),
    "fewer replicas": (
        [*FLEET, DIVIDED],
        [*FLEET, edited(EU, demand={"replicas": 2, "distribution": "Divide"})],
        ["scale a", "scale b"],
    ),
    "a cluster that the hub may have chosen": ([*FLEET, CHEAPEST], [*FLEET[:-1], CHEAPEST], ["may leave e"]),
}


@pytest.mark.parametrize("case", LOSSES)
def test_every_kind_of_loss_is_named_and_counted(compare, case):
    old, new, expected = LOSSES[case]
    result = compare(old, new, "--max-removals", len(expected) - 1, "-o", "json")
    assert (result.status, moves(result), "--max-removals" in result.err) == (1, expected, True)
    assert compare(old, new, "--max-removals", len(expected)).status == 0


def test_possible_losses_count_no_higher_than_the_placements_count(compare):
    diff = compare([*FLEET, CHEAPEST], [*FLEET[:3], CHEAPEST], "-o", "json").json()["diff"]
    assert (len(diff["moves"]), diff["removals"]) == (2, 1)
    assert "up to 1 loss" in compare([*FLEET, CHEAPEST], [*FLEET[:3], CHEAPEST], "--max-removals", 0).err
    assert diff["objects"] == [{"kind": "ClusterProfile", "name": f"fleet/{it}", "change": "deleted"} for it in "de"]


def test_a_loss_that_waits_already_counts_only_when_the_change_lets_it_go(compare):
    careful = edited(EU, disruption={"maxRemovals": 0})
    state = compare([*FLEET, careful], [*FLEET[1:], careful], "-o", "json").json()["items"]
    unrelated = compare([*FLEET[1:], *state], [*FLEET[1:], careful, placement("new")], "-o", "json")
    assert ("held a" in moves(unrelated), unrelated.json()["diff"]["removals"]) == (True, 0)
    assert compare([*FLEET[1:], *state], [*FLEET[1:], careful], "--max-removals", 0).status == 0
    assert compare([*FLEET[1:], *state], [*FLEET[1:], EU], "--max-removals", 0).status == 1


def test_a_new_placement_takes_no_room_from_an_older_one(compare):
    full = [FLEET[0], member("a", capacity={"cpu": "1"})]
    old, new = (placement(name, demand={"replicas": 1, "requests": {"cpu": "1"}}) for name in ("old", "new"))
    assert compare([*full, old], [*full, old, new], "-o", "json").json()["diff"]["unsatisfied"] == ["fleet/new"]


def test_a_status_in_a_file_stands_for_the_clusters_own(compare):
    down = profile("a", labels={"region": "eu"}, healthy=False)
    assert moves(compare([*FLEET, CHEAPEST], [down, *FLEET[1:], CHEAPEST], "-o", "json")) == ["join b", "leave a"]


def test_a_folder_may_lose_its_last_file(tmp_path):
    (empty := tmp_path / "empty").mkdir()
    assert run("plan", "--base", write(tmp_path / "old", *FLEET, EU), "-f", empty, "--max-removals", 1).status == 1


def test_a_check_that_could_never_fail_is_refused(compare, tmp_path):
    assert "neither tree has a ClusterProfile" in compare([EU], [], "--max-removals", 0).err
    result = run("plan", "-f", write(tmp_path / "tree", *FLEET, EU), "--max-removals", 0)
    assert (result.status, "add --base or --live" in result.err) == (2, True)


def test_a_placement_that_the_trees_offer_nothing_is_not_said_to_lose_nothing(compare):
    ungranted = [*FLEET, TENANT[-1]]
    result = compare(ungranted, FLEET, "--max-removals", 0)
    assert (result.status, "the base offers it no cluster" in result.err) == (2, True)
    assert compare(ungranted, TENANT, "--max-removals", 0).status == 0


def test_clusters_in_use_that_lack_the_key_are_named_as_untried(tmp_path):
    tree = write(
        tmp_path / "tree", *FLEET, profile("bare"), profile("idle"), placement("p", select=[{"names": ["bare"]}])
    )
    assert "does not try fleet/bare, in use" in run("plan", "-f", tree, "--without-each", "region").err


def test_an_unhealthy_cluster_fails_over_unless_the_placement_forbids_it(tmp_path):
    for failover, expected in [({"afterSeconds": 86400}, ["join b", "leave a"]), ({"enabled": False}, [])]:
        tree = write(tmp_path / "tree", *FLEET, edited(CHEAPEST, failover=failover))
        assert moves(run("plan", "-f", tree, "--unhealthy", "a", "-o", "json")) == expected


def test_each_domain_is_lost_in_turn(tmp_path):
    tree = write(tmp_path / "tree", *FLEET, CHEAPEST, placement("local", select=[labelled(region="asia")]))
    result = run("plan", "-f", tree, "--without-each", "region", "--strict")
    assert result.rows()[-3:] == ["region=asia 1 1 fleet/local", "region=eu 2 1 -", "region=us 2 0 -"]
    assert result[::2] == (1, "error: without region=asia, 1 Placement would be unsatisfied: fleet/local\n")
    assert run("plan", "-f", tree, "--without-each", "zone").status == 2


def rendered(text):
    return [child for token in MarkdownIt().enable("table").parse(text) for child in token.children or ()]


def test_markdown_says_what_fails_and_lists_losses_first(compare):
    result = compare([*FLEET, CHEAPEST], [*FLEET[1:], CHEAPEST], "--max-removals", 0, "-o", "markdown")
    assert (result.status, result.rows()[0]) == (1, "### Placement plan failed: 1 loss, 1 join")
    assert [it.content for it in rendered(result.out) if it.content in ("join", "leave")] == ["leave", "join"]


@pytest.mark.parametrize("text", ["a | b", "`x` [y](z) ``", "<img src=x> @team #1", "**b**\n# c", "a\\| [y](z)"])
def test_users_text_stays_text_in_markdown(text):
    *_, cell, _ = rendered(as_markdown(Review({}, {}, {}), [text], []))
    assert (cell.type, cell.content) == ("code_inline", text.replace("\n", "\\n").replace("\\|", "\\ |"))


def test_a_long_comment_is_cut_and_still_counts_every_loss(compare):
    fleet = [profile(f"{'c' * 60}{at}") for at in range(800)]
    out = compare([*fleet, placement("web")], [], "-o", "markdown").out
    assert (len(out) < 65536, "800 losses" in out, "more; `-o json`" in out) == (True, True, True)
