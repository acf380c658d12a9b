"""Random histories, as lists of plain events that can be played again with some left out."""

import random

from placement.api import names
from placement.api.maintenance import Maintenance
from placement.api.names import Ref
from placement.api.times import format_time
from placement.cli.tainting import cordoned, is_cordoned, uncordoned
from tests.engine import chance
from tests.support.demands import GPU
from tests.support.objects import grant, labelled, member, placement, report
from tests.support.world import START, namespace

PLACEMENTS = ["p", "q", "r"]
TYPO = "prdo"
LENGTHS = [2, 3, 3, 4, 4, 5, 6, 12]
"""In moves, each of one or more events. Most faults need few, and short histories reach more fleets and specs."""


def draw(seed, hub):
    """Yields events as (verb, *arguments), looking at the hub that plays them."""
    rng = random.Random(seed)
    objects = _objects(rng)
    reporting = rng.random() < 0.4
    yield "start", objects + (_first_reports(rng, objects) if reporting else [])
    moves = [
        _fleet,
        _drain,
        _bulk,
        _capacity,
        _edit,
        _typo,
        _scale,
        _ask,
        _time,
        _restart,
        _recreate,
        _uncordon,
        _regrant,
    ]
    for move in rng.choices(moves, [5, 2, 2, 1, 3, 1, 2, 1, 4, 1, 0.5, 2, 1], k=rng.choice(LENGTHS)):
        if rng.random() < 0.25:
            yield "fault", rng.randint(0, 3), rng.choice(["refused", "unanswered", "crash", "crash"])
        yield from move(rng, hub)
        for _ in range(rng.randint(0, 2) * reporting):
            yield from _report(rng, hub)


def _objects(rng):
    objects = [
        namespace("fleet", team="a"),
        _grant(rng),
    ]
    inventories = rng.choice([["fleet"], ["shared"], ["fleet", "fleet", "shared"]])
    for name in rng.sample(chance.NAMES, rng.randint(2, 7)):
        ref = Ref(rng.choice(inventories), name)
        objects += [chance.some_profile(rng, name, ref.namespace, START), _member(rng, ref, START)]
    return objects + [placement(name, **_spec(rng, name)) for name in PLACEMENTS[: rng.randint(1, 3)]]


def _grant(rng):
    obj = rng.choice([grant("g", "shared", namespaces=["fleet"]), chance.some_grant(rng)])
    limits = {"quota": (0.4, {GPU: rng.randint(0, 10)}), "maxHoldSeconds": (0.25, 2 * chance.TICK)}
    obj["spec"] |= chance.sometimes(rng, **limits, tolerableTaints=(0.2, ["k"]))
    return obj


def _regrant(rng, hub):
    return [("apply", _grant(rng))]


def _member(rng, ref, now):
    obj = chance.some_capacity(rng, ref, PLACEMENTS, now)
    obj["spec"] |= chance.sometimes(rng, labels=(0.5, {"env": "prod"}))
    return obj


def _spec(rng, name):
    spec = chance.some_spec(
        rng, [peer for peer in PLACEMENTS if peer != name and rng.random() < 0.3], beyond_oracle=True
    )
    spec |= chance.sometimes(rng, select=(0.3, [labelled(env="prod")]))
    if rng.random() < 0.1:
        spec["disruption"] = spec.get("disruption", {}) | {"edits": "Immediate"}
    if rng.random() < 0.1:
        spec["disruption"] = spec.get("disruption", {}) | {"waitFor": rng.choice(["Healthy", "Nothing"])}
    if spec.get("failover", {}).get("enabled", True) and rng.random() < 0.3:
        more = {"workload": {"afterSeconds": rng.choice([0, chance.TICK])}}, {"recoverySeconds": 2 * chance.TICK}
        spec["failover"] = spec.get("failover", {}) | rng.choice(more)
    if rng.random() < 0.55:
        spec |= chance.some_demand(rng) | chance.sometimes(
            rng, prefer=(0.2, [{"strategy": rng.choice(["MostFree", "LeastFree"])}])
        )
        spec["demand"] |= _limits(rng, spec["demand"])
    if rng.random() < 0.15:
        spec["select"] = [chance.some_term(rng) | {"count": rng.randint(1, 2)} for _ in range(2)]
        spec.pop("count", None)
    return spec


def _limits(rng, demand):
    limits = chance.sometimes(rng, allOrNothing=(0.15, True))
    if demand["distribution"] != "Duplicate":
        limits |= chance.sometimes(rng, maxPerCluster=(0.2, rng.randint(2, 4)))
    if demand["distribution"] == "Divide" and "weights" not in demand:
        weights = [{"weight": rng.randint(0, 2), "per": "Term", "match": chance.some_term(rng)}]
        limits |= rng.choice([{}, {}, {"weightBy": "FreeRoom"}, {"weights": weights}])
    return limits


def _first_reports(rng, objects):
    """Mostly empty. The others are those of a restore, right or wrong."""
    clusters = [Ref.of(obj) for obj in objects if obj["kind"] == "ClusterProfile"] + [Ref("fleet", "c0")]
    stated = [obj["metadata"]["name"] for obj in objects if obj["kind"] == "Placement"]
    return [
        _report_of(name, [_word(rng, ref, START, 2) for ref in rng.sample(clusters, rng.choice([0, 0, 0, 1, 2]))])
        for name in stated
    ]


def _word(rng, ref, now, share):
    """Mostly true. At times it is stale, or about another share."""
    health = rng.choice(["Healthy"] * 4 + ["Progressing", "Degraded", "Unknown"])
    since = format_time(now - rng.choice([0] * 5 + [5000]))
    replicas = chance.sometimes(rng, replicas=(0.7, rng.choice([share] * 5 + [0, 1000]))) if share is not None else {}
    return {"namespace": ref.namespace, "name": ref.name, "health": health, "since": since, **replicas}


def _report_of(name, words):
    return report(name) | {"spec": {"placement": name, "clusters": words}}


def _report(rng, hub):
    name = _name(rng, hub)
    old = hub.objects.get((names.REPORT, Ref("fleet", name))) or report(name)
    if rng.random() < 0.03:
        yield "delete", old
        return
    words = {Ref(it["namespace"], it["name"]): it for it in old["spec"]["clusters"] if rng.random() < 0.9}
    shares = sorted(hub.watcher.diaries[Ref("fleet", name)].shares.items())
    words |= {ref: _word(rng, ref, hub.now, share) for ref, share in shares if ref not in words or rng.random() < 0.5}
    yield "apply", _report_of(name, list(words.values()))
    yield "advance", rng.choice([0, 1, chance.TICK])


def _stored(hub, kind):
    return [obj for (each, _), obj in sorted(hub.objects.items()) if each == kind]


def _name(rng, hub):
    return rng.choice(_stored(hub, names.PLACEMENT))["metadata"]["name"]


def _fleet(rng, hub):
    verb, objects = chance.fleet_change(rng, hub)
    return [(verb, obj) for obj in objects]


def _drain(rng, hub):
    """Or, on a drained cluster, its end."""
    clusters = sorted(hub.clusters(_name(rng, hub)))
    for ref in rng.sample(clusters, min(len(clusters), rng.choice([1, 1, 3]))):
        old = hub.objects.get((names.MEMBER, ref)) or member(ref.name, ref.namespace)
        if is_cordoned(old):
            yield "apply", uncordoned(old, restore=rng.random() < 0.6)
        else:
            to = rng.choice([None, *map(Ref.of, _stored(hub, names.PROFILE))]) if rng.random() < 0.4 else None
            asked = Maintenance(at=format_time(hub.now), to=str(to or ""))
            yield "apply", cordoned(old, names.DRAIN_TAINT, asked)


def _uncordon(rng, hub):
    drained = [obj for obj in _stored(hub, names.MEMBER) if is_cordoned(obj)]
    return [("apply", uncordoned(obj, restore=rng.random() < 0.8)) for obj in drained if rng.random() < 0.8]


def _bulk(rng, hub):
    """Deletions that arrive one by one, or while no scheduler runs."""
    kinds = rng.choice([[names.PROFILE], [names.MEMBER], [names.GRANT, names.PROFILE]])
    doomed = [obj for kind in kinds for obj in _stored(hub, kind) if rng.random() < 0.8]
    unseen = rng.choice([0, 0, rng.randint(0, len(doomed))])
    for obj in doomed[unseen:]:
        yield "delete", obj
        yield "advance", rng.choice([0, 1])
    if unseen:
        yield "restart", rng.choice([0, 100]), doomed[:unseen]
    yield "advance", rng.choice([0, 5, 400])
    yield from (("apply", obj) for obj in doomed * (rng.random() < 0.5))


def _capacity(rng, hub):
    profiles = _stored(hub, names.PROFILE)
    return [("apply", _member(rng, Ref.of(obj), hub.now)) for obj in rng.sample(profiles, bool(profiles))]


def _edit(rng, hub):
    name = _name(rng, hub)
    spec, old = _spec(rng, name), hub.placement(name)["spec"]
    fields = rng.sample(sorted({*spec, *old, "count"}), rng.choice([1, 1, 2]) if spec else 1)
    yield "edit", name, {field: spec.get(field) for field in fields}


def _typo(rng, hub):
    name = _name(rng, hub)
    before = hub.placement(name)["spec"].get("select")
    yield "edit", name, {"select": [labelled(env=TYPO), *[labelled(region="eu")] * rng.randint(0, 1)]}
    yield from _time(rng, hub)
    yield from [("edit", name, {"select": before})] * rng.randint(0, 1)


def _scale(rng, hub):
    name = _name(rng, hub)
    if demand := hub.placement(name)["spec"].get("demand"):
        change = rng.choice([{"replicas": rng.randint(0, 8)}] * 3 + [{"requests": {GPU: rng.randint(1, 3)}}])
        yield "edit", name, {"demand": demand | change}


def _ask(rng, hub):
    name, annotation = _name(rng, hub), rng.choice([names.REBALANCE_ANNOTATION, names.RELEASE_ANNOTATION])
    yield "ask", annotation, name, sorted(hub.clusters(name))[: rng.randint(0, 1)]


def _time(rng, hub):
    yield "advance", rng.choice([1, 3, chance.TICK, 2 * chance.TICK, 200, 1000])


def _restart(rng, hub):
    yield "restart", rng.choice([0, 100]), []


def _recreate(rng, hub):
    name = _name(rng, hub)
    obj = hub.placement(name)
    if rng.random() < 0.3:
        yield "apply", obj | {"metadata": obj["metadata"] | {"deletionTimestamp": format_time(hub.now)}}
    else:
        yield "recreate", placement(name, **_spec(rng, name))
