"""Finds the names, keys and values in a spec that no cluster on offer has.

A word is looked up when it is written, and again for as long as it stays unmatched. One whose clusters have since gone
is no typo, and a Placement without typos need not listen to the whole fleet for them.
"""

import difflib
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator
from functools import partial
from itertools import compress, groupby, islice
from typing import Literal, NamedTuple

import numpy as np

from placement.api.placement import PlacementSpec
from placement.api.terms import COMPARISONS, Term
from placement.api.text import clip
from placement.engine.filters.filtered import Filtered
from placement.engine.fleet import cel
from placement.engine.fleet.cluster import LIFECYCLE, TAINTS, domain_facets, label_facet, property_facet
from placement.engine.fleet.columns import Column, Mask
from placement.engine.fleet.taints import taint_sets

_MOST_REMEMBERED = 20

Kind = Literal["name", "inventory", "label", "property", "key", "taint", "cel", "quantity"]


class Typo(NamedTuple):
    """A word of a spec, where it stands, and what it is looked up as."""

    path: str
    kind: Kind
    key: str
    value: str | None = None

    @property
    def text(self) -> str:
        """As the status stores it."""
        return clip(f"{self.kind} {self.key}" if self.value is None else f"{self.key}={self.value}", 200)

    @property
    def facets(self) -> Collection[str]:
        if self.kind == "cel":
            return {LIFECYCLE, *cel.compiled(self.key).facets}
        reads: dict[Kind, Collection[str]] = {
            "label": [label_facet(self.key)],
            "key": domain_facets(self.key),
            "taint": [TAINTS],
            "name": [],
            "inventory": [],
        }
        return {LIFECYCLE, *reads.get(self.kind, [property_facet(self.key)])}


class Typos(NamedTuple):
    """The unmatched words of one spec."""

    unmatched: list[Typo]
    suspects: list[Typo]
    """Those that came with this edit, or with one whose losses are still held for them."""


def find_typos(filtered: Filtered, *, adds_clusters: bool) -> Typos:
    request, memory = filtered.request, filtered.request.memory
    is_new = memory.spec is None or request.edited
    if not (is_new or adds_clusters or memory.unmatched or memory.suspect):
        return Typos([], [])
    if not (found := _unmatched(filtered)):
        return Typos([], [])
    old = {word.text for word in _words(memory.spec)} if memory.spec and is_new else set()
    known = {*memory.unmatched, *memory.suspect}

    def is_asked(word: Typo) -> bool:
        return (word.kind == "quantity" and adds_clusters) or word.text in known or (is_new and word.text not in old)

    def is_suspect(typo: Typo) -> bool:
        return typo.text in memory.suspect or (request.edited and typo.text not in old and typo.kind != "quantity")

    # To tolerate a taint that no cluster has is routine, and worth a word only where that loses clusters.
    unmatched = (it for it in found if it.kind != "taint" and is_asked(it))
    suspects = (it for it in found if is_suspect(it) and is_asked(it)) if request.edited or memory.suspect else ()
    return Typos(list(islice(unmatched, _MOST_REMEMBERED)), list(islice(suspects, _MOST_REMEMBERED)))


def describe(typo: Typo, filtered: Filtered) -> str:
    if typo.kind == "quantity":
        first = filtered.columns.refs_in(_without_quantity(typo.key, filtered))[0]
        return f"property {typo.key} is no quantity on {first}"
    if typo.kind == "cel":
        return "no cluster matches the expression"
    return f"no cluster {'is in' if typo.kind == 'inventory' else 'has'} {typo.text}"


def suggest(typo: Typo, filtered: Filtered) -> str:
    """As in "; did you mean prod?". Empty if nothing on offer is close."""
    close = difflib.get_close_matches(typo.value or typo.key, sorted(_known(typo, filtered)), n=1)
    return f"; did you mean {clip(close[0], 100)}?" if close else ""


def _unmatched(filtered: Filtered) -> list[Typo]:
    """Placements share terms and words, so each is looked up once for each state of the fleet."""
    spec, fleet = filtered.request.spec, filtered.fleet
    offer = filtered.request.ref.namespace, *spec.inventories

    def among(key: Hashable, words: Callable[[], Iterable[Typo]]) -> Iterable[Typo]:
        # The cache outlives specs, so it gets a byte for each word and not the word.
        flags = fleet.cached(("unmatched", offer, key), lambda: bytes(_which_are_unmatched(words(), filtered)))
        return compress(words(), flags) if any(flags) else ()

    found: list[Typo] = []
    for path, term in spec.terms.items():
        found += among(term.digest, partial(_words_of, path, term))
    others = tuple(_other_words(spec))
    return [*found, *among(others, lambda: others)]


def _words(spec: PlacementSpec) -> Iterator[Typo]:
    yield from (word for path, term in spec.terms.items() for word in _words_of(path, term))
    yield from _other_words(spec)


def _other_words(spec: PlacementSpec) -> Iterator[Typo]:
    yield from (Typo("inventories", "inventory", name) for name in spec.inventories)
    for at, preference in enumerate(spec.prefer):
        if preference.property:
            yield Typo(f"prefer[{at}]", "property", preference.property)
            yield Typo(f"prefer[{at}]", "quantity", preference.property)
    yield from (Typo(f"spread[{at}]", "key", each.key) for at, each in enumerate(spec.spread))
    yield from (Typo(f"affinity[{at}]", "key", each.key) for at, each in enumerate(spec.affinity) if each.key)
    yield from (Typo(f"tolerations[{at}]", "taint", each.key) for at, each in enumerate(spec.tolerations) if each.key)


def _words_of(path: str, term: Term) -> Iterator[Typo]:
    """NotIn and DoesNotExist are left out, as they often name what is meant not to exist."""
    yield from (Typo(path, "name", name) for name in sorted(set(term.names or ())))
    tests: list[tuple[Kind, str, str, list[str]]] = [
        ("label", it.key, it.operator, it.values) for it in term.label_requirements
    ]
    tests += [("property", it.name, it.operator, it.values) for it in term.properties]
    for kind, key, operator, values in sorted({(*test[:3], tuple(sorted(set(test[3])))) for test in tests}):
        if operator not in ("NotIn", "DoesNotExist"):
            yield Typo(path, kind, key)
        if operator == "In":
            yield from (Typo(path, kind, key, value) for value in values)
        if operator in COMPARISONS:
            yield Typo(path, "quantity", key)
    if term.cel:
        yield Typo(path, "cel", term.cel.strip())


def _which_are_unmatched(words: Iterable[Typo], filtered: Filtered) -> Iterator[bool]:
    columns, offered = filtered.columns, filtered.offered.surely
    for (kind, key), group in groupby(words, lambda it: (it.kind, it.key if it.value is not None else None)):
        alike = list(group)
        if kind == "quantity":
            yield from (bool(_without_quantity(it.key, filtered).any()) for it in alike)
        elif kind == "cel":
            yield from (not (cel.compiled(it.key).over(columns)[0] & offered).any() for it in alike)
        elif key is None and kind in ("label", "property", "key"):
            yield from (not (_column(it, filtered).present & offered).any() for it in alike)
        else:
            known = _known(alike[0], filtered)
            yield from ((it.key if key is None else it.value) not in known for it in alike)


def _known(word: Typo, filtered: Filtered) -> frozenset[str]:
    """What the clusters on offer have in the word's place."""
    columns, offered, request = filtered.columns, filtered.offered.surely, filtered.request

    def build() -> frozenset[str]:
        if word.value is not None or word.kind == "name":
            column = columns.names if word.kind == "name" else _column(word, filtered)
            return frozenset(column.values[code] for code in np.unique(column.codes[offered & column.present]))
        if word.kind == "taint":
            sets = taint_sets(columns)
            return frozenset(
                it.key for code in np.unique(sets.codes[offered & sets.present]) for it in sets.values[code]
            )
        clusters = [columns.clusters[at] for at in offered.nonzero()[0].tolist()]
        if word.kind == "inventory":
            return frozenset(each.ref.namespace for each in clusters)
        return frozenset(key for each in clusters for key in (*each.labels, *each.properties) if word.kind != "cel")

    key = word.kind, word.value is not None and word.key, request.ref.namespace, *request.spec.inventories
    return filtered.fleet.cached(("known", *key), build)


def _column(word: Typo, filtered: Filtered) -> Column[str]:
    columns = filtered.columns
    return (columns.label if word.kind == "label" else columns.prop if word.kind == "property" else columns.domain)(
        word.key
    )


def _without_quantity(name: str, filtered: Filtered) -> Mask:
    columns = filtered.columns

    def build() -> Mask:
        return columns.prop(name).present & np.isnan(columns.quantities(name).floats)

    return columns.cached(("no quantity", name), [property_facet(name)], build) & filtered.offered.surely
