"""Argo CD's clusters, as the generator sees them and as the scheduler will."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.api import names
from placement.api.applicationset import dig
from placement.api.argocd_cluster import IN_CLUSTER, ArgoCluster, argo_cluster_of
from placement.api.names import Json, Ref
from placement.api.terms import LabelSelector
from placement.api.text import some
from placement.files.errors import InputError
from placement.files.reader import Document
from placement.inventory.argocd import profiles_of
from placement.inventory.secrets import ClusterSecret, is_cluster_secret, read_secret


class Registered(NamedTuple):
    """A cluster Secret. Its raw labels and annotations may hold credentials, so they are compared and never shown."""

    secret: ClusterSecret
    labels: dict[str, str]
    annotations: dict[str, str]


class Fleet:
    def __init__(self, documents: Sequence[Document], existing: Sequence[Json], inventory: str) -> None:
        self.inventory = inventory
        self._registered = _registered(documents)
        spaces = sorted({each.secret.ref.namespace for each in self._registered.values()} - {""})
        if len(spaces) > 1:
            raise InputError(f"the input has cluster Secrets in {some(spaces)}; give those of one Argo CD")
        self.namespace = spaces[0] if spaces else None
        """Argo CD's own, if the Secrets say."""
        given = [it for it in existing if names.kind_of(it) == names.PROFILE]
        here = [it for it in given if Ref.of(it).namespace == inventory]
        if not here and (elsewhere := sorted({Ref.of(it).namespace for it in given if argo_cluster_of(it)})):
            raise InputError(f"the input has Argo CD's ClusterProfiles in {some(elsewhere)}; say so with --inventory")
        secrets = [each.secret for each in self._registered.values()]
        found = profiles_of(secrets, inventory, here, in_cluster=_is_in_cluster_enabled(documents))
        self._skipped = dict(found.skipped)
        self.supposed = [] if here else list(found.profiles.values())
        """The profiles that `placement inventory` would make, for an input that has none."""
        self.records = {Ref.of(it): record for it in here or self.supposed if (record := argo_cluster_of(it))}

    def generated(self, selector: LabelSelector) -> dict[str, Registered]:
        """What the `clusters` generator lists, by the Secret's name. That of in-cluster may be empty."""
        found = {name: each for name, each in self._registered.items() if selector.matches(each.labels)}
        clusters = filter(None, (each.secret.cluster for each in found.values()))
        if not selector.requirements and all(each.address != IN_CLUSTER.address for each in clusters):
            found[""] = Registered(ClusterSecret(Ref("", ""), "", IN_CLUSTER), {}, {})
        return found

    def why_no_profile(self, secret: str) -> str:
        if not secret:
            return "if argocd-cm turns it off, give the generator a selector"
        return self._skipped.get(f"Secret {secret}", "is placement inventory running?")


def described(secret: str, cluster: ArgoCluster | None) -> str:
    return cluster.name if cluster and cluster.name else f"Secret {secret}"


def _registered(documents: Sequence[Document]) -> dict[str, Registered]:
    found: dict[str, Registered] = {}
    for each in documents:
        metadata = each.obj.get("metadata")
        if not (
            isinstance(metadata, dict) and isinstance(metadata.get("labels"), dict) and is_cluster_secret(each.obj)
        ):
            continue
        if not (isinstance(metadata.get("name"), str) and isinstance(metadata.get("namespace") or "", str)):
            raise each.error(("metadata",), "needs a name, and that and its namespace must be strings")
        maps = [metadata.get(key) or {} for key in ("labels", "annotations")]
        if not all(isinstance(it, dict) and all(isinstance(text, str | None) for text in it.values()) for it in maps):
            raise each.error(("metadata",), "its labels and annotations must be strings; put numbers in quotes")
        read = Registered(read_secret(each.obj), *({str(key): text or "" for key, text in it.items()} for it in maps))
        if found.setdefault(metadata["name"], read) != read:
            raise each.error((), "is in the input twice, with other content; keep one")
    if not found:
        raise InputError(
            "the input has no cluster Secret, so nothing can be proved; add the output of "
            "kubectl -n argocd get secrets -l argocd.argoproj.io/secret-type=cluster -o yaml"
        )
    return found


def _is_in_cluster_enabled(documents: Sequence[Document]) -> bool:
    return not any(
        (each.obj.get("kind"), dig(each.obj, "metadata", "name")) == ("ConfigMap", "argocd-cm")
        and dig(each.obj, "data", "cluster.inClusterEnabled") == "false"
        for each in documents
    )
