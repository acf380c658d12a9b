"""Base classes and field types that the models share."""

import re
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic.alias_generators import to_camel

from placement.api import quantity
from placement.api.names import Json
from placement.api.times import parse_time


class Rule:
    """A constraint across fields, stated once for the API server (in CEL) and once for files (in Python)."""

    def __init__(self, message: str, cel: str, holds: Callable[[Any], object], *, at_admission: bool = False) -> None:
        """A rule `at_admission` is not held against an object that the hub has stored."""
        self.message, self.cel, self.holds, self.at_admission = message, cel, holds, at_admission


STORED = "stored"
"""The context in which to validate what the hub has stored."""


def _add_rules(schema: Json, model: type[Any]) -> None:
    if model.rules:
        schema["x-kubernetes-validations"] = [{"rule": rule.cel, "message": rule.message} for rule in model.rules]


class Strict(BaseModel):
    """For what users write: an unknown field or a wrong type is an error."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        alias_generator=to_camel,
        use_attribute_docstrings=True,
        json_schema_extra=_add_rules,
        defer_build=True,
    )
    rules: ClassVar[tuple[Rule, ...]] = ()

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: object) -> object:
        # The API server reads null as absent.
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _check_rules(self, info: ValidationInfo) -> "Strict":
        for rule in self.rules:
            if not (rule.at_admission and info.context == STORED) and not rule.holds(self):
                raise ValueError(rule.message)
        return self


class Lenient(BaseModel):
    """For what programs write: fields of other releases are passed over."""

    model_config = ConfigDict(
        frozen=True, alias_generator=to_camel, validate_by_name=True, use_attribute_docstrings=True, defer_build=True
    )


def shaped(pattern: str, max_length: int, expected: str) -> tuple[AfterValidator, WithJsonSchema]:
    """Annotations for a string that must match a pattern, with an error that a person can read."""
    compiled = re.compile(pattern)

    def check(value: str) -> str:
        if len(value) > max_length or not compiled.fullmatch(value):
            raise ValueError(f"must be {expected}, of at most {max_length} characters")
        return value

    return AfterValidator(check), WithJsonSchema({"type": "string", "pattern": pattern, "maxLength": max_length})


def _check_time(value: str) -> str:
    if not _RFC_3339.fullmatch(value) or parse_time(value) is None:
        raise ValueError("must be a time such as 2026-01-31T12:00:00Z")
    return value


def count_or_percent(minimum: int) -> tuple[PlainValidator, WithJsonSchema]:
    percent = "^(100|[1-9][0-9]?)%$" if minimum else "^(100|[1-9]?[0-9])%$"
    message = f'must be a number from {minimum} to {MAX_CLUSTERS}, or a percentage such as "25%"'

    def check(value: object) -> int | str:
        if type(value) is int and minimum <= value <= MAX_CLUSTERS:
            return value
        if isinstance(value, str) and re.fullmatch(percent, value):
            return value
        raise ValueError(message + ("; drop the quotes" if isinstance(value, str) and value.isdigit() else ""))

    schema = {"x-kubernetes-int-or-string": True, "pattern": percent, "minimum": minimum, "maximum": MAX_CLUSTERS}
    return PlainValidator(check), WithJsonSchema(schema)


def _check_quantity(value: object) -> int | str:
    if isinstance(value, float):
        raise ValueError(f'a fraction must be in quotes, as "{value}"')
    if type(value) in (int, str) and isinstance(value, int | str):
        number = quantity.parse_quantity(str(value))
        if number is not None and not str(value).startswith("-"):
            return value
    raise ValueError('must be a quantity that is not negative, such as "500m", 4 or "16Gi"')


def resolve(amount: int | str, total: int) -> int:
    """A number as it is; a percentage of `total`, rounded up."""
    return amount if isinstance(amount, int) else -(-total * int(amount[:-1]) // 100)


MAX_CLUSTERS = 10_000

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)")
_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_DNS_NAME = rf"{_DNS_LABEL}(\.{_DNS_LABEL})*"
_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_WORD_TEXT = "letters and digits, with - _ . between them"

NamespaceName = Annotated[str, *shaped(f"^{_DNS_LABEL}$", 63, "a namespace: lower-case letters, digits and -")]
ObjectName = Annotated[str, *shaped(f"^{_DNS_NAME}$", 253, "a name: lower-case letters, digits, - and .")]
LabelKey = Annotated[str, *shaped(f"^({_DNS_NAME}/)?{_WORD}$", 317, f"a label key: an optional prefix/, {_WORD_TEXT}")]
LabelValue = Annotated[str, *shaped(f"^({_WORD})?$", 63, f"a label value: {_WORD_TEXT}")]
Word = Annotated[str, *shaped(f"^{_WORD}$", 63, _WORD_TEXT)]
PropertyName = Annotated[str, Field(min_length=1, max_length=317)]
PropertyValue = Annotated[str, Field(max_length=1024)]
Seconds = Annotated[int, Field(ge=0, le=366 * 86400)]
Time = Annotated[str, AfterValidator(_check_time), WithJsonSchema({"type": "string", "format": "date-time"})]
CountOrPercent = Annotated[int | str, *count_or_percent(minimum=0)]
SizeOrPercent = Annotated[int | str, *count_or_percent(minimum=1)]
Priority = Annotated[int, Field(ge=-(2**31), le=2**31 - 1)]

_QUANTITY_SCHEMA = {
    "x-kubernetes-int-or-string": True,
    "pattern": quantity.PATTERN.replace("[+-]?", "[+]?", 1),
    "maxLength": quantity.MAX_LENGTH,
    "minimum": 0,
}
Quantity = Annotated[int | str, PlainValidator(_check_quantity), WithJsonSchema(_QUANTITY_SCHEMA)]
Resources = dict[LabelKey, Quantity]
