"""An excerpt: what the decisions of one namespace ask one cluster to provision, for that cluster's agent alone.

It is a PlacementDecision in the Placements' namespace, named after the cluster, since RBAC can confine a watch to a
name but not to a label. It lists no cluster and has none of the labels by which consumers find a decision.
The stored form is a released format.
"""

import hashlib
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import orjson

from placement.api import names
from placement.api.names import Json, Ref

WRITER = f"{names.GROUP}/excerpt"
"""Its schedulerName. Readers of our slices take it for another scheduler's object, and leave it alone."""
CLUSTER_ANNOTATION = f"{names.GROUP}/cluster"
ASKS_ANNOTATION = f"{names.GROUP}/asks"
_CHECKSUM_ANNOTATION = f"{names.GROUP}/asks-checksum"
_SUFFIX = ".excerpt"  # a slice's name ends in a number, so no Placement can take an excerpt's


class Ask(NamedTuple):
    """One decision's share for the cluster."""

    key: str
    replicas: int
    demand: str
    """What one replica needs, as a JSON object."""


Asks: TypeAlias = Mapping[str, Ask | None]
"""By the Placement's name. None withdraws a booking; of a Placement that is not listed, nothing is said."""


def excerpt_name(cluster: Ref) -> str:
    digest = hashlib.sha256(str(cluster).encode()).hexdigest()[:32]
    return f"{names.shorten(cluster.name)}.{digest}{_SUFFIX}"


def is_excerpt_name(name: str) -> bool:
    return name.endswith(_SUFFIX)


def is_excerpt(obj: Json) -> bool:
    return obj.get("schedulerName") == WRITER


def cluster_of(obj: Json) -> Ref | None:
    cluster = Ref.parse((obj["metadata"].get("annotations") or {}).get(CLUSTER_ANNOTATION) or "")
    return cluster if excerpt_name(cluster) == obj["metadata"]["name"] else None


def size_of(placement: str, ask: Ask | None) -> int:
    """The bytes that an entry adds, at most."""
    return len(_encode({placement: ask}))


def render(namespace: str, cluster: Ref, asks: Asks) -> Json:
    """It has no apiVersion, so the client writes it at the version that the hub serves."""
    ref, text = Ref(namespace, excerpt_name(cluster)), _encode(asks).decode()
    annotations = {CLUSTER_ANNOTATION: str(cluster), ASKS_ANNOTATION: text, _CHECKSUM_ANNOTATION: _checksum(ref, text)}
    return {
        "kind": names.DECISION.kind,
        "metadata": ref._asdict() | {"annotations": annotations},
        "schedulerName": WRITER,
        "decisions": [],
    }


def read(obj: Json) -> Asks | None:
    """None for an object that was edited, or copied from another namespace."""
    annotations = obj["metadata"].get("annotations") or {}
    text = annotations.get(ASKS_ANNOTATION) or ""
    if not is_excerpt(obj) or annotations.get(_CHECKSUM_ANNOTATION) != _checksum(Ref.of(obj), text):
        return None
    try:
        return {name: None if entry is None else _decode(entry) for name, entry in orjson.loads(text).items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        return None


def _encode(asks: Asks) -> bytes:
    entries = {
        name: ask and {"key": ask.key, "replicas": ask.replicas, "perReplica": orjson.loads(ask.demand)}
        for name, ask in sorted(asks.items())
    }
    return orjson.dumps(entries)


def _decode(entry: Json) -> Ask:
    return Ask(str(entry["key"]), int(entry["replicas"]), orjson.dumps(entry["perReplica"]).decode())


def _checksum(ref: Ref, text: str) -> str:
    return hashlib.sha256(f"{ref} {text}".encode()).hexdigest()[:16]
