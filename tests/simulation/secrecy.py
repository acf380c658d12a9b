"""What a tenant can read is the same whatever lies outside its grants: one history, with and without other clusters."""

import random

from placement.api import names
from tests.engine import chance
from tests.simulation.faulty_hub import FaultyHub
from tests.simulation.history import draw
from tests.simulation.promises import Promises
from tests.support.objects import LONG_AGO, member, profile, taint

_GRANTED = {"names": chance.NAMES}


def leak_of(seed):
    """None, or a report."""
    rng, alone, crowded = random.Random(seed), FaultyHub(Promises()), FaultyHub(Promises())
    for verb, *arguments in draw(seed, alone):
        if verb == "fault":  # it counts writes, and a size that another records is one
            continue
        arguments = [_narrowed(each) for each in arguments]
        getattr(alone, verb)(*arguments)
        if verb == "start":
            arguments = [arguments[0] + [_outsider(rng, number) for number in range(rng.randint(1, 12))]]
        getattr(crowded, verb)(*arguments)
        other = _outsider(rng, rng.randrange(12))
        rng.choice([crowded.apply, crowded.delete])(
            rng.choice([other, member(other["metadata"]["name"], "shared", taints=[taint()])])
        )
        if _readable(alone) != _readable(crowded):
            return f"seed {seed}: secrecy: clusters outside the grant show after {verb}"
    return None


def _outsider(rng, number):
    obj = profile(f"other{number}", "shared", labels=chance.some_labels(rng), healthy=rng.random() < 0.5)
    return obj | {"metadata": obj["metadata"] | {"creationTimestamp": LONG_AGO}}


def _narrowed(value):
    """Every grant is for the tenant's clusters alone."""
    if isinstance(value, list):
        return list(map(_narrowed, value))
    if not (isinstance(value, dict) and value.get("kind") == names.GRANT.kind):
        return value
    return value | {"spec": value["spec"] | {"select": [_GRANTED | it for it in value["spec"].get("select", [{}])]}}


def _readable(hub):
    def told(obj):
        return obj.get("decisions"), obj.get("status")

    return {key: told(obj) for key, obj in hub.objects.items() if key[0] in (names.PLACEMENT, names.DECISION)}
