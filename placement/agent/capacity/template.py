from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

from placement.engine.fleet.resources import Amounts, Choice

Taint: TypeAlias = tuple[str, str, str]
"""Key, value and effect."""


class Template(NamedTuple):
    """A node that does not exist yet."""

    labels: Mapping[str, str]
    taints: tuple[Taint, ...]
    free: Amounts
    choices: tuple[Choice, ...] = ()
