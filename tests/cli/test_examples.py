"""The shipped examples do what their comments say."""

import subprocess
import sys

import pytest
import yaml

from placement.api.status import READY, condition_of
from tests.support import objects
from tests.support.commands import EXAMPLES, run, write

FLEET = {each["metadata"]["name"]: each for each in yaml.safe_load_all((EXAMPLES / "fleet.yaml").read_text())}


def planned(example):
    (placement,) = (
        run("plan", "-f", EXAMPLES / "fleet.yaml", "-f", EXAMPLES / example, "-o", "json").placements().values()
    )
    return placement["status"]["decisions"]


def test_every_example_is_satisfied():
    assert run("plan", "-f", EXAMPLES, "--strict").status == 0


def test_training_gets_the_cheapest_clusters_that_are_usable():
    # virginia-2 is too old, iowa-1 tainted and lab-1 too small, though all are cheaper than virginia-1.
    assert [entry["clusterName"] for entry in planned("gpu-training.yaml")] == ["oslo-1", "virginia-1"]


def test_inference_fills_our_own_gpus_and_overflows_to_the_cheapest_cloud_that_holds_the_rest():
    shares = {entry["clusterName"]: entry["replicas"] for entry in planned("gpu-overflow.yaml")}
    assert shares == {"oslo-1": "64", "virginia-1": "16"}


def test_the_canary_is_a_wave_of_its_own_and_the_rest_come_in_fours():
    entries = planned("canary-waves.yaml")
    assert entries[0]["clusterName"] == "lyon-1"
    assert "".join(entry["group"] for entry in entries) == "01111222233"


def test_each_region_gets_one_cluster_and_ours_where_there_is_one():
    labels = [FLEET[entry["clusterName"]]["metadata"]["labels"] for entry in planned("one-per-region.yaml")]
    assert sorted(each["region"] for each in labels) == ["ap-northeast", "eu-north", "eu-west", "us-central", "us-east"]
    assert {each["provider"] for each in labels if each["region"].startswith("eu")} == {"on-prem"}


def test_the_primary_fails_over_and_back(tmp_path):
    state = EXAMPLES / "primary-standby.yaml"
    for now, healthy, expected in [
        ("12:00:00", True, "oslo-2"),
        ("12:01:00", False, "oslo-2"),
        ("12:01:03", False, "dublin-1"),
        ("12:02:00", True, "dublin-1"),
        ("12:11:59", True, "dublin-1"),
        ("12:12:00", True, "oslo-2"),
    ]:
        primary = objects.profile("oslo-2", healthy=healthy, since="2026-03-01T12:01:00Z")
        fleet = write(tmp_path / "fleet.yaml", FLEET["teams"], FLEET["dublin-1"], primary)
        result = run("plan", "-f", fleet, "-f", state, "--now", f"2026-03-01T{now}Z", "-o", "json")
        assert result.decisions() == {"orders-db": [expected]}, now
        state = write(tmp_path / "state.yaml", result.json())


@pytest.mark.slow
def test_the_demo_shows_decisions_a_failover_an_explanation_and_a_move_that_waits():
    demo = subprocess.run([sys.executable, "-m", "placement", "demo"], capture_output=True, text=True, check=True)
    assert "removed fleet/oslo-2 (unhealthy); added fleet/dublin-1" in demo.stdout
    assert "removed fleet/virginia-1 (deleted); added fleet/virginia-2" in demo.stdout
    assert "ControlPlaneHealthy=False" in demo.stdout
    waiting, moved = demo.stdout.partition("is drained")[2].split("The workload comes up on fleet/tokyo-1")
    assert ("held by Replacement" in waiting, "Progressing" in waiting) == (True, True)
    assert "osaka-1" not in moved.partition("\n")[2]


def test_each_of_three_regions_gets_a_third_of_the_replicas():
    shares = {entry["clusterName"]: int(entry["replicas"]) for entry in planned("inference/three-regions.yaml")}
    assert shares == {"oslo-1": 8, "dublin-1": 8, "virginia-1": 4, "virginia-2": 4}


def test_the_team_that_asks_for_too_much_leaves_room_for_the_other(tmp_path):
    grant, sweep, transcriber = yaml.safe_load_all((EXAMPLES / "sharing/two-teams.yaml").read_text())
    sweep["spec"]["demand"]["replicas"] = 30
    teams = write(tmp_path / "teams.yaml", grant, sweep, transcriber)
    found = run("plan", "-f", EXAMPLES / "fleet.yaml", "-f", teams, "-o", "json")
    statuses = {name: each["status"] for name, each in found.placements().items()}
    placed = {name: (it["replicas"], condition_of(it, READY)["reason"]) for name, it in statuses.items()}
    assert placed == {"sweep": (7, "QuotaExceeded"), "transcriber": (24, "Satisfied")}
