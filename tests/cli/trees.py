"""Seeded trees of manifests, and changes to them as a pull request would make."""

import copy

from placement.api import names
from tests.support.objects import grant, member, placement, profile, taint

CLUSTERS = "abcdefg"


def first_tree(rng, fleet, shop):
    tree = {}
    for key in [*_keys(), ("grant", "teams"), ("namespace", "")]:
        if rng.random() < {"member": 0.6, "profile": 0.85, "placement": 0.85}.get(key[0], 1):
            tree[key] = _draw(rng, key, fleet, shop)
    return tree


def changed(rng, tree, fleet, shop):
    tree = copy.deepcopy(tree)
    for key in rng.sample([*_keys(), ("grant", "teams"), ("namespace", "")], rng.randint(1, 5)):
        how = rng.choice(["redraw", "delete", "drop", "null"]) if key in tree else "redraw"
        if how == "redraw":
            tree[key] = _draw(rng, key, fleet, shop)
        elif how == "delete" and key[0] != "namespace":  # the tests' API server empties no namespace
            del tree[key]
        elif key[0] == "placement":
            tree[key]["spec"].pop(rng.choice(["select", "count", "disruption"]), None)
        elif key[0] != "grant":
            parent = tree[key]["spec" if key[0] == "member" else "metadata"]
            if how == "null":
                parent["labels"] = None
            elif labels := parent.get("labels"):
                del labels[rng.choice(sorted(labels))]
                if not labels:
                    del parent["labels"]
    return tree


def _keys():
    return [(kind, name) for kind in ("profile", "member") for name in CLUSTERS] + [("placement", it) for it in "pqrst"]


def _draw(rng, key, fleet, shop):
    kind, name = key

    def some(**fields):
        return {field: rng.choice(values) for field, values in fields.items() if rng.random() < 0.5}

    if kind == "profile":
        labels = {"env": rng.choice(["prod", "prod", "dev"])} | some(region=["eu", "us"])
        return profile(name, fleet, labels=labels, healthy=rng.choice([None, True, False]))
    if kind == "member":
        taints = [[], [], [taint("repair")], [taint("repair", "NoSchedule")]]
        return member(name, fleet, capacity={"cpu": rng.choice("48")}, **some(labels=[{"env": "prod"}], taints=taints))
    if kind == "grant":
        who = rng.choice([{"namespaces": [shop]}, {"namespaceSelector": {"matchLabels": {"team": shop}}}])
        return grant(name, fleet, **who, **some(select=[[{"matchLabels": {"env": "prod"}}]]))
    if kind == "namespace":
        labels = {"team": rng.choice([shop, shop, "other"])}
        return {"apiVersion": "v1", "kind": names.NAMESPACE.kind, "metadata": {"name": shop, "labels": labels}}
    terms = [{"env": "prod"}, {"env": "dev"}, {"region": "eu"}, {"owner": "ops"}, {"env": "prod", "region": "us"}]
    spec = some(
        select=[[{"matchLabels": each}] for each in terms],
        count=[1, 2, 3],
        disruption=[{"maxRemovals": 0}, {"delaySeconds": 3600}, {"edits": "Immediate"}],
    )
    if rng.random() < 0.3:
        spec["demand"] = {
            "replicas": rng.randint(2, 9),
            "distribution": "Divide",
            "requests": {"cpu": "1"},
        }
    return placement(name, rng.choice([shop, fleet]) if name == "t" else shop, failover={"afterSeconds": 0}, **spec)
