"""Which Applications are a Placement's, and on which clusters. Argo CD does not record the generator of one."""

from collections.abc import Iterator
from typing import NamedTuple

from placement.api.names import Ref
from placement.bridges.argocd.applications import Application
from placement.bridges.argocd.appsets import AppSet, patterns_matching, valid_ref
from placement.bridges.argocd.argo import Argo
from placement.bridges.argocd.decisions import Decisions
from placement.bridges.argocd.destinations import Destinations
from placement.bridges.argocd.errors import Refusal
from placement.bridges.argocd.query import By, Subject
from placement.bridges.argocd.report import Deployed, Target, Words


class Survey(NamedTuple):
    is_followed: bool
    """Whether an ApplicationSet uses the Placement."""
    shares: dict[Ref, int | None] | None
    """The decision. None while there is no whole one."""
    deployed: dict[Ref, list[Deployed]]
    astray: list[Application]
    """Those whose destination is no known cluster."""
    incomplete: set[Ref]
    """Clusters with Applications, where a set that serves every cluster has none yet."""
    owing: set[Ref]
    """The sets that serve every cluster."""


class Attribution:
    def __init__(self, argo: Argo, decisions: Decisions, destinations: Destinations) -> None:
        self._argo, self._decisions, self._destinations = argo, decisions, destinations

    def placements(self, subject: Subject) -> set[Ref]:
        """A Placement that is asked for by name need not exist yet."""
        named = valid_ref(f"{subject.namespace}/{subject.key}") if subject.by == By.PLACEMENT else None
        return {named} if named else self._decisions.placements(subject)

    def survey(self, target: Target, before: Words, *, with_fixed_names: bool = True) -> Survey:
        placement, argo = target.placement, self._argo
        subjects = self._decisions.subjects_of(placement)
        patterns = {pattern for subject in subjects for pattern in patterns_matching(subject)}
        sets = {
            ref: app_set
            for pattern in patterns
            for ref, app_set in argo.sets.groups.get(pattern, {}).items()
            if ref.namespace == target.source and (with_fixed_names or not app_set.has_fixed_names)
        }
        shares = self._shares(Subject(placement.namespace, By.PLACEMENT, placement.name))
        survey = Survey(any(each.subject for each in sets.values()), shares, {}, [], set(), set())
        remembered = {mark: cluster for cluster, word in before.items() for mark in word.marks}
        for app in self._applications(target, sets, remembered):
            app_set = argo.sets.items.get(app.app_set) if app.app_set else None
            if app_set and app_set.has_fixed_names and not with_fixed_names:
                continue
            follows, was = app.app_set in sets, remembered.get(app.mark)
            cluster = self._destinations.decided(app, app_set, shares) if shares else None
            if app.placement or (follows and app_set and app_set.has_one_source):
                is_ours = app.placement in (None, placement) and bool(follows or was)
                cluster = cluster or app.cluster or was or self._destinations.offered(app, app_set, placement.namespace)
            elif follows and app_set and app_set.subject:  # it may be another Placement's, or another generator's
                is_ours = bool(
                    cluster or (was and (shares is None or was not in (self._shares(app_set.subject) or ())))
                )
                cluster = cluster or was
            else:
                is_ours, cluster = bool(was) and (app.kept or not app_set or self._may_return(placement, app_set)), was
            if is_ours and cluster:
                survey.deployed.setdefault(cluster, []).append((app, app_set))
            elif is_ours:
                survey.astray.append(app)
        served = {cluster: {app.app_set for app, _ in found} for cluster, found in survey.deployed.items()}
        survey.owing.update(ref for ref in set().union(*served.values()) if ref in sets and sets[ref].covers_decision)
        survey.incomplete.update(cluster for cluster, present in served.items() if survey.owing - present)
        return survey

    def _applications(self, target: Target, sets: dict[Ref, AppSet], marks: dict[str, Ref]) -> Iterator[Application]:
        groups: list[Ref | str] = [*sets, *marks]
        found = {app.ref: app for group in groups for app in self._argo.applications.of(group)}
        return (app for ref, app in found.items() if ref.namespace == target.source)

    def _may_return(self, placement: Ref, app_set: AppSet) -> bool:
        """A Placement that is gone does not say which key it had."""
        is_gone = not self._decisions.placements(Subject(placement.namespace, By.PLACEMENT, placement.name))
        return is_gone and bool(app_set.subject and app_set.subject.by != By.PLACEMENT)

    def _shares(self, subject: Subject) -> dict[Ref, int | None] | None:
        try:
            return {Ref(each.namespace, each.name): each.replicas for each in self._decisions.whole(subject)}
        except Refusal:
            return None
