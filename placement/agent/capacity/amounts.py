"""Arithmetic on resources, in thousandths. A resource that is not listed is zero."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

from placement.api.quantity import format_milli, to_milli
from placement.engine.fleet.resources import Amounts


def read(resources: Mapping[str, int | str] | None) -> Amounts:
    """Equal inputs share one result, so it must not be changed."""
    return _read(tuple((resources or {}).items()))


@lru_cache(maxsize=4096)
def _read(resources: tuple[tuple[str, int | str], ...]) -> Amounts:
    return {name: amount for name, value in resources if (amount := to_milli(value))}


def written(amounts: Amounts) -> dict[str, str]:
    return {name: format_milli(amount) for name, amount in sorted(amounts.items())}


def total(many: Iterable[Amounts]) -> Counter[str]:
    result: Counter[str] = Counter()
    for each in many:
        result.update(each)
    return result


def most(many: Iterable[Amounts]) -> dict[str, int]:
    result: dict[str, int] = {}
    for each in many:
        for name, amount in each.items():
            result[name] = max(amount, result.get(name, 0))
    return result


def least(many: Iterable[Amounts]) -> dict[str, int]:
    listed = list(many)
    return {name: min(each.get(name, 0) for each in listed) for name in set().union(*listed)}


def left(has: Amounts, used: Amounts) -> dict[str, int]:
    return {name: max(0, amount - used.get(name, 0)) for name, amount in has.items()}


def is_extended(resource: str) -> bool:
    return "/" in resource and "kubernetes.io/" not in resource
