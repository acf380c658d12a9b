"""Takes in WorkloadReports, and wakes only the Placements for which a word matters."""

from collections.abc import Callable, Container, Iterator, Mapping

from placement.api.names import Json, Ref
from placement.engine.index import PlacementIndex
from placement.engine.interest import Heed
from placement.engine.reports import Word


class Listeners:
    """The few Placements that heed their reports now."""

    def __init__(self, index: PlacementIndex, placements: Container[Ref]) -> None:
        self._reports, self._placements = index.reports, placements
        self._heeds: dict[Ref, Heed] = {}

    def listen(self, placement: Ref, heed: Heed | None) -> None:
        self._heeds.pop(placement, None)
        if heed:
            self._heeds[placement] = heed

    def take(self, report: Ref, obj: Json | None, now: float | None) -> Iterator[Ref]:
        """Stores the report, and yields whom that wakes."""
        spec = obj["spec"] if obj else None
        subjects = {self._reports.subject(report), Ref(report.namespace, spec["placement"]) if spec else None}
        before = {ref: self._heard(ref) for ref in subjects if ref and ref in self._heeds}
        self._reports.store(report, spec)
        for ref in filter(None, subjects):
            self._reports.note_existence(ref, exists=ref in self._placements, now=now)
        yield from (ref for ref, heard in before.items() if heard != self._heard(ref))

    def _heard(self, placement: Ref) -> object:
        heed, words = self._heeds[placement], self._reports.words(placement)

        def those(matters: Callable[[Ref, Word], bool]) -> Mapping[Ref, Word]:
            return {ref: word for ref, word in words.items() if matters(ref, word)}

        if heed.all:
            return words
        failures = those(lambda ref, word: word.health == "Degraded" and ref in heed.failures)
        return (
            bool(heed.clusters) and self._reports.name(placement),
            those(lambda ref, _: ref in heed.clusters),
            failures,
        )
