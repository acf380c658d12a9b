"""Decisions written by the test itself, so that it can stop anywhere."""

from placement.api import names
from placement.api.names import Ref
from placement.decisions.slices import Owner, Part, Position, render


async def ours(live, placement, *clusters, key=None, at=(1, 0, 1), inventory=None, share=None):
    """`at` is the revision, the index and the number of slices."""
    part = Part(tuple(Ref(inventory or live.namespace, name) for name in clusters))
    if share is not None:
        part = part._replace(demand="{}", replicas=(share,) * len(clusters))
    await _put(live, render(Owner(Ref(live.namespace, placement), "", key or placement), part, Position(*at)))


async def theirs(live, name, *clusters, index=0):
    """With the key `job`, no revision, and references that name no namespace."""
    labels = {names.PLACEMENT_KEY_LABEL: "job", names.DECISION_KEY_LABEL: "job", names.DECISION_INDEX_LABEL: str(index)}
    entries = [{"clusterProfileRef": {"name": each}, "reason": "cheap"} for each in clusters]
    metadata = {"namespace": live.namespace, "name": name, "labels": labels}
    await _put(live, {"metadata": metadata, "schedulerName": "other", "decisions": entries})


async def _put(live, obj):
    await live.client.apply(names.DECISION, obj, field_manager="tests")
