"""The models and the API server must agree on every spec, or a file would mean one thing offline and another live."""

import json

import pytest
import yaml
from pydantic import ValidationError

from placement.api import kinds, names
from placement.hub.records import Record
from placement.kube.errors import Invalid
from tests.support.commands import ROOT

EVERYTHING = """
placementKey: shop-web
inventories: [fleet]
select:
- names: [oslo-1, lyon-2]
  labelSelector: {matchLabels: {env: prod}, matchExpressions: [{key: example.com/tier, operator: Exists}]}
  properties: [{name: gpus, operator: Ge, values: ["8"]}]
  kubernetesVersion: ">=1.31, <1.35"
  cel: 'cluster.labels["tier"] == "gold"'
tolerations: [{key: k, operator: Equal, value: v, effect: NoExecute, tolerationSeconds: 60}]
count: 3
minCount: 2
tiers: [{names: [oslo-1]}, {}]
prefer:
- {weight: 5, match: {names: [oslo-1]}}
- {weight: 3, property: cost, order: Lowest}
- {weight: 1, strategy: FewestPlacements}
spread: [{key: region, maxSkew: 1, maxPerDomain: 2, whenUnsatisfiable: DoNotSchedule}]
affinity: [{with: db, key: region}, {awayFrom: web-blue}]
failover: {enabled: true, afterSeconds: 300}
rebalance: {afterSeconds: 600, margin: 10}
disruption: {maxRemovals: "25%", perSeconds: 300, delaySeconds: 0}
groups: [{name: canary, match: {}}]
groupSize: "25%"
suspend: false
demand:
  replicas: 20
  requests: {cpu: 4, memory: 16Gi, nvidia.com/gpu: "1"}
  nodeSelector: {pool: gpu}
  tolerations: [{key: gpu, operator: Exists}]
  distribution: Divide
  weights: [{weight: 2, match: {}}]
  minPerCluster: 1
  provision: true
  provisionTimeoutSeconds: 900
priority: -5
preemption: LowerPriority
"""


def compared(*values):
    return f"select: [{{properties: [{{name: p, operator: Gt, values: {list(values)}}}]}}]"


DIVIDED = "replicas: 4, distribution: Divide"
GOOD = {
    names.PLACEMENT: [
        EVERYTHING,
        "{}",
        "{count: 0, minCount: 2}",
        "{count: 0%, groupSize: 100%}",
        "{count: 10%, minCount: 50}",
        "tolerations: [{operator: Exists}]",
        "select: [{kubernetesVersion: v1.33.2-gke.1}, {labelSelector: {matchLabels: {a: ''}}}]",
        "select: [{count: 2}, {count: 0}]",
        "select: [{count: 2}, {}]",
        "{select: [{count: 2}], tiers: [{}]}",
        "{count: 3, select: [{count: 2}, {}], tiers: [{}]}",
        *(f"{{count: {count}, select: [{{count: 2}}, {{count: 1}}]}}" for count in (0, 3)),
        *(f"{{count: {count}, select: [{{count: 2}}, {{}}], demand: {{{DIVIDED}}}}}" for count in (2, 5)),
        f"{{select: [{{count: 2}}], demand: {{{DIVIDED}}}}}",
        "{select: [{count: 2}, {}], demand: {replicas: 1, allOrNothing: true}}",
        f"demand: {{{DIVIDED}, weightBy: FreeRoom, requests: {{cpu: 1}}, weights: []}}",
        f"demand: {{{DIVIDED}, weights: [{{weight: 0, match: {{}}, per: Term}}], minPerCluster: 2, maxPerCluster: 2}}",
        "demand: {replicas: 1, distribution: Pack, maxPerCluster: 1, weightBy: Weights}",
        "prefer: [{property: p, order: Lowest, range: {min: -1, max: 0}}]",
        *(compared(value) for value in ("16Gi", "-.5", "1e3", "500m")),
    ],
    names.MEMBER: [
        "{}",
        "{labels: {a.b/c: d}, properties: {any name: any value}}",
        "taints: [{key: k, effect: NoExecute, timeAdded: '2026-01-31T12:00:00.5+01:00'}]",
    ],
    names.GRANT: [
        "namespaces: []",
        "namespaceSelector: {}",
        "{namespaces: [shop], select: [{names: [a]}]}",
        "{namespaces: [], quota: {requests.cpu: 500m, pods: 0}, maxHoldSeconds: 0, tolerableTaints: []}",
    ],
}
BAD = {
    names.PLACEMENT: [
        *(f"count: {count}" for count in ("-1", "10001", "'3'", "101%", "2.5", "true", "all", '"5%\\n"')),
        *(f"groupSize: {size}" for size in ("0", "0%")),
        "{count: 1, minCount: 2}",
        "placementKey: a/b",
        "inventories: [Fleet]",
        "suspend: 'true'",
        "select: [null]",
        "select: [{names: []}]",
        "select: [{cel: ''}]",
        "select: [{kubernetesVersion: '~1.31'}]",
        "select: [{kubernetesVersion: 1.31}]",
        "select: [{labelSelector: {matchLabels: {a: 'not a value'}}}]",
        "select: [{labelSelector: {matchExpressions: [{key: a, operator: In}]}}]",
        "select: [{labelSelector: {matchExpressions: [{key: a, operator: Exists, values: [b]}]}}]",
        "select: [{labelSelector: {matchExpressions: [{key: a, operator: Gt, values: ['1']}]}}]",
        compared(),
        compared("1", "2"),
        compared(8),
        *(compared(value) for value in ("lots", "1gi", "1e999", "1" * 65)),
        "tolerations: [{}]",
        "tolerations: [{key: k, operator: Exists, value: v}]",
        "tolerations: [{key: k, tolerationSeconds: 5}]",
        "prefer: [{}]",
        "prefer: [{strategy: MostFree}]",
        "preemption: LowerPriority",
        "priority: 2147483648",
        "demand: {minPerCluster: 1}",
        "demand: {distribution: Pack, weights: [{weight: 1, match: {}}]}",
        "demand: {provision: true}",
        "select: [{count: -1}]",
        *(f"{{count: {count}, select: [{{count: 2}}, {{count: 1}}]}}" for count in (2, 4, "50%")),
        "{count: 1, select: [{count: 2}, {}]}",
        "{select: [{count: 2}, {}], tiers: [{}]}",
        f"{{select: [{{count: 2}}, {{}}], demand: {{{DIVIDED}}}}}",
        f"demand: {{{DIVIDED}, weightBy: FreeRoom}}",
        f"demand: {{{DIVIDED}, weightBy: FreeRoom, requests: {{cpu: 1}}, weights: [{{weight: 1, match: {{}}}}]}}",
        "demand: {distribution: Pack, weightBy: FreeRoom, requests: {cpu: 1}}",
        "demand: {maxPerCluster: 1}",
        f"demand: {{{DIVIDED}, maxPerCluster: 0}}",
        f"demand: {{{DIVIDED}, minPerCluster: 2, maxPerCluster: 1}}",
        "prefer: [{match: {}, range: {min: 0, max: 1}}]",
        *(f"prefer: [{{property: p, order: Lowest, range: {it}}}]" for it in ("{min: 1, max: 1}", "{min: 1}")),
        *(f"demand: {{requests: {{cpu: {value}}}}}" for value in ("-1", "'-1'", "0.5", "lots", "true")),
        "prefer: [{match: {}, strategy: FewestPlacements}]",
        "prefer: [{property: cost}]",
        "prefer: [{match: {}, order: Lowest}]",
        "prefer: [{match: {}, weight: 101}]",
        "prefer: [{strategy: Random}]",
        "spread: [{maxSkew: 1}]",
        "spread: [{key: k, maxSkew: 0}]",
        "affinity: [{key: region}]",
        "affinity: [{with: a, awayFrom: b}]",
        "failover: {afterSeconds: -1}",
        "disruption: {perSeconds: 0}",
        "groups: [{name: a, match: {}}, {name: a, match: {}}]",
        "groups: [{name: a}]",
    ],
    names.MEMBER: [
        "labels: {country: no}",
        "taints: [{key: k}]",
        "taints: [{key: 'a b', effect: NoSchedule}]",
        *(f"taints: [{{key: k, effect: NoExecute, timeAdded: '{time}'}}]" for time in ("noon", "2026-01-31")),
    ],
    names.GRANT: [
        "{}",
        "namespaces: ['*']",
        *(f"{{namespaces: [], quota: {{{it}}}}}" for it in ("limits.cpu: 1", "count/pods: 1", "cpu: -1", "cpu: lots")),
        "{namespaces: [], maxHoldSeconds: -1}",
        "{namespaces: [], tolerableTaints: ['a b']}",
    ],
}


def cases(table):
    return [
        pytest.param(kind, yaml.safe_load(spec), id=" ".join(spec.split())[:90])
        for kind in table
        for spec in table[kind]
    ]


@pytest.mark.parametrize(("kind", "spec"), cases(GOOD))
async def test_both_accept_and_the_server_stores_only_what_was_written(client, kind, spec):
    getattr(kinds, kind.kind).model_validate({"spec": spec})
    stored = await client.create(kind, {"metadata": {"namespace": "default", "name": "a"}, "spec": spec}, dry_run=True)
    assert stored["spec"] == spec


@pytest.mark.parametrize(("kind", "spec"), cases(BAD))
async def test_both_refuse(client, kind, spec):
    with pytest.raises(ValidationError):
        getattr(kinds, kind.kind).model_validate({"spec": spec})
    with pytest.raises(Invalid):
        await client.create(kind, {"metadata": {"namespace": "default", "name": "a"}, "spec": spec}, dry_run=True)


async def test_what_the_first_release_stored_is_taken_whole_and_can_be_edited(client, new_namespace):
    for obj in json.loads((ROOT / "tests/hub/first_release_hub.json").read_text()):
        if (kind := names.kind_of(obj)).group == names.GROUP:
            metadata = {"namespace": await new_namespace(), "name": obj["metadata"]["name"]}
            stored = await client.create(kind, {"metadata": metadata, "spec": obj["spec"]})
            if "status" in obj:
                stored = await client.replace(kind, stored | {"status": obj["status"]}, subresource="status")
                assert stored["status"] == obj["status"]
            edited = stored | {"spec": stored["spec"] | ({"priority": 1} if kind == names.PLACEMENT else {})}
            assert (await client.replace(kind, edited))["spec"] == edited["spec"]


def listing(count):
    """Names and values in every kind of place."""
    test = {"operator": "In", "values": ["v"] * 1000}
    return {
        "select": [{"names": ["a"] * (count - 4000)}],
        "tiers": [{"labelSelector": {"matchExpressions": [{"key": "k", **test}]}}],
        "prefer": [{"match": {"matchExpressions": [{"key": "k", **test}]}}, {"property": "cost", "order": "Lowest"}],
        "groups": [{"name": "g", "match": {"properties": [{"name": "p", **test}]}}],
        "demand": {"distribution": "Divide", "weights": [{"weight": 1, "match": {"names": ["a"] * 1000}}]},
    }


def checking(count):
    labels = {f"k{at}": "v" for at in range(50)}
    return {
        "select": [{"matchLabels": labels}] * 9,
        "tiers": [{"matchLabels": labels | dict.fromkeys(["x"][: count - 500], "v")}],
    }


@pytest.mark.parametrize(("spec_of", "limit"), [(listing, 10_000), (checking, 500)])
async def test_a_spec_past_its_overall_limit_is_refused_and_a_stored_one_still_opens(client, spec_of, limit):
    def obj(count):
        return {"metadata": {"namespace": "default", "name": "a"}, "spec": spec_of(count)}

    kinds.Placement.model_validate({"spec": spec_of(limit)})
    await client.create(names.PLACEMENT, obj(limit), dry_run=True)
    with pytest.raises(ValidationError, match=f"{limit}"):
        kinds.Placement.model_validate({"spec": spec_of(limit + 1)})
    with pytest.raises(Invalid, match=f"{limit}"):
        await client.create(names.PLACEMENT, obj(limit + 1), dry_run=True)
    assert Record.read(obj(limit + 1)).spec
