"""Kubernetes quantities ("500m", "16Gi", "1e3"), read exactly."""

import math
import re
from fractions import Fraction
from functools import lru_cache

# The exponent is short so that no input can ask for a number with a billion digits.
PATTERN = r"^([+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:([KMGTPE]i|[numkMGTPE])|[eE]([+-]?[0-9]{1,2}))?$"
MAX_LENGTH = 64

_QUANTITY = re.compile(PATTERN)
_SCALE = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], start=-3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}


@lru_cache(maxsize=16384)
def parse_quantity(text: str) -> Fraction | None:
    """The value, or None if the text is no quantity."""
    match = _QUANTITY.fullmatch(text) if len(text) <= MAX_LENGTH else None
    if match is None:
        return None
    number, suffix, exponent = match.groups()
    return Fraction(number) * _SCALE[suffix or ""] * Fraction(10) ** int(exponent or 0)


@lru_cache(maxsize=4096)
def to_milli(value: int | str) -> int:
    """In thousandths, rounded up, as Kubernetes stores a request. What is no quantity is 0."""
    return max(0, math.ceil((parse_quantity(str(value)) or 0) * 1000))


def format_milli(milli: int) -> str:
    """Exactly, and as people write it."""
    if milli % 1000:
        return f"{milli}m"
    whole = milli // 1000
    for power in range(6, 1, -1):
        if whole and whole % 1024**power == 0:
            return f"{whole // 1024**power}{'KMGTPE'[power - 1]}i"
    return str(whole)
