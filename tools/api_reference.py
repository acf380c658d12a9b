"""The API reference: one table for each model, in the order in which a reader meets them."""

import json
from collections.abc import Iterator

from placement.api import kinds, names
from placement.api.crds import json_schema
from placement.api.names import Json

_KINDS = (kinds.Placement, kinds.Member, kinds.InventoryGrant, kinds.WorkloadReport, kinds.PlacementTemplate)
_INTRODUCTION = f"""\
# API reference

{", ".join(f"[{kind.__name__}](#{kind.__name__.lower()})" for kind in _KINDS)}: all are namespaced, with
`apiVersion: {names.API_VERSION}`. `kubectl explain` prints the same descriptions.
The scheduler applies the defaults; they are not written into the stored object.
"""
_UNITS = {"Length": " characters", "Items": " items", "Properties": " entries", "imum": ""}


def api_reference() -> str:
    models: dict[str, Json] = {}
    for kind in _KINDS:
        schema = json_schema(kind)
        _collect(kind.__name__, schema, schema["$defs"], models)
    return "\n".join([_INTRODUCTION, *(_section(name, models) for name in models)])


def _collect(name: str, model: Json, definitions: Json, models: dict[str, Json]) -> None:
    if name not in models:
        models[name] = model
        for field in map(_present, model["properties"].values()):
            if nested := _model_name(field.get("items", field)):
                _collect(nested, definitions[nested], definitions, models)


def _section(name: str, models: dict[str, Json]) -> str:
    model = models[name]
    level = "##" if any(kind.__name__ == name for kind in _KINDS) else "###"
    lines = [f"{level} {name}", "", _one_line(model["description"]), ""]
    lines += ["| Field | Type | Default | Limits | Description |", "| --- | --- | --- | --- | --- |"]
    for key, schema in model["properties"].items():
        field = _present(schema)
        default = "required" if key in model.get("required", ()) else _default(field.get("default"))
        description = field.get("description") or models[_model_name(field)]["description"]
        cells = [f"`{key}`", _type(field), default, ", ".join(_limits(field)), _one_line(description)]
        lines.append(f"| {' | '.join(cells)} |")
    if rules := model.get("x-kubernetes-validations"):
        lines += ["", "Rules:", "", *(f"- {rule['message']}" for rule in rules)]
    return "\n".join(lines) + "\n"


def _present(field: Json) -> Json:
    """An optional field's schema when it is given."""
    first: Json = field.get("anyOf", [{}])[0]
    return first | field


def _model_name(field: Json) -> str:
    return str(field.get("$ref", "")).rpartition("/")[2]


def _type(field: Json) -> str:
    if name := _model_name(field):
        return f"[{name}](#{name.lower()})"
    if "enum" in field or "const" in field:
        return ", ".join(f"`{value}`" for value in field.get("enum") or [field["const"]])
    if field.get("x-kubernetes-int-or-string"):
        return "integer or percentage" if "%" in field["pattern"] else "quantity"
    if field["type"] == "array":
        return f"list of {_type(field['items'])}"
    if field["type"] == "object":
        return f"map of {_type(field['additionalProperties'])}"
    return "time" if field.get("format") == "date-time" else str(field["type"])


def _default(value: object) -> str:
    return "" if value in (None, "", [], {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _limits(field: Json) -> Iterator[str]:
    for suffix, unit in _UNITS.items():
        low, high = field.get(f"min{suffix}"), field.get(f"max{suffix}")
        if high is not None:
            yield f"at most {high:,}{unit}" if low is None else f"{low:,} to {high:,}{unit}"
        elif low is not None:
            yield f"at least {low:,}{unit}"


def _one_line(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("<", "&lt;")
