"""A digest of all that random histories do: which steps are taken and when, their writes, deadlines and explanations.

A change that should keep behaviour must print the same before and after: `python -m tests.engine.digest 200`.
"""

import hashlib
import random
import sys

import orjson

from placement.api import names
from placement.api.names import Ref
from placement.hub.explanation import explanation_of
from tests.capacity.test_properties import play_scarce_history
from tests.engine import chance
from tests.engine.history import PLACEMENTS, History
from tests.support.world import World


def plain(seed, on_step):
    history = History(seed, order=random.Random(hash("differs with PYTHONHASHSEED")))
    history.world.on_step = on_step
    for _ in range(30):
        history.act()


def mixed(seed, on_step):
    """Demand, reports and bookings, on top of all that `plain` draws."""
    rng = random.Random(seed)
    fleet = chance.some_fleet(rng)
    profiles = [Ref.of(obj) for obj in fleet if names.kind_of(obj) == names.PROFILE]
    world = World(*fleet, on_step=on_step)
    world.apply(*(chance.some_capacity(rng, ref, PLACEMENTS, world.now) for ref in profiles))
    world.apply(
        *(obj | {"spec": obj["spec"] | chance.some_demand(rng)} for obj in chance.some_placements(rng, PLACEMENTS))
    )
    for _ in range(25):
        roll = rng.random()
        if roll < 0.4:
            verb, objects = chance.fleet_change(rng, world)
            getattr(world, verb)(*objects)
        elif roll < 0.6:
            world.apply(chance.some_capacity(rng, rng.choice(profiles), PLACEMENTS, world.now))
        elif roll < 0.75:
            world.edit(rng.choice(PLACEMENTS), **chance.some_demand(rng))
        else:
            world.advance(rng.choice([3, 60, 400]))


def digest_of(play, seed):
    digest = hashlib.sha256()

    def on_step(step):
        writes = [write[:3] for write in step.writes]
        deadline, explained = getattr(step.result, "deadline", None), explanation_of(step).as_json()
        seen = [writes, step.status, step.status_changed, list(map(tuple, step.events)), deadline, explained]
        digest.update(orjson.dumps(seen, option=orjson.OPT_SORT_KEYS))

    try:
        play(seed, on_step)
    except AssertionError:  # a history that never rests is behaviour too
        digest.update(b"restless")
    return digest.hexdigest()[:16]


if __name__ == "__main__":
    for seed in range(int(sys.argv[1])):
        print(seed, *(digest_of(play, seed) for play in (plain, play_scarce_history, mixed)))
