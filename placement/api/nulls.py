"""Has the API server refuse a null in a spec that selects. It would drop one, and so widen the selection.

The schema lets nulls through, so that a policy can see them. Unlike a rule of the schema, that costs a status nothing.
"""

from placement.api import names
from placement.api.names import Json
from placement.api.policy import SPEC_DEPTH, Policy, denying

SELECTING = (names.PLACEMENT, names.GRANT, names.TEMPLATE)


def keep_nulls(schema: Json) -> None:
    """In and under this field. A required one is refused anyway, and one with a default gets that."""
    schema["nullable"] = True
    _keep_nulls_under(schema)


def _keep_nulls_under(schema: Json) -> None:
    schema = schema.get("items", schema)
    if "additionalProperties" in schema:
        keep_nulls(schema["additionalProperties"])
    for name, field in schema.get("properties", {}).items():
        (_keep_nulls_under if name in schema.get("required", ()) or "default" in field else keep_nulls)(field)


def null_policy() -> Policy:
    is_written = "has(object.spec) && (oldObject == null || !has(oldObject.spec) || object.spec != oldObject.spec)"
    refusal = {
        "expression": "variables.path == ''",
        "messageExpression": "variables.path + ' has no value; give it one, or take it out'",
    }
    spec = {
        "matchConditions": [{"name": "written", "expression": is_written}],
        "variables": [{"name": "path", "expression": _path_to_null("object.spec", "'spec'", SPEC_DEPTH)}],
        "validations": [refusal],
    }
    return denying("nulls", names.GROUP, [kind.plural for kind in SELECTING], ["CREATE", "UPDATE"], spec)


def _path_to_null(value: str, path: str, depth: int) -> str:
    """Of one null in the value, or ''. It leaves out the places in lists, which the CEL of Kubernetes 1.30 lacks."""
    if not depth:
        return f"({value} == null ? {path} : '')"
    item, key, first = f"item{depth}", f"key{depth}", ".filter(it, it != '')[?0].orValue('')"
    nested = _path_to_null(f"{item}[{key}]", f"{path} + '.' + {key}", depth - 1)
    items = f"(type({value}) == list ? dyn({value}) : dyn([{value}]))"
    inside = f"{items}.map({item}, type({item}) == map, {item}.map({key}, {nested}){first}){first}"
    return f"({value} == null ? {path} : {inside})"
