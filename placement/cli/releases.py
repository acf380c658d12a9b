"""What only `release` needs of a request: the clusters that it is limited to, and why it may do nothing."""

from collections.abc import Collection, Mapping, Sequence

from placement.api import names
from placement.api.names import Json, Ref
from placement.api.release import released_among
from placement.api.status import status_of
from placement.api.text import some
from placement.cli.errors import FailedError
from placement.cli.tainting import only_one
from placement.engine.result import Decided
from placement.hub.step import Step


def clusters_meant(asked: Sequence[str], steps: Mapping[Ref, Step]) -> set[Ref]:
    """They are looked for in the decisions, since a held cluster may have no profile any more."""
    decided, meant = {cluster for step in steps.values() for cluster in step.before.clusters}, set()
    for text in asked:
        if not (found := {cluster for cluster in decided if text in (cluster.name, str(cluster))}):
            where = f"the decision of {some(steps)}" if steps else "any decision here"
            held = sorted({cluster for step in steps.values() for cluster in _held(step)})
            raise FailedError(f"no cluster {text} is in {where}" + (f"; held: {some(held, 10)}" if held else ""))
        meant.add(only_one(found))
    return meant


def still_requested(placement: Json, decided: frozenset[Ref]) -> frozenset[Ref]:
    """The clusters of a request that the scheduler has yet to see. A new request replaces it, so must repeat them."""
    value = (placement["metadata"].get("annotations") or {}).get(names.RELEASE_ANNOTATION)
    status = status_of(placement)
    if not value or not status or value == status.get("released"):
        return frozenset()
    return released_among(value, decided) or frozenset()


def why_nothing_goes(steps: Mapping[Ref, Step], clusters: Collection[Ref]) -> str:
    held = sorted({it for step in steps.values() for it in _held(step) if not clusters or it in clusters})
    if held:
        return f"A release changes nothing on {some(held, 10)}: an unhealthy cluster leaves only for a replacement."
    return f"Nothing is held on {some(sorted(clusters), 10)}." if clusters else "Nothing is held."


def _held(step: Step) -> Collection[Ref]:
    return step.result.waiting if isinstance(step.result, Decided) else ()
