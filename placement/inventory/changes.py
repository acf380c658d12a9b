"""The merge patches that turn a stored ClusterProfile into the wanted one. What others have added to it stays."""

from collections.abc import Collection, Mapping

from placement.api import names
from placement.api.names import Json
from placement.api.times import format_time
from placement.inventory.profiles import HEALTHY, is_copied

QUERIED_ANNOTATION = f"{names.GROUP}/queried-properties"


def properties_of(profile: Json) -> dict[str, str]:
    return {it["name"]: it["value"] for it in (profile.get("status") or {}).get("properties") or ()}


def health_of(profile: Json) -> Json | None:
    return next((it for it in (profile.get("status") or {}).get("conditions") or () if it["type"] == HEALTHY), None)


def queried_properties(profile: Json) -> list[str]:
    return str((profile["metadata"].get("annotations") or {}).get(QUERIED_ANNOTATION, "")).split()


def with_observations(profile: Json, health: Json | None, values: Mapping[str, str], queried: Collection[str]) -> Json:
    """`values` replace the properties that the profile had from queries."""
    annotations = {
        key: it for key, it in profile["metadata"].get("annotations", {}).items() if key != QUERIED_ANNOTATION
    }
    annotations |= {QUERIED_ANNOTATION: " ".join(sorted(queried))} if queried else {}
    gone = {*queried_properties(profile), *queried}
    properties = {name: value for name, value in properties_of(profile).items() if name not in gone} | dict(values)
    status = (profile.get("status") or {}) | {
        "properties": [{"name": name, "value": value} for name, value in properties.items()],
        "conditions": [health] if health else [],
    }
    return profile | {"metadata": profile["metadata"] | {"annotations": annotations}, "status": status}


def body_patch(stored: Json, wanted: Json, copied_labels: Collection[str]) -> Json:
    """Empty if the labels, the annotations and the spec are right."""
    ours = {"labels": filter(is_copied, copied_labels), "annotations": [QUERIED_ANNOTATION]}
    metadata = {}
    for field, keys in ours.items():
        before, after = stored["metadata"].get(field) or {}, dict.fromkeys(keys) | wanted["metadata"].get(field, {})
        if changed := {key: value for key, value in after.items() if before.get(key) != value}:
            metadata[field] = changed
    patch: Json = {"metadata": metadata} if metadata else {}
    if stored["spec"].get("displayName") != (name := wanted["spec"].get("displayName")):
        patch["spec"] = {"displayName": name}
    return patch


def status_patch(stored: Json, wanted: Json, now: float) -> Json:
    """The fields of the status that must change. It holds no time that would drift."""
    before, ours = stored.get("status") or {}, wanted["status"]
    after = {
        "version": ours.get("version"),
        "properties": _merged(before.get("properties"), ours["properties"], "name", queried_properties(stored)),
        "conditions": _merged(
            before.get("conditions"), _timed(health_of(wanted), health_of(stored), now), "type", [HEALTHY]
        ),
        "accessProviders": _merged(before.get("accessProviders"), ours.get("accessProviders", []), "name", ()),
    }
    return {field: value or None for field, value in after.items() if (value or None) != (before.get(field) or None)}


def _timed(health: Json | None, before: Json | None, now: float) -> list[Json]:
    if health is None:
        return []
    since = before["lastTransitionTime"] if before and before["status"] == health["status"] else format_time(int(now))
    return [health | {"lastTransitionTime": since}]


def _merged(stored: list[Json] | None, ours: list[Json], key: str, dropped: Collection[str]) -> list[Json]:
    """In the stored order. An entry that says all that ours does stays as it is."""
    wanted, merged = {it[key]: it for it in ours}, []
    for entry in stored or ():
        if own := wanted.pop(entry[key], None):
            merged.append(entry if entry | own == entry else own)
        elif entry[key] not in dropped:
            merged.append(entry)
    return [*merged, *wanted.values()]
