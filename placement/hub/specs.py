"""Reads Placements' specs. A model takes kilobytes, so equal specs share one, and different ones their equal parts."""

import hashlib
from weakref import WeakValueDictionary

import orjson
from pydantic import BaseModel

from placement.api.placement import PlacementSpec
from placement.engine.fleet import cel
from placement.hub.inventory import read_spec

_specs: WeakValueDictionary[bytes, PlacementSpec] = WeakValueDictionary()
_parts: WeakValueDictionary[bytes, BaseModel] = WeakValueDictionary()


def parse_spec(text: bytes) -> tuple[PlacementSpec | None, str | None]:
    """The model, or what is wrong. It goes with the last Placement that has it."""
    if spec := _specs.get(key := hashlib.sha256(text).digest()):
        return spec, None
    try:
        spec, problem = read_spec(PlacementSpec, {"spec": orjson.loads(text)})
    except orjson.JSONDecodeError:
        return None, "the spec is not JSON"
    if spec:
        _specs[key] = spec
        _share_parts(spec)
        for source in {term.cel for term in spec.terms.values() if term.cel}:
            cel.keep_while(spec, source)
    return spec, problem


def _share_parts(spec: PlacementSpec) -> None:
    for name, value in vars(spec).items():
        if isinstance(value, BaseModel):
            vars(spec)[name] = _shared(value)
        elif value and isinstance(value, list) and isinstance(value[0], BaseModel):
            value[:] = map(_shared, value)


def _shared(part: BaseModel) -> BaseModel:
    text = type(part).__name__ + part.model_dump_json(exclude_defaults=True)
    return _parts.setdefault(hashlib.sha256(text.encode()).digest(), part)
