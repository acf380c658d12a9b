"""A standby checks the leader's decisions as they come, so that a takeover has only the rest to do."""

import logging
from collections.abc import Callable, Iterator

from placement.api.names import Ref
from placement.hub.state import HubState
from placement.scheduler.mirror import clock

log = logging.getLogger(__name__)

_AT_ONCE = 1000


class Standby:
    """Knows which Placements need no write, and until when."""

    def __init__(self, hub: HubState) -> None:
        self._hub = hub
        self._to_check: dict[Ref, None] | None = None
        self._checked: dict[Ref, float | None] = {}

    def check(self, while_: Callable[[], bool]) -> Iterator[None]:
        """Those that have changed since they were last checked, in pieces."""
        if self._to_check is None:
            self._to_check = dict.fromkeys(self._hub.placements)
        while self._note_woken(_AT_ONCE) == _AT_ONCE:
            yield
            if not while_():
                return
        for ref in list(self._to_check):
            yield from self._hub.warm_up(ref)
            for _ in self._hub.prepare(ref, clock()):
                if not while_():
                    return
                yield
            if not while_():
                return
            del self._to_check[ref]
            try:
                if self._hub.confirm(ref, clock()):
                    self._checked[ref] = None
                elif step := self._hub.rehearse(ref, clock()):
                    self._checked[ref] = step.deadline
            except Exception:
                log.exception("cannot check %s; it is left for a takeover", ref)
            yield

    @property
    def is_behind(self) -> bool:
        self._note_woken()
        return bool(self._to_check)

    def hand_over(self) -> dict[Ref, float | None]:
        """The Placements that need no look, each with its deadline. After this nothing counts as checked."""
        self._note_woken()
        checked, self._checked, self._to_check = self._checked, {}, None
        return checked

    def _note_woken(self, most: int | None = None) -> int:
        for ref in (woken := self._hub.take_woken_so_far(most)):
            self._checked.pop(ref, None)
            if self._to_check is not None:
                self._to_check[ref] = None
        return len(woken)
