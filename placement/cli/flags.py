"""Checks the values of flags against the API's types. It is apart from `options`, as pydantic is slow to import."""

from typing import Any

from pydantic import TypeAdapter, ValidationError

from placement.api.base import NamespaceName, ObjectName
from placement.api.names import Ref
from placement.cli.errors import BadInputError


def checked(type_: Any, value: object, flag: str, complaint: str = "") -> Any:
    """`complaint` follows the flag's name in the error, in place of pydantic's words."""
    try:
        return TypeAdapter(type_).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        complaint = complaint or f": {first['input']!r} {first['msg'].removeprefix('Value error, ')}"
        raise BadInputError(flag + complaint) from None


def checked_ref(text: str, flag: str) -> Ref:
    complaint = f": {text!r} is no NAMESPACE/NAME of lower-case letters, digits and -"
    return Ref(*checked(tuple[NamespaceName, ObjectName], tuple(Ref.parse(text)), flag, complaint))
