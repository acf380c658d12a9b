"""A hub whose writes arrive one at a time and can fail, and whose scheduler can crash after any of them."""

from collections import Counter

from placement.api import names
from placement.api.names import Ref
from tests.support.world import RESTLESS, World, confirmed

RETRY_SECONDS = 1


class Crash(Exception):
    pass


class FaultyHub(World):
    """Drives HubState as the scheduler's reconciler does. `watcher` is told of every change to the stored objects."""

    def __init__(self, watcher):
        self.watcher, self.armed = watcher, None

    def start(self, objects):
        super().__init__(*objects)

    def fault(self, after, kind):
        """The write after so many more is refused, stored without an answer, or stored as the scheduler dies."""
        self.armed = [after, kind]

    def edit(self, name, fields):
        super().edit(name, **fields)

    def recreate(self, obj):
        self.delete(obj)
        self.apply(obj)

    def restart(self, down_for=0, deleted=()):
        for obj in deleted:
            self.objects.pop((names.kind_of(obj), Ref.of(obj)), None)
        self.watcher.look(self)
        self.watcher.restarted_at = self.now
        super().restart(down_for)

    def advance(self, seconds):
        end = self.now + seconds
        while self.deadlines and (moment := min(self.deadlines.values())) <= end:
            self.now = moment
            self._settle([ref for ref, deadline in self.deadlines.items() if deadline == moment])
        self.now = end

    def _settle(self, due=()):
        self.watcher.look(self)
        for ref in due:
            del self.deadlines[ref]
        taken, due = Counter(), set(due)
        try:
            self.hub.catch_up_at_once()
            while due := due | self.hub.take_woken().keys():
                ref = min(due, key=self.hub.precedence)
                due.remove(ref)
                if self.hub.waits_for(ref):
                    continue
                if confirmed(self.hub, ref, self.now):
                    self.deadlines.pop(ref, None)
                elif step := self.hub.step(ref, self.now):
                    taken[ref] += 1
                    assert taken[ref] < RESTLESS, f"rest: {ref.name} is decided again and again at one moment"
                    self._write(step)
        except Crash:
            self.watcher.crashed()
            self.restart()

    def _write(self, step):
        ref, self.coming = step.record.ref, step.status
        self.deadlines.pop(ref, None)
        if step.deadline is not None:
            self.deadlines[ref] = step.deadline
        for write in step.writes:
            name = Ref(ref.namespace, write.name)
            if not self._send(ref, names.DECISION, name, write.body):
                return
            self.hub.wrote_slice(name, write.body)
        self.hub.wrote_slices(step)
        if step.status_changed and self._send(
            ref, names.PLACEMENT, ref, self.placement(str(ref)) | {"status": step.status}
        ):
            self.hub.wrote_status(step)

    def _send(self, placement, kind, ref, obj):
        """Returns whether the scheduler hears that it was written."""
        fault = None
        if self.armed:
            self.armed[0] -= 1
            if self.armed[0] < 0:
                fault, self.armed = self.armed[1], None
        if fault != "refused":
            self.objects.pop((kind, ref), None)
            self.objects |= {(kind, ref): obj} if obj else {}
            self.watcher.wrote(self, placement, kind)
        if fault == "crash":
            raise Crash
        if fault == "unanswered":
            self.hub.take(kind, ref, obj, self.now)
        if fault:
            self.deadlines[placement] = self.now + RETRY_SECONDS
        return not fault
