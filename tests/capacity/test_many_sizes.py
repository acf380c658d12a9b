"""With many sizes of replica on one cluster, promises are seated one after another, and still never twice."""

import random

import pytest

from placement.engine.capacity.account import FEW_SIZES
from placement.engine.capacity.packing import Seating
from tests.support.demands import job, reported
from tests.support.objects import profile
from tests.support.world import World

SIZES = range(51, 51 + 2 * FEW_SIZES)
"""No two fit on a node of 100."""


@pytest.mark.parametrize("seed", range(2))
def test_each_node_is_promised_once_and_is_free_again_when_its_placement_goes(seed):
    jobs = [job(f"p{at:02}", gpus=size) for at, size in enumerate(random.Random(seed).sample(SIZES, len(SIZES)))]
    world = World(profile("a"), reported("a", *[100] * (len(jobs) - 4)), *jobs)

    def placed():
        return [at for at in range(1, len(jobs)) if world.chosen(f"p{at:02}")]

    assert placed() == list(range(1, len(jobs) - 4))
    world.restart()
    assert placed() == list(range(1, len(jobs) - 4))
    world.delete(jobs[0])
    assert placed() == list(range(1, len(jobs) - 3))


def test_a_promise_does_not_seat_all_the_others_again(monkeypatch):
    world = World(profile("a"), reported("a", *[100] * 40), *(job(f"p{size}", gpus=size) for size in SIZES))
    seated, seat = [], Seating._seat
    monkeypatch.setattr(Seating, "_seat", lambda *given: seated.append(seat(*given)))
    world.apply(job("x", gpus=90), job("y", gpus=91))
    assert world.chosen("y") == ["a"]
    assert 0 < len(seated) <= 4
