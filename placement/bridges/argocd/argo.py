"""Follows Argo CD's own objects."""

from collections.abc import Callable, Sequence

from placement.api.names import Kind, Ref
from placement.bridges.argocd.applications import APPLICATION, Application
from placement.bridges.argocd.appsets import APPLICATION_SET, AppSet
from placement.bridges.argocd.query import Subject
from placement.kube.client import Client
from placement.kube.index import Index
from placement.kube.informer import Change
from placement.kube.informer_group import InformerGroup


class Argo:
    """Listeners get what was there before and what is there now. None: nothing."""

    def __init__(self, client: Client, namespaces: Sequence[str], with_applications: bool) -> None:
        self.namespaces = namespaces or [""]
        self.sets: Index[Ref, Subject | str, AppSet] = Index()
        """By pattern and by name."""
        self.applications: Index[Ref, Ref | str, Application] = Index()
        """By set and by mark."""
        self.on_set: list[Callable[[Ref, AppSet | None, AppSet | None], None]] = []
        self.on_application: Callable[[Application | None, Application | None], None] = lambda *_: None
        self.on_sync: Callable[[], None] = lambda: None
        self.informers = InformerGroup(client, self._take, lambda _: self.on_sync())
        for namespace in self.namespaces:
            for kind in (APPLICATION_SET, APPLICATION) if with_applications else (APPLICATION_SET,):
                self.informers.add(kind, namespace=namespace)

    def _take(self, change: Change[Kind]) -> None:
        ref = Ref(*change.key)
        if change.kind == APPLICATION_SET:
            self._take_set(ref, AppSet.read(change.obj) if change.obj else None)
            return
        old, new = self.applications.items.get(ref), Application.read(change.obj) if change.obj else None
        if new:
            self.applications.put(ref, new, filter(None, (new.app_set, new.mark)))
        else:
            self.applications.drop(ref)
        self.on_application(old, new)

    def _take_set(self, ref: Ref, new: AppSet | None) -> None:
        old = self.sets.items.get(ref)
        if new:
            self.sets.put(ref, new, [*new.patterns, ref.name])
        else:
            self.sets.drop(ref)
        if old != new:
            for listener in self.on_set:
                listener(ref, old, new)
