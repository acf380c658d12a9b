"""The promise that no workload is lost by accident, over random histories. `make simulate` plays many more."""

import pytest

from placement.engine.gates import run as gates
from tests.simulation.history import draw
from tests.simulation.run import failure_of, play
from tests.simulation.secrecy import leak_of

BATCH = 50


@pytest.mark.parametrize("first", range(0, 300, BATCH))
def test_every_promise_holds_after_every_write(first):
    for seed in range(first, first + BATCH):
        report = failure_of(seed)
        assert report is None, report


@pytest.mark.parametrize("first", range(0, 40, 20))
def test_a_tenant_reads_the_same_whatever_lies_outside_its_grant(first):
    for seed in range(first, first + 20):
        assert leak_of(seed) is None


def first_to_miss(gate, monkeypatch):
    monkeypatch.setattr(gates, "GATES", tuple(each for each in gates.GATES if each is not gate))
    broken = ((seed, play(lambda hub, seed=seed: draw(seed, hub))[1] or "") for seed in range(1000))
    return next((seed for seed, promise in broken if promise.startswith(f"{gate.__name__}:")), None)


@pytest.mark.slow
@pytest.mark.parametrize("gate", gates.GATES, ids=lambda gate: gate.__name__)
def test_a_gate_that_is_taken_out_is_missed(gate, monkeypatch):
    assert first_to_miss(gate, monkeypatch) is not None


def test_a_failure_gives_its_seed_and_a_shrunk_history(monkeypatch):
    seed = first_to_miss(gates.last_clusters, monkeypatch)
    heading, *history = failure_of(seed).splitlines()
    assert (heading.startswith(f"seed {seed}: last_clusters: "), len(history) < 10) == (True, True)
