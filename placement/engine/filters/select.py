"""The filter for `spec.select`."""

from collections.abc import Iterable

from placement.api.placement import PlacementSpec
from placement.api.terms import LabelRequirement, PropertyRequirement, Term
from placement.engine.causes import Cause
from placement.engine.filters.filtered import Filter, Filtered, Incumbents, Masks
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import Cluster
from placement.engine.fleet.match import Test, term_facets


class SelectFilter(Filter):
    """A cluster must match a term. One that cannot be judged neither joins nor leaves."""

    def rejections(self, filtered: Filtered) -> Masks:
        yield Cause.UNREADABLE, filtered.columns.unreadable
        if filtered.matching.failed is not None:
            yield Cause.CEL_ERROR, filtered.matching.failed
        yield Cause.NO_MATCH, ~filtered.matching.surely

    def evictions(self, filtered: Filtered, incumbents: Incumbents) -> Masks:
        yield Cause.NO_MATCH, ~filtered.matching.possibly

    def facets(self, spec: PlacementSpec, *, at_rest: bool) -> Iterable[str]:
        return (facet for term in spec.select for facet in term_facets(term))

    def explain(self, filtered: Filtered, cause: Cause, position: int) -> str | None:
        return mismatch(filtered, position) if cause in (Cause.NO_MATCH, Cause.CEL_ERROR) else None


def mismatch(filtered: Filtered, position: int) -> str:
    """The first test of each term that the cluster fails."""
    cluster = filtered.columns.clusters[position]
    return "; ".join(
        f"select[{at}]: {_describe(term, failed, cluster)}"
        for at, (term, tests) in enumerate(filtered.select_tests)
        if (failed := next((test for test in tests if not test.match.surely[position]), None))
    )


def _describe(term: Term, test: Test, cluster: Cluster) -> str:
    requirement = test.requirement
    if isinstance(requirement, LabelRequirement):
        return _wanted(f"label {requirement.key}", cluster.labels.get(requirement.key), requirement)
    if isinstance(requirement, PropertyRequirement):
        return _wanted(f"property {requirement.name}", cluster.properties.get(requirement.name), requirement)
    if requirement == "names":
        return "not among the names"
    if requirement == "kubernetesVersion":
        return f"version is {cluster.version or 'unknown'}, wants {term.kubernetes_version}"
    verdict = cel.compiled(term.cel or "").on(cluster)
    return "cel is false" if verdict is False else f"cel failed: {verdict}"


def _wanted(what: str, value: str | None, requirement: LabelRequirement | PropertyRequirement) -> str:
    values = ", ".join(requirement.values[:5]) + (", ..." if len(requirement.values) > 5 else "")
    wants = f"{requirement.operator} {values}".strip()
    return f"{what} is {'unset' if value is None else value or 'empty'}, wants {wants}"
