"""The filters, stated plainly for one cluster at a time. An answer of None means that nobody can tell."""

import math
import operator
import re
from dataclasses import dataclass, field

from placement.api.inventory import GrantSpec, MemberSpec
from placement.api.names import MEMBER_ID_LABEL, Ref
from placement.api.quantity import parse_quantity
from placement.api.times import parse_time

# Each with whether it reads the status. A KeyError stands for an error of CEL.
EXPRESSIONS = {
    'cluster.labels["env"] == "prod"': (lambda it: it.labels["env"] == "prod", False),
    '"region" in cluster.labels': (lambda it: "region" in it.labels, False),
    'cluster.name.endsWith("1")': (lambda it: it.ref.name.endswith("1"), False),
    'cluster.labels.exists(k, k.startsWith("z"))': (lambda it: any(key[0] == "z" for key in it.labels), False),
    'cluster.properties["cost"] != "2"': (lambda it: it.properties["cost"] != "2", True),
}
QUANTITY_TESTS = {"Gt": operator.gt, "Ge": operator.ge, "Lt": operator.lt, "Le": operator.le}
VERSION_TESTS = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le, "!=": operator.ne}


@dataclass
class Cluster:
    ref: Ref
    labels: dict
    properties: dict
    version: str
    taints: list
    has_status: bool
    healthy: bool
    ill_since: float | None
    terminating: bool
    created: float

    @property
    def identity(self):
        return self.labels.get(MEMBER_ID_LABEL) or self.ref

    @property
    def in_touch(self):
        return self.has_status and self.healthy

    def domain(self, key):
        return self.labels.get(key, self.properties.get(key))


@dataclass
class Fleet:
    clusters: dict
    grants: dict
    namespace_labels: dict
    deleted: dict = field(default_factory=dict)
    deleted_at: dict = field(default_factory=dict)
    """Profiles that went and have not come back."""
    last_deletion: dict = field(default_factory=dict)
    revoked_at: dict = field(default_factory=dict)
    """When a profile and when a grant was last deleted, by inventory."""


def read_fleet(objects):
    def of_kind(kind):
        return {Ref.of(obj): obj for obj in objects if obj["kind"] == kind}

    members, grants = of_kind("Member"), {}
    for ref, obj in of_kind("InventoryGrant").items():
        grants.setdefault(ref.namespace, []).append(GrantSpec.model_validate(obj["spec"]))
    return Fleet(
        {ref: read_cluster(obj, members.get(ref, {})) for ref, obj in sorted(of_kind("ClusterProfile").items())},
        grants,
        {ref.name: obj["metadata"].get("labels", {}) for ref, obj in of_kind("Namespace").items()},
    )


def read_cluster(profile, member):
    metadata, status = profile["metadata"], profile.get("status") or {}
    extra = MemberSpec.model_validate(member.get("spec", {}))
    health = [it for it in status.get("conditions", []) if it["type"] in ("ControlPlaneHealthy", "Joined")]
    ill_since = [parse_time(it["lastTransitionTime"]) for it in health if it["status"] != "True"]
    return Cluster(
        ref=Ref.of(profile),
        labels=metadata.get("labels", {}) | extra.labels,
        properties={it["name"]: it["value"] for it in status.get("properties", [])} | extra.properties,
        version=status.get("version", {}).get("kubernetes", ""),
        taints=extra.taints,
        has_status=bool(status),
        healthy=not ill_since,
        ill_since=min(ill_since, default=None),
        terminating="deletionTimestamp" in metadata,
        created=parse_time(metadata.get("creationTimestamp")) or 0,
    )


def all_of(answers):
    return False if False in answers else None if None in answers else True


def any_of(answers):
    return True if True in answers else None if None in answers else False


def text_holds(test, value):
    found = value in test.values if test.values else value is not None
    return found == (test.operator in ("In", "Exists"))


def property_holds(test, value):
    if test.operator not in QUANTITY_TESTS:
        return text_holds(test, value)
    number = parse_quantity(value or "")
    return number is not None and QUANTITY_TESTS[test.operator](number, parse_quantity(test.values[0]))


def version_holds(wanted, version):
    """Only as many parts are compared as a clause gives."""
    have = [int(part) for part in re.findall(r"\d+", version)[:3]]
    for sign, text in re.findall(r"([<>=!]*) *v?([\d.]+)", wanted):
        bound = [int(part) for part in text.split(".")]
        if not have or not VERSION_TESTS.get(sign, operator.eq)(have[: len(bound)], bound):
            return False
    return True


def matches(term, cluster):
    def unless_unreported(holds, reported):
        return None if not (holds or reported or cluster.in_touch) else holds

    answers = [term.names is None or cluster.ref.name in term.names]
    answers += [text_holds(test, cluster.labels.get(test.key)) for test in term.label_requirements]
    for test in term.properties:
        value = cluster.properties.get(test.name)
        answers.append(unless_unreported(property_holds(test, value), value is not None))
    if term.kubernetes_version:
        answers.append(version_holds(term.kubernetes_version, cluster.version) if cluster.version else None)
    if term.cel:
        evaluate, reads_status = EXPRESSIONS[term.cel]
        try:
            answers.append(unless_unreported(evaluate(cluster), not reads_status))
        except KeyError:
            answers.append(None)
    return all_of(answers)


def matches_any(terms, cluster):
    return any_of([matches(term, cluster) for term in terms]) if terms else True


def grants_to(namespace, inventory, fleet):
    labels = fleet.namespace_labels.get(namespace, {})
    return [
        grant
        for grant in fleet.grants.get(inventory, [])
        if namespace in grant.namespaces or (grant.namespace_selector and grant.namespace_selector.matches(labels))
    ]


def on_offer(namespace, spec, cluster, fleet):
    inventory = cluster.ref.namespace
    if spec.inventories and inventory not in spec.inventories:
        return False
    return inventory == namespace or any_of(
        [matches_any(grant.select, cluster) for grant in grants_to(namespace, inventory, fleet)]
    )


def tolerated_for(taint, tolerations):
    """In seconds."""
    matching = [it.toleration_seconds for it in tolerations if it.matches(taint.key, taint.value, taint.effect)]
    return math.inf if None in matching else max(matching, default=0)


class Filters:
    """What one Placement makes of a fleet. `peers` has each peer's clusters, with whether they are leaving."""

    def __init__(self, ref, spec, fleet, peers):
        self.spec, self.fleet, self.peers = spec, fleet, peers
        self.offered = {at: on_offer(ref.namespace, spec, it, fleet) for at, it in fleet.clusters.items()}
        self.selected = {at: matches_any(spec.select, it) for at, it in fleet.clusters.items()}
        self._taints = {}
        for at, cluster in fleet.clusters.items():
            if cluster.taints and self.offered[at]:
                self._taints.setdefault(cluster.identity, []).extend(cluster.taints)
        self._ties = [(tie, self._places(tie, True), self._places(tie, False)) for tie in spec.affinity]

    def taints(self, cluster, *effects):
        """Those that are not tolerated for ever. Those of its twins on offer count too."""
        taints = [*cluster.taints, *self._taints.get(cluster.identity, ())]
        return [it for it in taints if it.effect in effects and tolerated_for(it, self.spec.tolerations) < math.inf]

    def may_join(self, cluster):
        return bool(
            self.offered[cluster.ref]
            and self.selected[cluster.ref]
            and cluster.healthy
            and not cluster.terminating
            and not self.taints(cluster, "NoSchedule", "NoExecute")
            and all(cluster.domain(it.key) is not None for it in self.spec.spread if it.hard)
            and not self._has_a_senior_twin(cluster)
            and all(self._tie_admits(cluster, *tie) for tie in self._ties)
        )

    def _has_a_senior_twin(self, cluster):
        others = (
            it for at, it in self.fleet.clusters.items() if at != cluster.ref and self.offered[at] and self.selected[at]
        )
        twins = (it for it in others if (it.identity, it.ref.namespace) == (cluster.identity, cluster.ref.namespace))
        return any(it.created <= cluster.created and not it.terminating for it in twins)

    def ties_let_stay(self, cluster):
        for tie, _, settled in self._ties:
            place = place_of(cluster, tie.key)
            beside = place is not None and place in settled
            unknown = not settled or None in settled or (place is None and not cluster.in_touch)
            if beside if tie.away_from else not (beside or unknown):
                return False
        return True

    def _tie_admits(self, cluster, tie, occupied, settled):
        place = place_of(cluster, tie.key)
        peers = (self.fleet.clusters[at].identity for at in self.peers.get(tie.peer, ()) if at in self.fleet.clusters)
        return (
            cluster.identity not in peers and (place is None or place not in occupied)
            if tie.away_from
            else (place is not None and place in settled)
        )

    def _places(self, tie, with_leaving):
        refs = [ref for ref, leaving in self.peers.get(tie.peer, {}).items() if with_leaving or not leaving]
        clusters = self.fleet.clusters
        return {place_of(clusters[ref], tie.key) if ref in clusters else None if tie.key else ref for ref in refs}


def place_of(cluster, key):
    return cluster.domain(key) if key else cluster.identity
