"""Clusters that can get their Application only from another, as its name is made of labels that the two share."""

from collections.abc import Iterator, Mapping

from placement.api.names import Ref
from placement.bridges.argocd.attribution import Survey
from placement.bridges.argocd.clusters import Clusters
from placement.bridges.argocd.report import Word
from placement.bridges.argocd.templates import name_from_labels


def with_takeovers(words: Mapping[Ref, Word], survey: Survey, clusters: Clusters, now: float) -> dict[Ref, Word]:
    """Argo CD makes no second Application of a name, so a move that waited for one would wait for ever."""
    found = {}
    for cluster, holder, name in _takeovers(survey, clusters, now):
        why = f"Argo CD can point Application {name} here only once {holder} has left"
        word = words.get(cluster, Word("Progressing", None, None))
        found[cluster] = word._replace(health="Progressing", message=why, takes_over_from=str(holder))
    return {**words, **found}


def _takeovers(survey: Survey, clusters: Clusters, now: float) -> Iterator[tuple[Ref, Ref, str]]:
    """Only where nothing else is awaited on the cluster, and the set is sure to serve it."""
    holders = {
        (app.app_set, app.ref.name): (cluster, app_set.name_template)
        for cluster, found in survey.deployed.items()
        for app, app_set in found
        if app_set and app.app_set in survey.owing and "labels" in app_set.name_template
        if cluster in (survey.shares or ())
    }
    templates = {(ref, template) for (ref, _), (_, template) in holders.items()}
    for ref in survey.shares or () if templates else ():
        cluster, present = clusters.get(ref), survey.deployed.get(ref, ())
        if cluster is None or any(app.health(now) != "Healthy" for app, _ in present):
            continue
        served = {app.app_set for app, _ in present}
        wanted = (
            (it, name_from_labels(template, cluster.labels) or "") for it, template in templates if it not in served
        )
        taken = {it: (holders[it, name][0], name) for it, name in wanted if (it, name) in holders}
        if len({holder for holder, _ in taken.values()}) == 1 and survey.owing <= served | taken.keys():
            yield ref, *min(taken.values())
