"""What is wrong with a spec that its schema admits."""

from collections.abc import Iterator, Mapping

from placement.api.errors import Problem
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.api.terms import Term
from placement.engine.fleet import cel


def spec_problems(ref: Ref, spec: PlacementSpec) -> Iterator[Problem]:
    yield from expression_problems(spec.terms)
    for at, affinity in enumerate(spec.affinity):
        if affinity.peer == ref.name:
            yield Problem.at(f"spec.affinity[{at}]", "names this Placement itself")
        # To be with a peer in some domain, or on its very cluster, is never to be away from it in that domain.
        if affinity.away_from and any(
            it.with_ == affinity.peer and it.key in (None, affinity.key) for it in spec.affinity
        ):
            yield Problem.at(f"spec.affinity[{at}]", f"with and awayFrom {affinity.peer} can never both hold")


def expression_problems(terms: Mapping[str, Term]) -> Iterator[Problem]:
    for path, term in terms.items():
        try:
            if term.cel:
                cel.compiled(term.cel)
        except cel.InvalidExpressionError as error:
            yield Problem.at(f"spec.{path}.cel", str(error))
