"""Why one Placement has the clusters that it has, for `explain` and the page."""

from typing import NamedTuple

from placement.api.names import Json, Ref
from placement.api.placement import Preference
from placement.api.status import READY, condition_of
from placement.engine.explain import Verdict, explain, preference_name
from placement.engine.result import Decided
from placement.hub.step import Step

TERMINATING = "terminating: a finalizer holds it, and its decision is left as it is"


class Explanation(NamedTuple):
    """A Placement's Ready condition, with a verdict for each cluster."""

    placement: Ref
    ready: Json
    decided: bool
    verdicts: list[Verdict]
    preferences: list[Preference]
    tiered: bool

    def as_json(self) -> Json:
        ready = {field: self.ready[field] for field in ("status", "reason", "message")}
        return {"placement": str(self.placement), "ready": ready, "clusters": list(map(self._entry, self.verdicts))}

    def _entry(self, verdict: Verdict) -> Json:
        entry: Json = {**verdict.cluster._asdict(), "verdict": verdict.outcome, "why": verdict.detail}
        if verdict.cause:
            entry["rule"] = verdict.cause.value
        if verdict.replicas is not None:
            entry["replicas"] = verdict.replicas
        if verdict.workload:
            entry["workload"] = verdict.workload.health
        if verdict.tier is not None:
            entry["tier"] = verdict.tier
        if verdict.parts:
            entry["score"] = round(sum(verdict.parts), 6)
            parts = zip(self.preferences, verdict.parts, strict=True)
            entry["parts"] = [{"preference": preference_name(each), "points": points} for each, points in parts]
        return entry


def explanation_of(step: Step, cluster: Ref | None = None) -> Explanation:
    """A `cluster` without a namespace stands for every cluster of that name."""

    def is_asked(ref: Ref) -> bool:
        return cluster is None or (ref.name == cluster.name and cluster.namespace in ("", ref.namespace))

    ref, result, ready = step.record.ref, step.result, condition_of(step.status, READY)
    if not isinstance(result, Decided):
        if step.record.terminating:  # it gets no more statuses
            ready = {"status": "Unknown", "reason": "Terminating", "message": TERMINATING}
        elif not ready:
            ready = {"status": "Unknown", "reason": result.reason, "message": result.message}
        kept = [each for each in sorted(step.before.clusters) if is_asked(each)]
        verdicts = [Verdict(each, "Selected", None, "the decision is left as it is") for each in kept]
        return Explanation(ref, ready, decided=False, verdicts=verdicts, preferences=[], tiered=False)
    known = {*result.allocation.columns.refs, *step.before.clusters, *result.decision.clusters, *result.removed}
    verdicts = explain(result, None if cluster is None else set(filter(is_asked, known)))
    spec = result.allocation.request.spec
    return Explanation(ref, ready, decided=True, verdicts=verdicts, preferences=spec.prefer, tiered=bool(spec.tiers))
