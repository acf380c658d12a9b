"""What WorkloadReports say. They are kept as JSON, and read only for the few Placements that are on the move."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import orjson

from placement.api.names import Json, Ref
from placement.api.times import parse_time
from placement.api.workload import BEST_FIRST, Health


class Word(NamedTuple):
    """How a workload fares on one cluster."""

    health: Health
    since: float | None = None
    """None if the report does not say, and for an agent's word."""
    replicas: int | None = None
    message: str | None = None
    takes_over_from: str | None = None


def worst(one: Word, other: Word) -> Word:
    """Of two alike, what both bear out: a Healthy is no newer and no larger than either."""
    if one.health != other.health:
        return max(one, other, key=lambda word: BEST_FIRST.index(word.health))
    since = min((it for it in (one.since, other.since) if it is not None), default=None)
    replicas = min((it for it in (one.replicas, other.replicas) if it is not None), default=None)
    in_the_way = one.takes_over_from if one.takes_over_from == other.takes_over_from else None
    return Word(one.health, since, replicas, one.message or other.message, in_the_way)


class Reports:
    """Every report, by the Placement that it names."""

    def __init__(self) -> None:
        self._entries: dict[Ref, dict[Ref, bytes]] = {}
        self._subjects: dict[Ref, Ref] = {}
        self._last_read: tuple[Ref, dict[Ref, Word]] | None = None
        self._orphans: dict[Ref, list[Ref]] = {}
        self._orphans_on: Counter[Ref] = Counter()
        self.orphaned_at: float | None = None
        """When a reported workload was last seen to be without its Placement."""

    def has_orphan_on(self, cluster: Ref) -> bool:
        """Whether replicas are reported there for a Placement that does not exist."""
        return self._orphans_on[cluster] > 0

    def note_existence(self, placement: Ref, *, exists: bool, now: float | None) -> None:
        """To be called when the Placement or one of its reports has changed."""
        before = self._orphans.pop(placement, None)
        for cluster in before or ():
            self._orphans_on[cluster] -= 1
            if not self._orphans_on[cluster]:
                del self._orphans_on[cluster]
        if not exists and (clusters := [ref for ref, word in self.words(placement).items() if word.replicas]):
            self._orphans[placement] = clusters
            self._orphans_on.update(clusters)
            self.orphaned_at = self.orphaned_at if before or now is None else now

    def name(self, placement: Ref) -> bool:
        return placement in self._entries

    def subject(self, report: Ref) -> Ref | None:
        return self._subjects.get(report)

    def words(self, placement: Ref) -> Mapping[Ref, Word]:
        if placement not in self._entries:
            return {}
        if self._last_read is None or self._last_read[0] != placement:
            words: dict[Ref, Word] = {}
            for entry in (entry for each in self._entries[placement].values() for entry in orjson.loads(each)):
                cluster = Ref(entry["namespace"], entry["name"])
                more = map(entry.get, ("replicas", "message", "takesOverFrom"))
                word = Word(entry["health"], parse_time(entry.get("since")), *more)
                words[cluster] = worst(words[cluster], word) if cluster in words else word
            self._last_read = placement, words
        return self._last_read[1]

    def store(self, report: Ref, spec: Json | None) -> None:
        """None deletes it."""
        self._last_read = None
        if subject := self._subjects.pop(report, None):
            del self._entries[subject][report]
            if not self._entries[subject]:
                del self._entries[subject]
        if spec is not None:
            self._subjects[report] = subject = Ref(report.namespace, spec["placement"])
            entries = bytes(memoryview(orjson.dumps(spec.get("clusters") or [])))
            self._entries.setdefault(subject, {})[report] = entries
