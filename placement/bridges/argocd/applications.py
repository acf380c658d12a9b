"""Reads an Application: whose it is, where it goes, and whether its workload is up.

Argo CD says Healthy of an empty directory, of a path that Git lacks, and of the state before an edit. So no one field
is believed.
"""

import base64
import hashlib
from typing import NamedTuple

import orjson

from placement.api import names
from placement.api.applicationset import dig
from placement.api.names import Json, Kind, Ref
from placement.api.times import parse_time
from placement.api.workload import Health
from placement.bridges.argocd.appsets import APPLICATION_SET, valid_ref

APPLICATION = Kind("argoproj.io", "Application", "applications", ("v1alpha1",))
CLUSTER_ANNOTATION = f"{names.GROUP}/cluster"
KEPT_LABEL = f"{names.GROUP}/kept"
KEPT_FROM_ANNOTATION = f"{names.GROUP}/kept-from"
STALE_SECONDS = 600
"""Argo CD looks at each Application about every three minutes."""


class Application(NamedTuple):
    ref: Ref
    uid: str
    mark: str
    """Short, and the same for as long as its name and destination are."""
    app_set: Ref | None
    """The set that owns it, or from which it was kept."""
    kept: bool
    other_owners: list[Json]
    deleting: bool
    destination: str
    placement: Ref | None
    """As its template says, if it does."""
    cluster: Ref | None
    """Likewise."""
    created: float
    spec_digest: str
    compared: bytes
    """The sources that Argo CD last compared with the cluster, as JSON in the shape of a spec."""
    last_health: Health
    stale_at: float
    obstacle: str | None
    """What keeps it from becoming Healthy until somebody acts."""

    @classmethod
    def read(cls, obj: Json) -> "Application":
        ref, metadata = Ref.of(obj), obj["metadata"]
        annotations, owners = metadata.get("annotations") or {}, metadata.get("ownerReferences") or []
        owner = next((it for it in owners if it.get("controller") and it["kind"] == APPLICATION_SET.kind), None)
        set_name = owner["name"] if owner else annotations.get(KEPT_FROM_ANNOTATION)
        spec, compared = _target(obj.get("spec")), _target(dig(obj, "status", "sync", "comparedTo"))
        destination = str(dig(spec, "destination", "name") or dig(spec, "destination", "server") or "").rstrip("/")
        return cls(
            ref=ref,
            uid=metadata["uid"],
            mark=digest(ref.name, destination),
            app_set=Ref(ref.namespace, set_name) if set_name else None,
            kept=bool(set_name) and not owner,
            other_owners=[it for it in owners if it is not owner],
            deleting="deletionTimestamp" in metadata,
            destination=destination,
            placement=valid_ref(annotations.get(names.OWNER_ANNOTATION)),
            cluster=valid_ref(annotations.get(CLUSTER_ANNOTATION)),
            created=parse_time(metadata.get("creationTimestamp")) or 0,
            spec_digest=digest(metadata["uid"], spec),
            compared=bytes(memoryview(orjson.dumps(compared))),
            last_health=_health(obj, is_compared=spec == compared),
            stale_at=(parse_time(dig(obj, "status", "reconciledAt")) or 0) + STALE_SECONDS,
            obstacle=_obstacle(obj) if spec == compared else None,
        )

    def health(self, now: float) -> Health:
        """An old Degraded must cause no failover, and must still hold the waves after it."""
        if now < self.stale_at:
            return self.last_health
        return "Unknown" if self.last_health == "Healthy" else "Progressing"


def digest(*values: object) -> str:
    text = orjson.dumps(values, default=list, option=orjson.OPT_SORT_KEYS)
    return base64.urlsafe_b64encode(hashlib.sha256(text).digest()[:6]).decode()


def _health(obj: Json, is_compared: bool) -> Health:
    status = obj.get("status") or {}
    health = dig(status, "health", "status")
    if not is_compared or "deletionTimestamp" in obj["metadata"]:
        return "Progressing"
    if health == "Degraded":
        return "Degraded"
    failing = any(str(each.get("type")).endswith("Error") for each in status.get("conditions") or ())
    synced = dig(status, "sync", "status") == "Synced" and status.get("resources") and not obj.get("operation")
    return "Healthy" if health == "Healthy" and synced and not failing else "Progressing"


def _obstacle(obj: Json) -> str | None:
    name, sync = obj["metadata"]["name"], dig(obj, "status", "sync", "status")
    automated = dig(obj, "spec", "syncPolicy", "automated")
    if sync == "OutOfSync" and not obj.get("operation") and (automated is None or dig(automated, "enabled") is False):
        return f"Application {name} waits to be synced, and has no automated sync"
    return f"Application {name} has no resources" if sync == "Synced" and not dig(obj, "status", "resources") else None


def _target(spec: object) -> object:
    """What is deployed where, alike for a spec and for comparedTo."""
    source, sources = dig(spec, "source"), dig(spec, "sources")
    if hydrator := dig(spec, "sourceHydrator"):
        source = {
            "repoURL": dig(hydrator, "drySource", "repoURL"),
            "path": dig(hydrator, "syncSource", "path"),
            "targetRevision": dig(hydrator, "syncSource", "targetBranch"),
        }
    what = {"sources": sources} if sources else {"source": source}
    return _without_blanks(what | {"destination": dig(spec, "destination")})


def _without_blanks(value: object) -> object:
    """Argo CD writes some fields when they are blank, and leaves out others."""
    if isinstance(value, list):
        return [_without_blanks(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _without_blanks(each)) not in (None, "", [], {})}
