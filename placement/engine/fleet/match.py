"""Which clusters match a term.

There are three answers. Where the engine cannot tell (a failed expression, a status that is not there), a
newcomer stays out and a selected cluster stays in.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from placement.api.quantity import parse_quantity
from placement.api.terms import COMPARISONS, LabelRequirement, PropertyRequirement, Term
from placement.api.version import parse_range
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import HEALTH, VERSION, label_facet, property_facet
from placement.engine.fleet.columns import ABSENT, Column, Columns, Mask


class Match(NamedTuple):
    """The clusters that match for certain, and those that might."""

    surely: Mask
    possibly: Mask
    """Holds wherever `surely` does."""
    failed: Mask | None = None
    """Where the doubt comes from an expression that failed."""


class Test(NamedTuple):
    """One requirement of a term, for explaining."""

    requirement: LabelRequirement | PropertyRequirement | str
    """The label or property requirement; for any other test, the name of the term's field."""
    match: Match


def match_term(term: Term, columns: Columns) -> Match:
    def build() -> Match:
        surely, possibly, failed = columns.everybody, columns.everybody, None
        for _, match in tests(term, columns):
            surely, possibly = surely & match.surely, possibly & match.possibly
            failed = match.failed
        return Match(surely, possibly | columns.unreadable, None if failed is None else failed & possibly)

    return columns.cached(term.digest, term_facets(term), build)


def match_any(terms: Sequence[Term], columns: Columns) -> Match:
    """The clusters that match at least one term. An empty list of terms matches every cluster."""
    if not terms:
        return Match(columns.everybody, columns.everybody)
    surely, possibly, failed = match_term(terms[0], columns)
    for term in terms[1:]:
        match = match_term(term, columns)
        surely, possibly = surely | match.surely, possibly | match.possibly
        if match.failed is not None:
            failed = match.failed if failed is None else failed | match.failed
    return Match(surely, possibly, None if failed is None else failed & ~surely)


def ruled_out_by_labels(terms: Sequence[Term], columns: Columns) -> Mask:
    """The clusters that fail some test of labels in every term."""
    ruled_out = columns.everybody if terms else columns.nobody
    for term in terms:
        on_labels, failed = False, columns.nobody
        with suppress(cel.InvalidExpressionError):  # a grant may have one
            on_labels = bool(term.cel and not cel.compiled(term.cel).reads_status)
        for requirement, match in tests(term, columns):
            if (
                isinstance(requirement, LabelRequirement)
                or requirement == "names"
                or (requirement == "cel" and on_labels)
            ):
                failed = failed | ~match.possibly
        ruled_out = ruled_out & failed
    return ruled_out


def term_facets(term: Term) -> Iterator[str]:
    yield from (label_facet(test.key) for test in term.label_requirements)
    yield from (property_facet(test.name) for test in term.properties)
    if term.properties or term.cel:
        yield HEALTH
    if term.kubernetes_version:
        yield VERSION
    if term.cel:
        with suppress(cel.InvalidExpressionError):
            yield from cel.compiled(term.cel).facets


def tests(term: Term, columns: Columns) -> Iterator[Test]:
    """The expression comes last."""

    def judged(holds: Mask, known: Mask) -> Match:
        return Match(holds, holds | (columns.out_of_touch & ~known))

    if term.names:
        named = columns.names.among(term.names)
        yield Test("names", Match(named, named))
    for label in term.label_requirements:
        labelled = _text_test(columns.label(label.key), label)
        yield Test(label, Match(labelled, labelled))
    for test in term.properties:
        column = columns.prop(test.name)
        holds = _comparison(columns, test) if test.operator in COMPARISONS else _text_test(column, test)
        yield Test(test, judged(holds, column.present))
    if term.kubernetes_version:
        versions = columns.versions
        known = in_range = versions != ABSENT
        for low, high, inside in parse_range(term.kubernetes_version):
            in_range = in_range & (((versions >= low) & (versions < high)) == inside)
        yield Test("kubernetesVersion", Match(in_range, in_range | ~known))
    if term.cel:
        yield Test("cel", _expression_test(term.cel, columns))


def _text_test(column: Column[str], test: LabelRequirement | PropertyRequirement) -> Mask:
    found = column.among(test.values) if test.values else column.present
    return found if test.operator in ("In", "Exists") else ~found


def _comparison(columns: Columns, test: PropertyRequirement) -> Mask:
    ascending, ranks, _ = columns.quantities(test.name)
    bound = parse_quantity(test.values[0]) or 0
    first_above = (bisect_right if test.operator in ("Gt", "Le") else bisect_left)(ascending, bound)
    return ranks >= first_above if test.operator in ("Gt", "Ge") else (ranks != ABSENT) & (ranks < first_above)


def _expression_test(source: str, columns: Columns) -> Match:
    try:
        expression = cel.compiled(source)
    except cel.InvalidExpressionError:  # only a grant gets this far with one
        return Match(columns.nobody, columns.everybody, columns.everybody)
    true, failed = expression.over(columns)
    unjudged = failed | columns.out_of_touch if expression.reads_status else failed
    if VERSION in expression.facets:
        unjudged = unjudged | (columns.versions == ABSENT)
    return Match(true, true | unjudged, failed)
