"""Brings one Placement up to date. The queue owns retries and timers."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from itertools import chain

from placement.api import names
from placement.api.names import Ref
from placement.api.status import AWAITS_SCHEDULER
from placement.api.text import some
from placement.decisions.order import Write
from placement.engine.result import Decided, Undecided
from placement.hub.events import OF_CHANGES
from placement.hub.history import describe
from placement.hub.state import HubState
from placement.hub.step import Step
from placement.hub.wake import Lane
from placement.kube.client import Client
from placement.kube.errors import Forbidden, Invalid, KubeError, NotLeader
from placement.kube.events import Recorder
from placement.kube.queue import WorkQueue
from placement.kube.turns import Turns
from placement.scheduler import metrics
from placement.scheduler.mirror import Mirror, clock
from placement.scheduler.turn import CapacityTurn
from placement.scheduler.writer import Writer

log = logging.getLogger(__name__)

RESTORE_SECONDS = 60
"""How long slices that turn up alone wait for their Placement."""
_TURNS_IN_LANE = 10
_ROUNDS_OF_CHANGES = 3
_ENQUEUED_AT_ONCE = 1000


class Reconciler:
    def __init__(
        self,
        client: Client,
        hub: HubState,
        mirror: Mirror,
        queue: WorkQueue[Ref],
        recorder: Recorder,
        capacity: CapacityTurn | None,
    ) -> None:
        """With `capacity`, other schedulers may promise the same clusters."""
        self._capacity = capacity
        self._promising = Writer(client.fenced_by(capacity.fence), mirror) if capacity else None
        self._hub, self._mirror, self._queue, self._recorder = hub, mirror, queue, recorder
        self._writer = Writer(client, mirror)
        self.turns = Turns()
        self._turns_taken: Counter[Ref] = Counter()

    def enqueue_woken(self) -> None:
        """Of a flood, only some. The work on those brings the rest."""
        self._enqueue(self._hub.take_woken(_ENQUEUED_AT_ONCE))

    async def enqueue_affected(self) -> None:
        """`enqueue_woken` in pieces. Changes that arrive meanwhile are left for the next call.

        Another scheduler's decisions get no step here, so only this tells of the room that they give up.
        """
        await self.turns.run(chain(self._hub.catch_up(), self._hub.work_off_changes()))
        await self.turns.run(map(self._enqueue, iter(partial(self._hub.take_woken_so_far, _ENQUEUED_AT_ONCE), {})))

    def enqueue_all(self, checked: dict[Ref, float | None]) -> Iterator[None]:
        """In pieces, as there may be tens of thousands. Those that are `checked` get only their timers."""
        for ref in self._mirror.stale:
            checked.pop(ref, None)
        for ref, deadline in checked.items():
            if deadline:
                self._queue.add_at(ref, deadline, Lane.URGENT)
                yield
        for number, _ in enumerate(self._hub.recheck_each(checked)):
            if number % 100 == 0:
                self.enqueue_woken()
                yield

    async def reconcile(self, ref: Ref) -> None:
        try:
            await self._reconcile(ref)
        except Exception:
            self._hub.step_aside(ref)  # no line waits for its retries
            self.enqueue_woken()
            raise

    async def _reconcile(self, ref: Ref) -> None:
        await self._mirror.reread_stale(ref)
        await self.turns.run(chain(self._hub.catch_up(), self._hub.warm_up(ref)))
        await self._work_off_changes()
        if not self._mirror.informers.synced or not self._prepared(ref):
            self._turns_taken[ref] += 1
            if self._turns_taken[ref] < _TURNS_IN_LANE:
                self._queue.add_again(ref)
            else:
                self._queue.add(ref, Lane.RECHECK)
                if self._mirror.informers.synced:
                    self._hub.step_aside(ref)
                    self.enqueue_woken()
            return
        del self._turns_taken[ref]
        self.enqueue_woken()
        if self._hub.waits_for(ref):
            self.enqueue_woken()
            return
        now = clock()
        if self._hub.confirm(ref, now):
            self._queue.forget(ref)
            self.enqueue_woken()
            return
        if self._capacity and not self._capacity.is_ours and self._hub.would_promise(ref, now):
            await self._await_turn(ref, self._capacity)
            return
        try:
            with metrics.DECISION_SECONDS.time():
                step = self._hub.step(ref, now)
        finally:
            self.enqueue_woken()
        if step is None:
            self._queue.forget(ref)
            if ref not in self._hub.placements and ref not in self._hub.index.foreign:
                await self._collect_orphans(ref)
            return
        self._queue.add_at(ref, step.deadline, Lane.URGENT)
        if step.writes or step.status_changed:
            with self._mirror.writing(ref):
                await self._write(step)

    def wake(self, refs: Collection[Ref]) -> None:
        """They have been through the queue once, and a turn would end before a backlog does."""
        self._hub.wake(refs, Lane.URGENT)
        self.enqueue_woken()

    async def _await_turn(self, ref: Ref, capacity: CapacityTurn) -> None:
        capacity.wait(ref)
        self._hub.put_off(ref)
        self.enqueue_woken()
        if (message := capacity.obstacle) and (record := self._hub.placements.get(ref)) and not record.terminating:
            with self._mirror.writing(ref):
                await self._publish(self._hub.refusal(ref, Undecided(AWAITS_SCHEDULER, message), clock()))

    def _enqueue(self, woken: dict[Ref, Lane]) -> None:
        for ref, lane in woken.items():
            self._queue.add(ref, lane)

    async def _work_off_changes(self) -> None:
        """What is left then is looked at in one piece, so that a stream of changes cannot keep every step waiting."""
        for _ in range(_ROUNDS_OF_CHANGES):
            if self._hub.has_changes:
                await self.enqueue_affected()

    def _prepared(self, ref: Ref) -> bool:
        """Slow work gets short turns, and after a few the last lane, so one tenant's CEL stalls nobody."""
        return not any(self.turns.over for _ in self._hub.prepare(ref, clock()))

    async def _write(self, step: Step) -> None:
        ref = step.record.ref
        stored = self._hub.slices.of(ref)
        try:
            if self._capacity and self._promising and step.promises:
                with self._capacity.writing():
                    await self._promising.write_slices(ref, step.writes)
            else:
                await self._writer.write_slices(ref, step.writes)
        except (Forbidden, Invalid) as error:
            # A quota or an admission policy will not go away by itself: say so where the owner looks.
            await self._publish(self._hub.refusal(ref, Undecided("WriteRefused", str(error)), clock()))
            raise
        except NotLeader:
            self._hub.recheck(ref)  # other Placements must not go on seeing a decision that was never stored
            raise
        except KubeError:
            if self._hub.slices.of(ref) != stored:
                self._queue.add_again(ref)  # a rewrite that is getting on does not back off
            raise
        self._hub.wrote_slices(step)
        await self._work_off_changes()
        self.enqueue_woken()
        await self._publish(step)

    async def _publish(self, step: Step) -> None:
        # Events first: the slices have changed, and if the status write fails no later step knows what left.
        for event in step.events:
            self._recorder.record(step.record.reference, *event)
            if event.reason not in OF_CHANGES:
                log.info("%s: %s", step.record.ref, event.message)
        for change in step.changes:
            log.info("%s: %s", step.record.ref, describe(change))
        if isinstance(step.result, Decided):
            for cause in step.result.removed.values():
                metrics.REMOVALS.labels(cause).inc()
        if step.status_changed:
            await self._writer.write_status(step)

    async def _collect_orphans(self, ref: Ref) -> None:
        """Slices without an owner were orphaned on purpose, or came from a backup, and stay."""
        owned = [each for each in self._hub.slices.of(ref) if each.owner_uid and not each.terminating]
        arrived = self._mirror.arrivals.get(ref, 0.0)
        if owned and clock() < arrived + RESTORE_SECONDS:
            self._queue.add_at(ref, arrived + RESTORE_SECONDS, Lane.RECHECK)
            return
        self._mirror.arrivals.pop(ref, None)
        if not owned:
            return
        with self._mirror.writing(ref):
            await self._mirror.read(names.PLACEMENT, ref)
            if ref not in self._hub.placements:
                # The first goes first, so that no reader takes the rest for a smaller decision.
                owned.sort(key=lambda each: each.index or 0)
                deletes = [Write("delete", each.ref.name, None, each.uid, each.resource_version) for each in owned]
                await self._writer.write_slices(ref, deletes)
                self.enqueue_woken()
                log.info("%s is gone: deleted %s", ref, some([each.ref.name for each in owned]))
