"""Reads one of Argo CD's cluster Secrets, from a hub or a file, and keeps none of its credentials."""

import base64
import json
from typing import Any, NamedTuple

from placement.api.argocd_cluster import ArgoCluster
from placement.api.names import Json, Kind, Ref
from placement.inventory.credentials import Credentials

SECRET = Kind("", "Secret", "secrets", ("v1",))
TYPE_LABEL = "argocd.argoproj.io/secret-type"
SELECTOR = f"{TYPE_LABEL}=cluster"

_FROM_PROFILE_LABEL = "argocd.argoproj.io/cluster-profile-name"
_MAX_RECORD_BYTES = 200_000  # an object's annotations hold 256 KiB in all


class Trust(NamedTuple):
    """How to verify a cluster's certificate."""

    authority: str = ""
    """PEM in base64. Empty: the system's authorities."""
    server_name: str = ""


class ClusterSecret(NamedTuple):
    ref: Ref
    created: str
    cluster: ArgoCluster | None
    problem: str = ""
    """Why there is no cluster."""
    trust: Trust | None = None
    """None if Argo CD does not itself connect directly and verify the certificate."""


def is_cluster_secret(obj: Json) -> bool:
    labels = (obj.get("metadata") or {}).get("labels") or {}
    return (obj.get("apiVersion"), obj.get("kind"), labels.get(TYPE_LABEL)) == ("v1", SECRET.kind, "cluster")


def read_secret(secret: Json) -> ClusterSecret:
    ref, created = Ref.of(secret), str(secret["metadata"].get("creationTimestamp") or "")
    try:
        cluster, trust = _read(secret)
    except _Unusable as error:
        return ClusterSecret(ref, created, None, str(error))
    return ClusterSecret(ref, created, cluster, trust=trust)


class _Unusable(Exception):
    pass


def _read(secret: Json) -> tuple[ArgoCluster, Trust | None]:
    labels, annotations = (_texts(secret["metadata"], key) for key in ("labels", "annotations"))
    if _FROM_PROFILE_LABEL in labels:
        raise _Unusable("it was made from a ClusterProfile")
    config_text, config = _config(secret)
    credentials = Credentials(config_text, config)
    name, server, project = (_value(secret, key) for key in ("name", "server", "project"))
    if not server.strip().rstrip("/"):
        raise _Unusable("it has no server")
    if "@" in server or any(map(credentials.are_in, (name, server, project))):
        raise _Unusable("its name, server or project holds a credential, which belongs in config")
    safe = credentials.safe_annotations(annotations)
    cluster = ArgoCluster(
        secret=secret["metadata"]["name"],
        name=name,
        server=server,
        project=project,
        labels=credentials.safe_labels(labels),
        annotations=safe,
        emptied=bool(annotations) and not safe,
    )
    if len(cluster.annotation().encode()) > _MAX_RECORD_BYTES:
        raise _Unusable(f"its name, labels and annotations are over {_MAX_RECORD_BYTES:,} bytes")
    return cluster, _trust(config)


def _trust(config: Any) -> Trust | None:
    if not isinstance(config, dict) or config.get("proxyUrl"):
        return None
    tls = config.get("tlsClientConfig") or {}
    if not isinstance(tls, dict) or tls.get("insecure"):
        return None
    return Trust(str(tls.get("caData") or ""), str(tls.get("serverName") or ""))


def _config(secret: Json) -> tuple[str, Any]:
    """The `clusters` generator does not read it, so a spoilt one must not take a cluster's Applications away."""
    text = ""
    try:
        text = _value(secret, "config")
        return text, json.loads(text or "{}")
    except (_Unusable, ValueError, RecursionError):
        return text, None


def _texts(parent: Json, key: str) -> dict[str, str]:
    found = parent.get(key) or {}
    if not isinstance(found, dict) or not all(isinstance(it, str | None) for it in found.values()):
        raise _Unusable(f"a value in its {key} is not a string")
    return {str(name): value or "" for name, value in found.items()}


def _value(secret: Json, key: str) -> str:
    if key in (plain := _texts(secret, "stringData")):
        return plain[key]
    try:
        return base64.b64decode("".join(_texts(secret, "data").get(key, "").split()), validate=True).decode()
    except ValueError:
        raise _Unusable(f"its data.{key} is not UTF-8 text in base64") from None
