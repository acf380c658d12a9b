"""The Argo CD Applications that would go with the clusters that leave."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from placement.api import names
from placement.api.applicationset import dig
from placement.api.names import Json, Ref
from placement.api.text import counted, some
from placement.bridges.argocd.applications import APPLICATION, Application
from placement.bridges.argocd.appsets import APPLICATION_SET, AppSet
from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.attribution import Attribution
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.decisions import Decisions
from placement.bridges.argocd.destinations import Destinations
from placement.bridges.argocd.parameters import DEFAULT_NAME_FORMAT
from placement.bridges.argocd.query import By
from placement.bridges.argocd.report import Target
from placement.cli.inputs import Inputs
from placement.cli.review import Deletion, Review
from placement.hub.applying import Objects
from placement.kube.client import Client
from placement.kube.errors import Forbidden, NotInstalled

_USUAL_NAMESPACE = "argocd"


class _Listed(NamedTuple):
    sets: list[Json]
    applications: list[Json]


async def doomed_applications(client: Client, inputs: Inputs, review: Review) -> list[Deletion] | None:
    """None if they cannot be read."""
    if (listed := await _list(client, inputs)) is None:
        return None
    argo, sets = Argo(client, [], with_applications=False), {Ref.of(obj): obj for obj in listed.sets}
    for ref, obj in sets.items():
        app_set = AppSet.read(obj)
        argo.sets.put(ref, app_set, app_set.patterns)
    for application in map(Application.read, listed.applications):
        argo.applications.put(application.ref, application, filter(None, [application.app_set]))
    attribution = _attribution(argo, inputs.before or {})
    found = [
        deletion
        for ref in review.diffs.keys() & review.steps.keys()  # a deleted Placement's set is frozen, and deletes none
        for source in {each.namespace for each in sets}
        for deletion in _deletions(attribution, Target(source, ref), sets, inputs, review)
    ]
    return sorted(found)


async def _list(client: Client, inputs: Inputs) -> _Listed | None:
    for namespace in ("", _USUAL_NAMESPACE):
        try:
            listed = _Listed(await client.list(APPLICATION_SET, namespace), await client.list(APPLICATION, namespace))
        except NotInstalled:
            return None
        except Forbidden:
            continue
        if namespace:
            inputs.warn(f"you may not list every namespace's Applications, so only those in {namespace} are named")
        return listed
    inputs.warn("you may not list Argo CD's Applications and ApplicationSets, so none is named")
    return None


def _attribution(argo: Argo, objects: Objects) -> Attribution:
    decisions, clusters = Decisions(), Clusters()
    for (kind, ref), obj in objects.items():
        if kind == names.DECISION:
            decisions.set_slice(ref, obj)
        elif kind == names.PLACEMENT:
            decisions.set_placement(ref, obj)
        elif kind:
            clusters.take(kind, ref, obj)
    return Attribution(argo, decisions, Destinations(clusters, DEFAULT_NAME_FORMAT))


def _deletions(
    attribution: Attribution, target: Target, sets: Mapping[Ref, Json], inputs: Inputs, review: Review
) -> Iterator[Deletion]:
    ref, diff = target.placement, review.diffs[target.placement]
    regrouped = {move.cluster for move in diff.moves if move.change == "regroup"}
    if not (diff.leaving or regrouped):
        return
    survey, pending = attribution.survey(target, {}), {it.cluster for it in diff.moves if it.change in ("held", "due")}
    if astray := sorted(app.ref for app in survey.astray):
        inputs.warn(f"cannot tell on which cluster of {ref} {counted(len(astray), 'Application')} run: {some(astray)}")
    for cluster in survey.deployed.keys() & (diff.leaving | regrouped):
        for app, app_set in survey.deployed[cluster]:
            if app.kept or app.deleting or not (app_set and app.app_set):
                continue
            spec = sets[app.app_set].get("spec")
            if cluster not in diff.leaving and not _asks_for_a_group(dig(spec, "generators")):
                continue
            if app_set.subject and app_set.subject.by == By.PLACEMENT_KEY and _a_sibling_has(cluster, ref, review):
                continue
            preserved = bool(dig(spec, "syncPolicy", "preserveResourcesOnDeletion"))
            yield Deletion(app.ref, ref, cluster, held=cluster in pending & diff.leaving, preserved=preserved)


def _asks_for_a_group(generators: object) -> bool:
    return isinstance(generators, list) and any(
        dig(each, "plugin", "input", "parameters", "group") is not None
        or any(_asks_for_a_group(dig(each, combination, "generators")) for combination in ("matrix", "merge"))
        for each in generators
    )


def _a_sibling_has(cluster: Ref, placement: Ref, review: Review) -> bool:
    """Placements under one placementKey answer together."""
    key = review.steps[placement].owner.key
    return any(
        step.layout and cluster in step.layout.decision.clusters - review.diffs[ref].leaving
        for ref, step in review.steps.items()
        if ref != placement and (ref.namespace, step.owner.key) == (placement.namespace, key)
    )
