"""The engine gives what the plain statement of the rules gives. EXAMPLES=20 tries twenty times as many."""

import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.engine.result import Decided
from tests.engine import chance
from tests.support import oracle
from tests.support.objects import placement, profile
from tests.support.oracle_filters import read_fleet
from tests.support.world import World

SCALE = int(os.environ.get("EXAMPLES", "1"))


def beyond_the_oracle(step):
    """The comparison ends at rules that only the simulation checks: the guard for lost labels, a peer's loss that is in
    doubt, a revoked last cluster, and a twin that waits for its cluster's other name to leave."""
    if not isinstance(result := step.result, Decided):
        return True
    incumbents, waits = result.allocation.incumbents, result.waiting.values()
    states = incumbents.inventories.values()
    by_labels = any(it.memory.matching is not None for it in states) or (incumbents.stripped and result.waiting)
    by_percent = (
        isinstance(step.record.spec.count, str)
        and any(it.wait for it in states)
        and result.allocation.filtered.fleet.history.relabelled_at
    )
    peers = result.allocation.filtered.index.selection(Ref("fleet", "p")).in_doubt
    revoked = any(it.cause == "NotGranted" and it.wait.hold != "Settling" for it in waits)
    return (
        peers or by_labels or by_percent or revoked or result.allocation.wanted_shares.keys() - result.decision.clusters
    )


class Twofold:
    """One history, played to the hub and to the oracle. Placement q may follow p."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.specs = {"p": chance.some_spec(rng), "q": chance.some_spec(rng, ["p"])}
        # Which of two Placements sees the other's choice would depend on who is woken first.
        for spec in self.specs.values():
            spec["prefer"] = [it for it in spec.get("prefer", ()) if "strategy" not in it]
        objects = chance.some_fleet(rng) + [placement(name, **spec) for name, spec in self.specs.items()]
        rng.shuffle(objects)
        self.world, self.states, self.deleted_at, self.last_deletion = World(*objects), {}, {}, {}
        self.fleet = read_fleet(self.world.objects.values())
        self.revoked_at, self.deleted = {}, {}
        self.compare()

    def change_the_fleet(self):
        verb, objects = chance.fleet_change(self.rng, self.world)
        getattr(self.world, verb)(*objects)
        before, self.fleet = self.fleet.clusters, read_fleet(self.world.objects.values())
        for ref, old in before.items():
            new = self.fleet.clusters.get(ref)
            if new is None:
                self.deleted_at[ref], self.deleted[ref] = self.world.now, old
            if new is None or new.terminating > old.terminating:
                self.last_deletion[ref.namespace] = self.world.now
        self.deleted_at = {ref: at for ref, at in self.deleted_at.items() if ref not in self.fleet.clusters}
        self.fleet.deleted_at, self.fleet.last_deletion = self.deleted_at, self.last_deletion
        if verb == "delete":
            self.revoked_at |= {
                Ref.of(it).namespace: self.world.now for it in objects if it["kind"] == "InventoryGrant"
            }
        self.fleet.revoked_at, self.fleet.deleted = self.revoked_at, {ref: self.deleted[ref] for ref in self.deleted_at}
        self.compare()

    def tick(self):
        for seconds in (3, chance.TICK - 3):
            self.world.advance(seconds)
            self.compare()

    def compare(self):
        for name, spec in self.specs.items():
            if any(map(beyond_the_oracle, self.world.steps)):
                return
            peers = {peer: state.as_peer for peer, state in self.states.items()}
            ref, model = Ref("fleet", name), PlacementSpec.model_validate(spec)
            state = oracle.decide(ref, model, self.fleet, self.states.get(name), self.world.now, peers)
            leaving = {
                Ref.parse(it) for timer in self.world.status(name).get("leaving", ()) for it in timer["clusters"]
            }
            assert (self.world.clusters(name), leaving) == (state.clusters, set(state.leaving)), spec
            self.states[name] = state

    def play(self):
        for _ in range(14):
            self.change_the_fleet()
            for _ in range(self.rng.choice([0, 0, 1, 1, 2, 6])):
                self.tick()


@pytest.mark.parametrize("batch", range(2 * SCALE))
def test_first_decisions_agree(batch):
    for seed in range(batch * 100, batch * 100 + 100):
        rng = random.Random(seed)
        fleet, specs = chance.some_fleet(rng), {name: chance.some_spec(rng) for name in "pqr"}
        objects = fleet + [placement(name, **spec) for name, spec in specs.items()]
        rng.shuffle(objects)
        world, load = World(*objects), Counter()
        for name, spec in specs.items():
            model = PlacementSpec.model_validate(spec)
            expected = oracle.decide(Ref("fleet", name), model, read_fleet(fleet), load=load).clusters
            assert world.clusters(name) == expected, (seed, spec)
            load.update(expected)


@pytest.mark.parametrize("seed", range(40 * SCALE))
def test_every_step_of_a_history_agrees(seed):
    Twofold(seed).play()


def test_no_hash_seed_and_no_order_of_loading_changes_a_stored_object():
    def digest(hash_seed):
        command = [sys.executable, "-m", "tests.engine.digest", "3"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, env=environment, cwd=Path(__file__).parents[2], text=True)

    assert digest("1") == digest("2") != ""


@pytest.mark.parametrize(
    ("name", "expected"),
    [("fleet/web", "c01 c09 c12"), ("fleet/db", "c37 c40 c43"), ("shop/web", "c06 c22 c38")],
)
def test_ties_break_as_they_did_in_the_first_release(name, expected):
    namespace, short = name.split("/")
    world = World(*(profile(f"c{number:02}", namespace) for number in range(50)), placement(short, namespace, count=3))
    assert world.chosen(name) == expected.split()
