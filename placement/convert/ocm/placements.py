"""One OCM Placement as one of ours."""

from placement.api import names
from placement.api.names import LAST_APPLIED_ANNOTATION, Json, Ref
from placement.api.placement import PlacementSpec
from placement.api.status import condition_of
from placement.api.text import clip, some
from placement.convert.notes import Notes
from placement.convert.objects import manifest
from placement.convert.ocm import models
from placement.convert.ocm.groups import wave_fields
from placement.convert.ocm.prioritizers import prefer
from placement.convert.ocm.sets import Sets
from placement.convert.ocm.terms import select
from placement.convert.ocm.tolerations import failover, tolerations
from placement.engine.problems import spec_problems
from placement.files.checks import validate

# A tool that finds its mark on an object that is not in its source may prune it, and the workloads with it.
_TRACKING = (
    "app.kubernetes.io/instance",
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "helm.toolkit.fluxcd.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
)


def converted(source: models.Placement, sets: Sets, notes: Notes) -> Json:
    """Not to be used if the notes then hold a refusal."""
    ref, spec = Ref.of(notes.document.obj), source.spec
    fields = {
        "inventories": [sets.inventory_of(ref.namespace)],
        "select": select(spec.predicates, sets.limits(ref.namespace, spec.cluster_sets, notes), notes),
        "tolerations": list(tolerations(spec.tolerations, notes)),
        "count": spec.number_of_clusters,
        "prefer": prefer(spec, notes),
        "failover": failover(spec.tolerations, notes),
        **wave_fields(spec.decision_strategy.group_strategy, notes),
    }
    if any(spec.spread_policy.values()):
        notes.warn("spec.spreadPolicy", "left out: OCM never reads it; spec.spread honours one, and may move workloads")
    for field, value in (("sortBy", spec.sort_by), ("scoreRateLimit", spec.score_rate_limit)):
        if value:
            notes.warn(f"spec.{field}", "left out: decisions are sorted by name, and hold no scores")
    state = condition_of(notes.document.obj.get("status") or {}, "PlacementMisconfigured")
    if state.get("status") == "True":
        notes.refuse(
            "status.conditions",
            f"OCM finds it misconfigured, and selects nothing: {clip(state.get('message') or '', 200)}",
        )
    obj = manifest(names.PLACEMENT, ref, fields, _metadata(notes))
    if not notes.refusals:
        wrong = validate(PlacementSpec, obj["spec"], ("spec",))
        for problem in wrong or spec_problems(ref, PlacementSpec.model_validate(obj["spec"])):
            notes.refuse("spec", f"does not fit a Placement: {problem}")
    return obj


def _metadata(notes: Notes) -> Json:
    source, kept = notes.document.obj["metadata"], {}
    for field in ("labels", "annotations"):
        found = {
            key: value for key, value in sorted((source.get(field) or {}).items()) if key != LAST_APPLIED_ANNOTATION
        }
        kept[field] = {key: value for key, value in found.items() if not key.startswith(_TRACKING)}
        if marks := sorted(found.keys() - kept[field].keys()):
            notes.warn(f"metadata.{field}", f"left out, so that no GitOps tool prunes the copy: {some(marks, 10)}")
    for field in ("ownerReferences", "finalizers"):
        if source.get(field):
            notes.warn(f"metadata.{field}", "left out: the controller behind them goes on reading OCM's Placement")
    return kept
