"""A Member carries what OCM leaves out of a ClusterProfile: labels, manual taints, and what prioritizers read."""

from collections.abc import Collection, Iterator

from placement.api import names
from placement.api.inventory import MemberSpec
from placement.api.names import Json, Ref
from placement.api.times import format_time, parse_time
from placement.convert.notes import Notes
from placement.convert.objects import filled, manifest
from placement.convert.ocm import models
from placement.convert.ocm.dump import Dump, Read
from placement.convert.ocm.prioritizers import allocatable_property, score_property
from placement.convert.ocm.terms import HAS_MEMBER
from placement.convert.ocm.tolerations import EFFECTS
from placement.files.checks import validate
from placement.hub.profiles import read_profile


class Members:
    def __init__(self, dump: Dump, ranked_by: Collection[str], now: float) -> None:
        """Only the properties that some Placement is `ranked_by` are copied."""
        self._existing, self._ranked_by = dump.of_kind(names.MEMBER), ranked_by
        self._scores: dict[str, dict[str, str]] = {}
        self.notes: list[Notes] = []
        for each in dump.scores:
            status = each.value.status
            scores = {score_property(each.ref.name, it.name): str(it.value) for it in status.scores}
            if (expires := parse_time(status.valid_until)) is None or now <= expires:
                self._scores.setdefault(each.ref.namespace, {}).update(scores)
            elif any(name in ranked_by for name in scores):
                self.notes.append(notes := Notes(each.document))
                notes.warn("status.validUntil", "left out: it has expired, so it counts as 0, as in OCM")

    def of(self, cluster: Read[models.ManagedCluster], profile: Json, notes: Notes) -> Json:
        """Laid over the Member in the input, if there is one, so that applying it ends no drain."""
        ref = Ref.of(profile)
        if cluster.value.spec.hub_accepts_client is False:
            notes.warn("spec.hubAcceptsClient", "left out: false does not keep a cluster from being chosen; cordon it")
        before = self._existing.get(ref, {}).get("spec") or {}
        taints = [*(before.get("taints") or ()), *_taints(cluster.value, profile, notes)]
        spec = before | {
            "labels": (before.get("labels") or {}) | dict(sorted(cluster.labels.items())) | HAS_MEMBER,
            "properties": (before.get("properties") or {}) | self._properties(cluster),
            "taints": list({(each["key"], each["effect"]): each for each in taints}.values()),
        }
        for problem in validate(MemberSpec, spec, ("spec",)):
            notes.refuse("metadata", f"does not fit a Member: {problem}")
        return manifest(names.MEMBER, ref, spec)

    def _properties(self, cluster: Read[models.ManagedCluster]) -> dict[str, str]:
        sizes = {allocatable_property(name): str(size) for name, size in cluster.value.status.allocatable.items()}
        known = sizes | self._scores.get(cluster.ref.name, {})
        return {name: known[name] for name in sorted(known) if name in self._ranked_by}


def _taints(cluster: models.ManagedCluster, profile: Json, notes: Notes) -> Iterator[Json]:
    for at, taint in enumerate(cluster.spec.taints):
        field = f"spec.taints[{at}]"
        if taint.key in models.HEALTH_TAINTS:
            # OCM takes it off when the cluster is back; a copy would stay for ever.
            if not read_profile(profile).unhealthy_reason:
                notes.warn(field, "its profile shows no ill health, so it is cordoned; uncordon it once it is up")
                yield {"key": names.CORDON_TAINT, "effect": "NoSchedule"}
            continue
        if taint.effect == "PreferNoSelect":
            notes.warn(f"{field}.effect", "OCM ignores PreferNoSelect; as PreferNoSchedule, the cluster is added last")
        added = parse_time(taint.time_added)
        since = None if added is None else format_time(added)
        yield filled({"key": taint.key, "value": taint.value, "effect": EFFECTS[taint.effect], "timeAdded": since})
