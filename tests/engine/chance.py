"""Random fleets, specs and changes. Few values, so that they collide. Every duration is a multiple of TICK."""

from copy import deepcopy

from placement.api import names
from placement.api.names import Ref
from placement.api.times import format_time
from tests.support.demands import GPU, reported, usage
from tests.support.objects import grant, labelled, member, placement, profile, taint
from tests.support.oracle_filters import EXPRESSIONS
from tests.support.world import START, namespace

TICK = 30
LABELS = {"env": ["prod", "prod", "dev"], "region": ["eu", "us", "ap"], "zone": ["x", "y"]}
NAMES = [f"c{number}" for number in range(12)]
EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute", "NoExecute"]


def sometimes(rng, **fields):
    """Each field is a probability and a value."""
    return {name: value for name, (odds, value) in fields.items() if rng.random() < odds}


def several(rng, make, most):
    return [make(rng) for _ in range(rng.randint(1, most))]


def some_labels(rng):
    return {key: rng.choice(values) for key, values in LABELS.items() if rng.random() < 0.9}


def some_profile(rng, name, inventory, now):
    """Every two names are equally old, so that some twins are."""
    obj = _some_profile(rng, name, inventory, now)
    obj["metadata"]["creationTimestamp"] = format_time(START - 1000 - NAMES.index(name) // 2)
    return obj


def _some_profile(rng, name, inventory, now):
    labels = some_labels(rng) | ({names.MEMBER_ID_LABEL: rng.choice("mn")} if rng.random() < 0.15 else {})
    if rng.random() < 0.08:
        return profile(name, inventory, labels=labels, healthy=None)
    return profile(
        name,
        inventory,
        labels=labels,
        properties=sometimes(rng, cost=(0.9, rng.choice(["1", "2", "2500m", "4", "n/a"])), region=(0.3, "eu")),
        version=rng.choice(["v1.30.2", "1.31.0-gke.1", "v1.33.4+k3s1", None]),
        healthy=rng.random() < 0.88,
        since=format_time(now),
    )


def some_member(rng, name, inventory):
    taints = [taint(key, rng.choice(EFFECTS)) for key in rng.sample(["k", "l"], rng.choice([0, 1, 1, 2]))]
    return member(name, inventory, taints=taints, **sometimes(rng, labels=(0.2, {"env": "prod"})))


def some_grant(rng):
    whom = rng.choice([{"namespaces": ["fleet"]}, {"namespaceSelector": {"matchLabels": {"team": "a"}}}])
    return grant("g", "shared", **whom, **sometimes(rng, select=(0.4, [some_term(rng)])))


def some_fleet(rng):
    objects = [namespace("fleet", team=rng.choice("aab"))]
    if rng.random() < 0.7:
        objects.append(some_grant(rng))
    for name in rng.sample(NAMES, rng.randint(2, len(NAMES))):
        inventory = rng.choice(["fleet", "fleet", "fleet", "shared"])
        objects.append(some_profile(rng, name, inventory, START))
        if rng.random() < 0.2:
            objects.append(some_member(rng, name, inventory))
    return objects


def some_term(rng):
    key = rng.choice(list(LABELS))
    values = {"values": [rng.choice(LABELS[key])]}
    test = rng.choice([{"operator": "NotIn", **values}, {"operator": "Exists"}])
    comparison = {"name": "cost", "operator": rng.choice(["Gt", "Ge", "Lt", "Le", "In", "NotIn"]), "values": ["2"]}
    choices = [
        labelled(**{key: rng.choice(LABELS[key])}),
        {"labelSelector": {"matchExpressions": [{"key": key, **test}]}},
        {"names": rng.sample(NAMES, 7)},
        {"properties": [comparison]},
        {"kubernetesVersion": rng.choice([">=1.31", "<=1.31", ">1.30, !=1.33.4"])},
        {"cel": rng.choice(list(EXPRESSIONS))},
    ]
    return rng.choice(choices) | (rng.choice(choices) if rng.random() < 0.2 else {})


def some_preference(rng, strategies=True):
    by_cost = {"property": "cost", "order": rng.choice(["Lowest", "Highest"])}
    kinds = [{"match": some_term(rng)}, by_cost, by_cost, *[{"strategy": "FewestPlacements"}] * strategies]
    return rng.choice(kinds) | {"weight": rng.randint(1, 3)}


def some_spread(rng, *, hard):
    limits = sometimes(rng, maxSkew=(0.4, rng.randint(1, 2)), maxPerDomain=(0.4, rng.randint(1, 2)))
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    return {"key": rng.choice(list(LABELS)), "whenUnsatisfiable": when, **limits}


def some_toleration(rng):
    timed = {"effect": "NoExecute", "tolerationSeconds": 2 * TICK}
    return {"key": rng.choice("kl"), "operator": "Exists"} | rng.choice([{}, {"effect": "NoSchedule"}, timed, timed])


def some_tie(rng, peers):
    return {rng.choice(["with", "with", "awayFrom"]): rng.choice(peers)} | sometimes(rng, key=(0.5, "region"))


def some_spec(rng, peers=(), *, beyond_oracle=False):
    """Within what the oracle knows, unless told otherwise."""
    spread = [some_spread(rng, hard=rng.random() < 0.7), some_spread(rng, hard=beyond_oracle and rng.random() < 0.5)]
    disruption = sometimes(
        rng,
        maxRemovals=(0.6, rng.choice([0, 1, 1, 2, "25%"])),
        perSeconds=(0.5, 3 * TICK),
        delaySeconds=(0.5, rng.choice([1, 4]) * TICK),
    )
    spec = sometimes(
        rng,
        inventories=(0.15, rng.choice([["fleet"], ["shared"], ["shared", "fleet"]])),
        select=(0.5, several(rng, some_term, 2)),
        tolerations=(0.3, several(rng, some_toleration, 2)),
        count=(0.65, rng.choice([0, 1, 1, 2, 2, 3, 3, 4, 6, "25%", "50%", "100%"])),
        tiers=(0.3, several(rng, some_term, 2)),
        prefer=(0.5, several(rng, some_preference, 2)),
        spread=(0.35, spread[: rng.randint(1, 2)]),
        failover=(0.6, rng.choice([{"enabled": False}, *({"afterSeconds": ticks * TICK} for ticks in (0, 1, 2))])),
        disruption=(0.6, disruption),
    )
    if spec.get("count") != 1 and rng.random() < 0.15:
        spec["minCount"] = 2
    if peers and rng.random() < 0.5:
        spec["affinity"] = [some_tie(rng, peers) for _ in range(rng.choice([1, 1, 2]))]
    if beyond_oracle:
        spec |= sometimes(
            rng,
            rebalance=(0.3, {"afterSeconds": rng.choice([0, 2 * TICK]), "margin": rng.choice([0, 10, 60])}),
            groups=(
                0.2,
                [{"name": name, "match": some_term(rng)} for name in ["canary", "early"][: rng.randint(1, 2)]],
            ),
            groupSize=(0.2, rng.choice([1, 2, "30%"])),
            suspend=(0.03, True),
        )
    return spec


def some_demand(rng):
    """The fields of a spec that ask for capacity."""
    distribution = rng.choice(["Duplicate", "Divide", "Divide", "Pack"])
    replicas = rng.randint(0, 3 if distribution == "Duplicate" else 10)
    demand = {"replicas": replicas, "distribution": distribution, "requests": {GPU: rng.randint(1, 2)}}
    demand |= sometimes(rng, provision=(0.2, True))
    if distribution == "Divide":
        weights = [{"weight": rng.randint(2, 9), "match": some_term(rng)}]
        demand |= sometimes(rng, weights=(0.3, weights), minPerCluster=(0.2, 2))
    return {"demand": demand, "priority": rng.randint(0, 2), "preemption": rng.choice(["Never", "LowerPriority"])}


def some_capacity(rng, ref, placements, now):
    """A Member that states its capacity, or whose agent reports nodes, pods and bookings."""
    if rng.random() < 0.6:
        return member(ref.name, ref.namespace, capacity={GPU: rng.randint(0, 8)})
    state = rng.choice(["Pending", "Booked", "Failed"])
    booking = {"namespace": "fleet", "placement": rng.choice(placements), "replicas": 2, "state": state}
    status = sometimes(
        rng,
        usage=(0.4, [usage(rng.choice(placements), 1, 1)]),
        bookings=(0.4, [booking | {"since": format_time(now)}]),
    )
    pool = sometimes(rng, headroom=(0.4, [{"count": 2, "free": {GPU: 4}}]))
    return reported(ref.name, rng.randint(0, 4), rng.randint(0, 4), namespace=ref.namespace, pool=pool, **status)


def profiles_in(world):
    return [obj for (kind, _), obj in sorted(world.objects.items()) if kind == names.PROFILE]


def with_health(obj, healthy, now):
    obj = deepcopy(obj)
    conditions = profile("any", healthy=healthy, since=format_time(now))["status"]["conditions"]
    status = obj.setdefault("status", {})
    if [it["status"] for it in status.get("conditions", ())] != [str(healthy)]:
        status["conditions"] = conditions
    return obj


def is_healthy(obj):
    return all(it["status"] == "True" for it in obj.get("status", {}).get("conditions", ()))


def flap(rng, world):
    """Mostly one cluster; at times enough of them for an outage, or for its end."""
    profiles = profiles_in(world)
    if rng.random() < 0.25:
        healthy = rng.random() < 0.6
        return "apply", [with_health(obj, healthy, world.now) for obj in profiles if rng.random() < 0.8]
    return "apply", [with_health(obj, not is_healthy(obj), world.now) for obj in rng.sample(profiles, bool(profiles))]


def fleet_change(rng, world):
    """The name of a method of the world, and its arguments."""
    profiles = profiles_in(world)
    taken = {Ref.of(obj) for obj in profiles}
    free = [Ref(inventory, name) for name in NAMES for inventory in ("fleet", "shared")]
    free = [ref for ref in free if ref not in taken and (ref.namespace == "fleet" or rng.random() < 0.3)]
    kind = rng.choice(
        ["join", "join", "delete", "flap", "flap", "flap", "relabel", "relabel", "taint", "taint", "grant"]
    )
    if kind == "join" or not profiles:
        joining = rng.sample(free, min(len(free), rng.choice([1, 1, 4])))
        return "apply", [some_profile(rng, ref.name, ref.namespace, world.now) for ref in joining]
    one = deepcopy(rng.choice(profiles))
    inventory, name = Ref.of(one)
    if kind == "delete":
        if rng.random() < 0.2:
            one["metadata"]["deletionTimestamp"] = format_time(world.now)
            return "apply", [one]
        return "delete", [one] if rng.random() < 0.75 else [obj for obj in profiles if rng.random() < 0.7]
    if kind == "relabel":
        if rng.random() < 0.3 and "status" in one:
            one["status"]["properties"] = [{"name": "cost", "value": rng.choice("1234")}]
        else:
            one["metadata"]["labels"] = one["metadata"].get("labels", {}) | some_labels(rng)
        return "apply", [one]
    if kind == "taint":
        members = [obj for (kind, _), obj in sorted(world.objects.items()) if kind == names.MEMBER]
        if members and rng.random() < 0.45:
            return "delete", [rng.choice(members)]
        return "apply", [some_member(rng, name, inventory)]
    if kind == "grant":
        changes = [("apply", some_grant(rng)), ("delete", some_grant(rng))]
        verb, obj = rng.choice([*changes, ("apply", namespace("fleet", team=rng.choice("ab")))])
        return verb, [obj]
    return flap(rng, world)


def some_placements(rng, names_):
    """Any may be tied to any other, so there are cycles."""
    return [
        placement(name, **some_spec(rng, [peer for peer in names_ if peer != name], beyond_oracle=True))
        for name in names_
    ]
