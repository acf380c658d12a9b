"""A limit on a spec as a whole. Each field has its own, but all at their largest would hold up other Placements."""

from collections.abc import Callable, Iterable
from typing import Any

from placement.api.base import MAX_CLUSTERS, Rule
from placement.api.terms import Term

MAX_LISTED = MAX_CLUSTERS
MAX_TESTS = 500


def _if_set(path: str, number: str) -> str:
    """In CEL, `has` tests only the last field of a path."""
    parts = path.split(".")
    guards = (f"has({'.'.join(parts[:end])})" for end in range(2, len(parts) + 1))
    return f"({' && '.join(guards)} ? {number} : 0)"


def _over_terms(of_term: Callable[[str], str]) -> str:
    terms = {"select": "t", "tiers": "t", "prefer": "t.match", "groups": "t.match", "demand.weights": "t.match"}
    return " + ".join(_if_set(f"self.{at}", f"self.{at}.map(t, {of_term(it)}).sum()") for at, it in terms.items())


def _sizes(term: str, *fields: str) -> str:
    return " + ".join(_if_set(f"{term}.{field}", f"size({term}.{field})") for field in fields)


_LISTS = ("labelSelector.matchExpressions", "matchExpressions", "properties")


def _listed_in_cel(term: str) -> str:
    values = (_if_set(f"{term}.{it}", f"{term}.{it}.map(r, {_sizes('r', 'values')}).sum()") for it in _LISTS)
    return " + ".join([_sizes(term, "names"), *values])


def _listed(term: Term) -> int:
    selected = term.label_selector.match_expressions if term.label_selector else []
    values = [it.values for it in selected + term.match_expressions] + [it.values for it in term.properties]
    return len(term.names or ()) + sum(map(len, values))


def _terms(spec: Any) -> Iterable[Term]:
    terms: dict[str, Term] = spec.terms
    return terms.values()


SIZE_RULES = (
    Rule(
        f"the terms may list {MAX_LISTED} names and values in all; select by label",
        f"{_over_terms(_listed_in_cel)} <= {MAX_LISTED}",
        lambda spec: sum(map(_listed, _terms(spec))) <= MAX_LISTED,
        at_admission=True,
    ),
    Rule(
        f"the terms may test {MAX_TESTS} labels and properties in all",
        f"{_over_terms(lambda term: _sizes(term, 'labelSelector.matchLabels', 'matchLabels', *_LISTS))} <= {MAX_TESTS}",
        lambda spec: sum(len(it.label_requirements) + len(it.properties) for it in _terms(spec)) <= MAX_TESTS,
        at_admission=True,
    ),
)
