"""The bridge's WorkloadReport. It is also the bridge's memory, so every replica and every restart says the same."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from placement.api import names
from placement.api.names import Json, Ref, shorten
from placement.api.times import format_time
from placement.api.workload import BEST_FIRST, Health
from placement.bridges.argocd.applications import Application, digest
from placement.bridges.argocd.appsets import AppSet

SOURCE_LABEL = f"{names.GROUP}/argocd-namespace"
_BASIS_ANNOTATION = f"{names.GROUP}/basis"
_OUT, _IN = "-", "+"
_SKEW_SECONDS = 5
"""A word that is renewed the moment that the scheduler has decided must be newer by the scheduler's clock too."""


class Target(NamedTuple):
    """One report: what the Applications of one namespace say of one Placement."""

    source: str
    placement: Ref

    @property
    def ref(self) -> Ref:
        name = shorten(f"{self.source}.{self.placement.name}.argocd", names.MAX_NAME_LENGTH)
        return Ref(self.placement.namespace, name)

    def __str__(self) -> str:
        return str(self.ref)


class Word(NamedTuple):
    """One cluster's entry, and what it rests on."""

    health: Health
    replicas: int | None
    since: str | None
    specs: str = ""
    """A digest of what the Applications deploy."""
    standing: str = _OUT
    """Whether the decision has the cluster. Its share, where no Application's spec would show that changing."""
    marks: tuple[str, ...] = ()
    """Of the Applications."""
    message: str | None = None
    takes_over_from: str | None = None


Words = dict[Ref, Word]
Deployed = tuple[Application, AppSet | None]


def read_words(report: Json) -> Words:
    entries = report["spec"].get("clusters") or []
    bases = (report["metadata"].get("annotations") or {}).get(_BASIS_ANNOTATION, "").split()
    words = {}
    for entry, basis in zip(entries, bases if len(bases) == len(entries) else [""] * len(entries), strict=True):
        specs, standing, *marks = basis.split(",") if "," in basis else ("", _OUT)
        word = Word(entry["health"], entry.get("replicas"), entry.get("since"), specs, standing, tuple(marks))
        why = {"message": entry.get("message"), "takes_over_from": entry.get("takesOverFrom")}
        words[Ref(entry["namespace"], entry["name"])] = word._replace(**why)
    return words


def render(target: Target, words: Words) -> Json:
    """It has no owner: it must outlive its Placement."""
    entries, bases = [], []
    for cluster, word in sorted(words.items()):
        entry = cluster._asdict() | {"health": word.health, "replicas": word.replicas, "since": word.since}
        entry |= {"message": word.message, "takesOverFrom": word.takes_over_from}
        entries.append({key: value for key, value in entry.items() if value is not None})
        bases.append(",".join([word.specs, word.standing, *word.marks]))
    marks = {"labels": {SOURCE_LABEL: target.source}, "annotations": {_BASIS_ANNOTATION: " ".join(bases)}}
    return {"metadata": target.ref._asdict() | marks, "spec": {"placement": target.placement.name, "clusters": entries}}


def next_words(
    deployed: Mapping[Ref, Sequence[Deployed]],
    shares: Mapping[Ref, int | None] | None,
    before: Words,
    now: float,
    incomplete: Collection[Ref] = (),
) -> Words:
    """`shares` is the decision, or None while there is none. The `incomplete` clusters lack an Application."""
    words = {}
    for cluster, found in deployed.items():
        old, apps = before.get(cluster), [app for app, _ in found]
        specs = digest(sorted(app.spec_digest for app in apps))
        carriers = [(app, app_set) for app, app_set in found if app_set and app_set.mentions_share]
        replicas, standing = _replicas(carriers), old.standing if old else _OUT
        if old and old.specs == specs and not any(app_set for _, app_set in found):
            replicas = old.replicas
        elif shares is not None:
            share = None if carriers else shares.get(cluster)
            standing = _OUT if cluster not in shares else _IN if share is None else str(share)
        health = max((app.health(now) for app in apps), key=BEST_FIRST.index)
        if health == "Healthy" and cluster in incomplete and standing != _OUT:
            health = "Progressing"
        # The scheduler heeds no word from before it added a cluster, or raised its share.
        outdated = old and health == "Healthy" and standing not in (_OUT, old.standing)
        if old and old.since and (old.health, old.replicas, old.specs) == (health, replicas, specs) and not outdated:
            since = old.since
        else:
            since = format_time(int(max(now + _SKEW_SECONDS if outdated else now, *(app.created for app in apps))))
        obstacle = min((app.obstacle for app in apps if app.obstacle), default=None)
        marks = tuple(sorted(app.mark for app in apps))
        words[cluster] = Word(health, replicas, since, specs, standing, marks, obstacle)
    return words


def _replicas(carriers: Sequence[tuple[Application, AppSet]]) -> int | None:
    shares = [app_set.share_slot.read(app.compared) if app_set.share_slot else None for app, app_set in carriers]
    known = [share for share in shares if share is not None]
    return min(known) if known and len(known) == len(shares) else None
