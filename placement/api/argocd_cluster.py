"""What Argo CD knows of a cluster, as `placement inventory` records it on the ClusterProfile.

The record says where Applications go, so it is an annotation: a member's agent can write a profile's status, but
neither its metadata nor its cluster manager.
"""

import json
import re

from pydantic import BaseModel, ConfigDict, ValidationError

from placement.api import names
from placement.api.names import Json

MANAGER = "placement-argocd"
ANNOTATION = f"{names.GROUP}/argocd-cluster"
IN_CLUSTER_SERVER = "https://kubernetes.default.svc"


class ArgoCluster(BaseModel):
    """A cluster Secret without its credentials. The values are the Secret's, letter for letter."""

    model_config = ConfigDict(frozen=True)

    secret: str = ""
    """The Secret's own name. Empty for the cluster that Argo CD runs in, while that has none."""
    name: str
    server: str
    project: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    emptied: bool = False
    """The Secret has annotations, and all are withheld. A template's `index` fails on a map that is missing."""

    @property
    def address(self) -> str:
        """What Argo CD tells clusters apart by."""
        return self.server.strip().rstrip("/")

    def parameters(self) -> Json:
        """As the `clusters` generator gives them with `goTemplate`, before `values`. It leaves out empty maps."""
        row: Json = {
            "name": self.name,
            "nameNormalized": normalized(self.name),
            "server": self.server,
            "project": self.project,
        }
        maps = {key: dict(it) for key, it in (("labels", self.labels), ("annotations", self.annotations)) if it}
        return row | {"metadata": maps | ({"annotations": {}} if self.emptied else {})} if self.secret else row

    def annotation(self) -> str:
        fields = self.model_dump(exclude_defaults=True)
        return json.dumps(fields, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


IN_CLUSTER = ArgoCluster(name="in-cluster", server=IN_CLUSTER_SERVER)


def argo_cluster_of(profile: Json) -> ArgoCluster | None:
    """None for a profile of another manager, and for one whose record is missing or spoilt."""
    if names.manager_of(profile) != MANAGER:
        return None
    try:
        return ArgoCluster.model_validate_json((profile["metadata"].get("annotations") or {}).get(ANNOTATION, ""))
    except ValidationError:
        return None


def normalized(name: str) -> str:
    """Argo CD's `nameNormalized`. Go lowers each letter to one letter, where Python may give two."""
    lowered = "".join(letter.lower()[0] for letter in name)
    return re.sub(r"[^a-z0-9.-]", "-", lowered)[: names.MAX_NAME_LENGTH].strip("-.")
