"""The latest changes of many Placements, from `status.history`."""

import heapq
from collections.abc import Collection, Iterator, Mapping

import orjson

from placement.api.names import Json, Ref
from placement.api.times import parse_time
from placement.hub.history import is_full


class Timeline:
    def __init__(self, clusters: Collection[str] | None) -> None:
        """A cluster is NAME or NAMESPACE/NAME, and need not exist any more. None stands for all."""
        self._clusters = None if clusters is None else set(clusters)
        self._entries: list[Json] = []
        self._complete_since = 0.0

    def read(self, histories: Mapping[Ref, bytes]) -> Iterator[None]:
        """One Placement a piece."""
        for ref, encoded in histories.items():
            history = orjson.loads(encoded)
            if is_full(history):
                self._complete_since = max(self._complete_since, parse_time(history[0]["at"]) or 0)
            for order, entry in enumerate(history):
                changes = [
                    it | {"clusters": named} for it in entry["changes"] if (named := self._asked(it["clusters"]))
                ]
                if changes:
                    fields = {"at": parse_time(entry["at"]) or 0, "order": order, "placement": str(ref)}
                    self._entries.append(entry | fields | {"changes": changes})
            yield

    def latest(self, most: int) -> Json:
        """Before `completeSince`, some Placement may have forgotten changes."""
        entries = heapq.nsmallest(most, self._entries, key=lambda it: (-it["at"], it["placement"], -it["order"]))
        return {"entries": entries, "total": len(self._entries), "completeSince": self._complete_since}

    def _asked(self, names: list[str]) -> list[str]:
        if (asked := self._clusters) is None:
            return names
        return [name for name in names if name in asked or name.partition("/")[2] in asked]
