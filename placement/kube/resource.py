"""Kinds as callers name them, and resources as a server offers them."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeAlias
from urllib.parse import quote

from placement.kube.errors import Invalid

Json: TypeAlias = dict[str, Any]


class KindLike(Protocol):
    @property
    def group(self) -> str: ...

    @property
    def kind(self) -> str: ...

    @property
    def plural(self) -> str: ...

    @property
    def versions(self) -> tuple[str, ...]:
        """The versions that the caller can read, best first. Empty means whichever the server prefers."""


@dataclass(frozen=True)
class BuiltIn:
    """A kind that every cluster has."""

    group: str
    kind: str
    plural: str
    versions: tuple[str, ...] = ("v1",)


ACCESS_REVIEW = BuiltIn("authorization.k8s.io", "SelfSubjectAccessReview", "selfsubjectaccessreviews")
CONFIG_MAP = BuiltIn("", "ConfigMap", "configmaps")
CRD = BuiltIn("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
EVENT = BuiltIn("", "Event", "events")
LEASE = BuiltIn("coordination.k8s.io", "Lease", "leases")
NODE = BuiltIn("", "Node", "nodes")
POD = BuiltIn("", "Pod", "pods")
POD_TEMPLATE = BuiltIn("", "PodTemplate", "podtemplates")


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str, name: str | None = None, subresource: str = "") -> str:
        path = root(self.api_version)
        if namespace and self.namespaced:
            path += f"/namespaces/{_segment(namespace)}"
        path += f"/{self.plural}"
        if name is not None:
            path += f"/{_segment(name)}"
        return f"{path}/{_segment(subresource)}" if subresource else path


def without_managed_fields(obj: Json) -> Json:
    """They are often most of an object, and nothing here reads them."""
    return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"}}


def root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def _segment(name: str) -> str:
    # The server decodes a path before it routes it, so escaping alone would let these address something else.
    if name in ("", ".", "..") or "/" in name:
        raise Invalid(400, "BadRequest", f"{name!r} is not a valid name")
    return quote(name, safe="")
