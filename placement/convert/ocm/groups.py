"""OCM's decision groups as waves."""

from placement.api.names import Json
from placement.convert.notes import Notes
from placement.convert.ocm import models
from placement.convert.ocm.terms import term

FIELD = "spec.decisionStrategy.groupStrategy"


def wave_fields(strategy: models.GroupStrategy, notes: Notes) -> Json:
    groups: list[Json] = []
    taken = {each.group_name for each in strategy.decision_groups}
    for at, group in enumerate(strategy.decision_groups):
        name = group.group_name
        if not name or any(each["name"] == name for each in groups):
            name = next(it for number in range(at, at + len(taken) + 1) if (it := f"group-{number}") not in taken)
            taken.add(name)
            notes.warn(f"{FIELD}.decisionGroups[{at}].groupName", f"becomes {name}: each group needs a name of its own")
        groups.append({"name": name, "match": term(group.group_cluster_selector)})
    size = strategy.clusters_per_decision_group
    return {"groups": groups, "groupSize": None if size == "100%" else size}
