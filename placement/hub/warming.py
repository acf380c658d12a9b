"""Works out in pieces what a step reads, so that the step itself, which is one piece, is short."""

from collections.abc import Iterator
from contextlib import suppress

from placement.api.demand import Replica
from placement.api.inventory import GrantSpec, MemberSpec
from placement.api.names import Ref
from placement.api.placement import PlacementSpec
from placement.api.report import MemberStatus
from placement.api.status import PlacementStatus
from placement.engine.fleet import cel
from placement.engine.fleet.fleet import Fleet
from placement.engine.fleet.resources import shape_of
from placement.engine.index import PlacementIndex
from placement.hub.inventory import Inventory
from placement.hub.records import Record


def warm_tables(spec: PlacementSpec, inventory: Inventory, index: PlacementIndex) -> Iterator[None]:
    """Those that grow with the fleet. The hub may change between the pieces."""
    inventory.columns()
    yield
    for term in spec.terms.values():
        if inventory.columns().knows(term.digest):
            continue
        for label in term.label_requirements:
            inventory.columns().label(label.key)
            yield
        for test in term.properties:
            inventory.columns().prop(test.name)
            yield
    for preference in spec.prefer:
        if preference.property:
            inventory.columns().quantities(preference.property)
            yield
    if spec.demand:
        usage = index.ledger.over(inventory.columns())
        yield
        yield from usage.warm(shape_of(spec.demand.per_replica))


def warm_expressions(record: Record, fleet: Fleet, index: PlacementIndex) -> Iterator[None]:
    """One evaluation a piece. The outage guard also judges clusters as they lately were."""
    for source in dict.fromkeys(_expressions_of(record, fleet, index)):
        with suppress(cel.InvalidExpressionError):
            yield from cel.compiled(source).warm(fleet.columns)
            if index.selection(record.ref).clusters:
                yield from cel.compiled(source).warm(fleet.former.columns)


def _expressions_of(record: Record, fleet: Fleet, index: PlacementIndex) -> Iterator[str]:
    """Its own, those from before an edit, those of the followers that it heeds, and those of its grants."""
    namespace, name = record.ref
    heeded = (index.spec(Ref(namespace, it)) for it in index.affinity_graph(namespace).heeded_by(name))
    for spec in filter(None, (record.spec, record.former_spec, *heeded)):
        yield from (term.cel for term in spec.terms.values() if term.cel)

    def of_grants() -> list[str]:
        grants = (grant for inventory in fleet.grants for grant in fleet.grants_to(namespace, inventory))
        return [term.cel for grant in grants for term in grant.select if term.cel]

    yield from fleet.cached(("expressions of grants", namespace), of_grants)


def build_ahead() -> None:
    """What is otherwise built on first use, which would block a server's event loop. CEL is not: it takes 14 MiB."""
    for model in (PlacementSpec, PlacementStatus, MemberSpec, MemberStatus, GrantSpec, Replica):
        model.model_rebuild()
