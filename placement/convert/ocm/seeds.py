"""OCM's decisions as our slices. A Placement that finds them there adopts them, and keeps their clusters."""

from collections.abc import Sequence

from placement.api.decision import Decision, Wave
from placement.api.names import Json, Ref
from placement.convert.ocm import models
from placement.convert.ocm.dump import Read
from placement.decisions.layout import lay_out, manifests
from placement.decisions.slices import Owner, read_group


def decision_of(parts: Sequence[Read[models.PlacementDecision]], placement: Json) -> Decision:
    spec = placement["spec"]
    grouped, (inventory,) = "groups" in spec or "groupSize" in spec, spec["inventories"]
    # OCM rewrites its objects one at a time, so a cluster may be in two.
    seats: dict[Ref, tuple[int, str]] = {}
    for part in parts:
        seat = read_group(part.labels.get(models.GROUP_INDEX_LABEL)) or 0, part.labels.get(models.GROUP_NAME_LABEL, "")
        for entry in part.value.status.decisions:
            seats.setdefault(Ref(inventory, entry.cluster_name), seat if grouped else (0, ""))
    waves: dict[tuple[int, str], list[Ref]] = {seat: [] for seat in sorted(set(seats.values()))}
    for cluster in sorted(seats):
        waves[seats[cluster]].append(cluster)
    return Decision(tuple(Wave(name, tuple(clusters)) for (_, name), clusters in waves.items()), grouped)


def slices_of(placement: Ref, decision: Decision) -> list[Json]:
    return manifests(Owner(placement, "", placement.name), lay_out(decision, None))
