"""What the sources share: the shape of a ClusterProfile, its name, and the labels that it may carry."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from placement.api import names
from placement.api.names import Json, Ref

SOURCE_PROPERTY = f"{names.GROUP}/source"
HEALTHY = "ControlPlaneHealthy"

_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_LEGAL_NAME = re.compile(rf"{_DNS_LABEL}(\.{_DNS_LABEL})*")
_HASH_LENGTH = 8
# A tool that finds its tracking label on an object that it did not deploy may prune the object.
_TRACKING_LABELS = re.compile(
    r"app\.kubernetes\.io/(instance|managed-by)|argocd\.argoproj\.io/instance"
    r"|(applyset\.kubernetes\.io|kapp\.k14s\.io|objectset\.rio\.cattle\.io|[a-z]+\.toolkit\.fluxcd\.io)/.*"
)


class Skipped(NamedTuple):
    """An object of the source that gives no profile. The reason quotes nothing that could be a credential."""

    source: str
    reason: str


@dataclass
class Found:
    """What a source says that an inventory should hold."""

    profiles: dict[str, Json] = field(default_factory=dict)
    """By name, each with its status."""
    skipped: list[Skipped] = field(default_factory=list)
    missing: set[str] = field(default_factory=set)
    """The existing profiles of this manager whose cluster the source no longer has."""
    ended: set[str] = field(default_factory=set)
    """Those whose cluster the source is tearing down."""


def is_copied(label: str) -> bool:
    """Whether a source's label with this key is on the profile too, where a Placement can select by it."""
    return label != names.MANAGER_LABEL and not _TRACKING_LABELS.fullmatch(label)


def health(healthy: bool | None, reason: str, message: str) -> Json:
    """The condition, without its time. None is Unknown."""
    return {
        "type": HEALTHY,
        "status": "Unknown" if healthy is None else str(healthy),
        "reason": reason,
        "message": message,
    }


def digest(text: str, length: int = _HASH_LENGTH) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def legal_name(text: str) -> str:
    """The text itself if an object can have that name. Otherwise it ends in a hash, as `a_b` is not `a-b`."""
    if len(text) <= names.MAX_NAME_LENGTH and _LEGAL_NAME.fullmatch(text):
        return text
    return hashed_name(text, text)


def hashed_name(text: str, identity: str) -> str:
    """Keeps the end of a long text, which is where an ARN has the cluster's name."""
    words = re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")
    return f"{words[-(names.MAX_LABEL_LENGTH - _HASH_LENGTH - 1) :]}-{digest(identity)}".lstrip("-")


def new_profile(
    ref: Ref, *, manager: str, display_name: str, member_id: str, labels: Mapping[str, str], source: str, version: str
) -> Json:
    """It always has a property, since the scheduler waits for the status of a new profile."""
    copied = {key: value for key, value in labels.items() if is_copied(key)}
    own = {names.MANAGER_LABEL: manager, names.MEMBER_ID_LABEL: copied.get(names.MEMBER_ID_LABEL) or member_id}
    status: Json = {"properties": [{"name": SOURCE_PROPERTY, "value": source}]}
    return {
        "apiVersion": f"{names.PROFILE.group}/{names.PROFILE.versions[0]}",
        "kind": names.PROFILE.kind,
        "metadata": {"name": ref.name, "namespace": ref.namespace, "labels": copied | own},
        "spec": {"displayName": display_name, "clusterManager": {"name": manager}},
        "status": status | {"version": {"kubernetes": version}} if version else status,
    }
