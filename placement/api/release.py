"""The value of the release annotation: any new text, and then `clusters=a,fleet/b` to let only those go."""

import re
from collections.abc import Collection

from placement.api.names import Ref

_CLUSTERS = re.compile(r"\bclusters?=(.*)", re.DOTALL)


def release_value(token: str, clusters: Collection[Ref] = ()) -> str:
    """A cluster without a namespace stands for each of that name."""
    named = ",".join(str(ref).removeprefix("/") for ref in sorted(clusters))
    return f"{token} clusters={named}" if clusters else token


def released_among(value: str, decided: frozenset[Ref]) -> frozenset[Ref] | None:
    """The clusters of a decision that a request names. None if it names none, and so is for all."""
    if not (match := _CLUSTERS.search(value)):
        return None
    named = set(match[1].replace(",", " ").split())
    return frozenset(ref for ref in decided if ref.name in named or str(ref) in named)


def release_command(placement: Ref, cluster: Ref | None = None) -> str:
    command = f"placement release {placement.name} -n {placement.namespace}"
    return f"{command} --cluster {cluster}" if cluster else command
