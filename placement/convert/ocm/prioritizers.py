"""OCM's prioritizers as preferences. All but Steady span 200 points there and 100 here, so weights carry over."""

from collections import Counter

from placement.api.names import Json
from placement.convert.notes import Notes
from placement.convert.ocm import models

_FIELD = "spec.prioritizerPolicy"
_RESOURCES = {"ResourceAllocatableCPU": "cpu", "ResourceAllocatableMemory": "memory"}
_SCORES = "score.open-cluster-management.io/"
_SCORE_RANGE = {"min": -100, "max": 100}


def allocatable_property(resource: str) -> str:
    return f"allocatable.open-cluster-management.io/{resource}"


def score_property(resource_name: str, score_name: str) -> str:
    return f"{_SCORES}{resource_name}.{score_name}"


def prefer(spec: models.PlacementSpec, notes: Notes) -> list[Json]:
    weights, fields = _weights(spec.prioritizer_policy, notes)
    if spec.number_of_clusters is None:
        if spec.prioritizer_policy.configurations:
            notes.warn(_FIELD, "left out: without numberOfClusters every match is selected, in OCM too")
        return []
    if weights.pop("Steady", 0) != 1:
        notes.warn(
            fields.get("Steady", _FIELD), "Steady has no weight here: selected clusters stay; see spec.rebalance"
        )
    preferences: list[Json] = []
    if (balance := weights.pop("Balance", 0)) > 0:
        preferences.append({"weight": balance, "strategy": "FewestPlacements"})
    elif balance < 0:
        notes.warn(fields["Balance"], "left out: no strategy favours the busiest cluster, as a negative Balance does")
    for name, weight in weights.items():
        if weight:
            notes.warn(fields[name], f"ranks by the property {name}: Members get the input's values, and no updates")
            preference = {"weight": abs(weight), "property": name, "order": "Highest" if weight > 0 else "Lowest"}
            # OCM stretches allocatable amounts between the worst and the best, and takes an add-on's score as it is.
            preferences.append(preference | ({"range": dict(_SCORE_RANGE)} if name.startswith(_SCORES) else {}))
    return preferences


def _weights(policy: models.PrioritizerPolicy, notes: Notes) -> tuple[Counter[str], dict[str, str]]:
    """By Steady, Balance or a property's name; and the field that sets each."""
    weights = Counter({} if policy.mode == "Exact" else {"Steady": 1, "Balance": 1})
    fields = {}
    for at, each in enumerate(policy.configurations):
        field, coordinate = f"{_FIELD}.configurations[{at}]", each.score_coordinate
        name = coordinate.built_in
        if coordinate.type == "AddOn" and coordinate.add_on:
            name = score_property(coordinate.add_on.resource_name, coordinate.add_on.score_name)
            weights[name] += each.weight
        elif coordinate.type == "BuiltIn" and name in ("Steady", "Balance", *_RESOURCES):
            name = allocatable_property(_RESOURCES[name]) if name in _RESOURCES else name
            weights[name] = each.weight
        elif each.weight:
            known = ", ".join(["Steady", "Balance", *_RESOURCES])
            notes.refuse(f"{field}.scoreCoordinate", f"is misconfigured in OCM too; use an addOn, or one of {known}")
        fields[name] = field
    return weights, fields
