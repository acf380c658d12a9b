"""Seeded fleets and Placements for the benchmarks."""

import random

from placement.api import names
from tests.support import objects

REGIONS = [f"region-{number}" for number in range(10)]
INVENTORY = "fleet"


def profiles(count):
    dice = random.Random(1)
    return [
        objects.profile(
            f"cluster-{number:05}",
            INVENTORY,
            labels={
                "env": "prod" if dice.random() < 0.8 else "dev",
                "region": REGIONS[number % 10],
                "provider": dice.choice(["aws", "gcp", "azure"]),
                "cell": f"cell-{number // 50}",
            },
            properties={"cpu": dice.randint(16, 100_000), "cost": dice.randint(100, 999)},
            version="v1.33.4",
        )
        for number in range(count)
    ]


def members(count):
    return [objects.member(f"cluster-{number:05}", INVENTORY, capacity={"cpu": 4000}) for number in range(count)]


def grant(**limits):
    return objects.grant("everyone", INVENTORY, namespaceSelector={}, **limits)


def plain(dice, number=0):
    """Ten production clusters out of three regions, most CPU first."""
    regions = {"key": "region", "operator": "In", "values": dice.sample(REGIONS, 3)}
    return {
        "select": [{"labelSelector": {"matchLabels": {"env": "prod"}, "matchExpressions": [regions]}}],
        "count": 10,
        "prefer": [{"property": "cpu", "order": "Highest"}],
    }


def reporting(dice, number=0):
    """Plain, and a WorkloadReport names each one's clusters."""
    return plain(dice)


def report(placement, clusters, health="Healthy"):
    entries = [{**cluster._asdict(), "health": health, "since": objects.LONG_AGO} for cluster in sorted(clusters)]
    header = {"apiVersion": names.API_VERSION, "kind": names.REPORT.kind, "metadata": placement._asdict()}
    return header | {"spec": {"placement": placement.name, "clusters": entries}}


def spread(dice, number=0):
    return plain(dice) | {"spread": [{"key": "region"}, {"key": "provider", "whenUnsatisfiable": "ScheduleAnyway"}]}


def cel(dice, number=0):
    source = f'cluster.labels["env"] == "prod" && int(cluster.properties["cost"]) < {dice.randrange(500, 1000, 25)}'
    return plain(dice) | {"select": [{"cel": source}]}


def demand(dice, number=0):
    needs = {"replicas": 20, "requests": {"cpu": dice.choice([1, 2, 4])}, "distribution": "Divide"}
    return plain(dice) | {"demand": needs, "prefer": [{"strategy": "MostFree"}]}


def _demand_with(dice, **fields):
    spec = demand(dice)
    return spec | {"demand": spec["demand"] | fields}


def term_counts(dice, number=0):
    """A demand on five, three and two production clusters of three regions."""
    counts = zip(dice.sample(REGIONS, 3), (5, 3, 2), strict=True)
    return demand(dice) | {"select": [objects.labelled(env="prod", region=it) | {"count": n} for it, n in counts]}


def free_room(dice, number=0):
    return _demand_with(dice, weightBy="FreeRoom")


def term_weights(dice, number=0):
    weights = enumerate(("aws", "gcp", "azure"), 1)
    return _demand_with(
        dice, weights=[{"weight": n, "per": "Term", "match": objects.labelled(provider=it)} for n, it in weights]
    )


def capped(dice, number=0):
    return _demand_with(dice, maxPerCluster=2)


def all_or_nothing(dice, number=0):
    return _demand_with(dice, allOrNothing=True)


def quota(dice, number=0):
    """A plain demand. Its grant has a quota, which all of them together stay within."""
    return demand(dice)


DEMANDS = (demand, term_counts, free_room, term_weights, capped, all_or_nothing, quota)


def fewest(dice, number=0):
    return plain(dice) | {"prefer": [{"strategy": "FewestPlacements"}]}


def affinity(dice, number=0):
    """In every ten, a pair that keeps apart, and a chain of eight in which each names the next."""
    peer = number ^ 1 if number % 10 < 2 else number + 1
    return plain(dice) | ({"affinity": [{"awayFrom": f"p{peer:05}"}]} if number % 10 < 9 else {})


def everywhere(dice, number=0):
    return {"select": [objects.labelled(env="prod")]}


def mixed(dice, number=0):
    """One in a hundred selects every production cluster. The rest are plain, spread, CEL and demand in equal parts."""
    return everywhere(dice) if number % 100 == 99 else [plain, spread, cel, demand][number % 4](dice)


def placements(count, spec_of=plain, namespace="tenant"):
    dice = random.Random(2)
    return [objects.placement(f"p{number:05}", namespace, **spec_of(dice, number)) for number in range(count)]
