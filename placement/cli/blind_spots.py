"""Why an answer from the part of a hub that a tenant may read could be false."""

from collections.abc import Iterable

from placement.api import names
from placement.api.status import READY, condition_of
from placement.cli.snapshot import Snapshot, inventories_named
from placement.hub.applying import Key
from placement.hub.state import HubState
from placement.hub.step import Step

_OF_AN_INVENTORY = (names.PROFILE, names.MEMBER, names.GRANT)


def blind_spot(snapshot: Snapshot, hub: HubState, step: Step, *, as_stored: bool) -> str | None:
    """`as_stored` says that nothing is changed or supposed, so that the scheduler's status can confirm the step."""
    record, spec, grants = step.record, step.record.spec, hub.inventory.grants
    if not (snapshot.partial and spec):
        return None
    own, stored = record.ref.namespace, record.status
    named = {own, *inventories_named({"spec": {"inventories": spec.inventories}, "status": stored})}
    if refused := next((key for key in snapshot.refused if key[1] in named), None):
        return f"you may not list {refused[0].plural} in {refused[1]}"

    inventories = spec.inventories or sorted({own, *grants})
    by_labels = (name for name in inventories for it in grants.get(name, {}).values() if it and it.namespace_selector)
    if not snapshot.has(names.NAMESPACE, own) and (name := next((it for it in by_labels if it != own), None)):
        return f"a grant in {name} goes by the labels of the namespace {own}, which you may not get"

    # An inventory with no grant has no other tenant.
    shared = [it for it in inventories if it in grants or not snapshot.has(names.GRANT, it)]
    reads_others = spec.needs_capacity or spec.scores_by_load
    if shared and reads_others and not snapshot.partial.isdisjoint((names.PLACEMENT, names.DECISION)):
        return f"it depends on what other namespaces have in {shared[0]}, and you may not list their Placements"

    if spec.inventories or snapshot.partial.isdisjoint(_OF_AN_INVENTORY):
        return None
    is_confirmed = (
        as_stored
        and record.observed_generation == record.generation
        and not step.writes
        and condition_of(stored, READY).get("message") == condition_of(step.status, READY).get("message")
    )
    hint = "name its inventories in spec.inventories"
    return None if is_confirmed else f"you may not read every inventory that could be on offer to it; {hint}"


def unseen_tenants(snapshot: Snapshot, changed: Iterable[Key]) -> str | None:
    """Whether a change may reach Placements that were not read."""
    if snapshot.partial.isdisjoint((names.PLACEMENT, names.DECISION)):
        return None
    granting = {it["metadata"]["namespace"] for it in snapshot.objects if names.kind_of(it) == names.GRANT}
    for kind, ref in changed:
        if kind == names.NAMESPACE:
            reaches_others = not snapshot.has(names.PLACEMENT, ref.name)
        else:
            is_private = ref.namespace not in granting and all(
                snapshot.has(each, ref.namespace) for each in (names.GRANT, names.PLACEMENT)
            )
            reaches_others = kind in _OF_AN_INVENTORY and not is_private
        if kind and reaches_others:
            return f"{kind.kind} {str(ref).lstrip('/')} changes, and you may not list the Placements of every namespace"
    return None
