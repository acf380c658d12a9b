"""Carries out one job's step, and says why it waits. The queue owns retries and timers."""

import logging
import time
from contextlib import suppress

from prometheus_client import Counter, Gauge

from placement.api import kueue, names
from placement.api.names import Ref
from placement.api.text import clip, some
from placement.bridges.multikueue.actions import DispatchStep
from placement.bridges.multikueue.cache import Cache
from placement.bridges.multikueue.kueue import FIELD_MANAGER
from placement.bridges.multikueue.placed import Placed
from placement.bridges.multikueue.step import Policy, next_step
from placement.bridges.multikueue.waits import Reason, Wait
from placement.bridges.multikueue.workload import Workload
from placement.kube.client import Client
from placement.kube.errors import ApiError, Conflict, NotFound
from placement.kube.events import Recorder
from placement.kube.queue import WorkQueue

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10.0
"""How long the scheduler may take before that is news."""
_REMIND_SECONDS = 60.0  # Events expire, and may be dropped

_WAITING = Gauge("placement_multikueue_waiting_workloads", "Workloads that the dispatcher cannot move on.", ["reason"])
_NOMINATIONS = Counter("placement_multikueue_nominations_total", "Nominations that were written or widened.")


class Reconciler:
    def __init__(self, client: Client, cache: Cache, policy: Policy, queue: WorkQueue[Ref], recorder: Recorder) -> None:
        self._client, self._cache, self._policy, self._queue, self._recorder = client, cache, policy, queue, recorder
        self._waiting: dict[Reason, set[Ref]] = {reason: set() for reason in Reason}
        self._undecided_since: dict[Ref, float] = {}
        for reason, jobs in self._waiting.items():
            _WAITING.labels(reason).set_function(jobs.__len__)

    def forget_waits(self) -> None:
        """A standby counts none, so that the replicas' metrics add up."""
        self._undecided_since.clear()
        for jobs in self._waiting.values():
            jobs.clear()

    def enqueue_woken(self) -> None:
        for key in self._cache.take_woken():
            self._queue.add(key)

    async def reconcile(self, key: Ref) -> None:
        now = time.time()
        step = next_step(key, self._cache, self._policy, now)
        try:
            with self._cache.sending(key, step.nominate or ()):
                await self._carry_out(step)
            await self._follow_up(key, step, now)
        except Conflict:
            raise  # routine: the watch brings what changed, and the job is decided again
        except ApiError as error:
            self._report(key, step.workload, Wait(Reason.REFUSED, str(error)))
            raise
        finally:
            self.enqueue_woken()

    async def _carry_out(self, step: DispatchStep) -> None:
        for placed in step.delete:
            with suppress(NotFound):
                await self._client.delete(names.PLACEMENT, *placed.ref, uid=placed.obj["metadata"]["uid"])
            self._cache.take(names.PLACEMENT, placed.ref, None)
        if step.write and step.keep:
            try:
                self._cache.wrote_placement(await self._client.replace(names.PLACEMENT, step.write))
            except NotFound:
                self._cache.take(names.PLACEMENT, step.keep.ref, None)
                return
        elif step.write:
            self._cache.wrote_placement(await self._client.create(names.PLACEMENT, step.write))
        if step.unchosen and step.workload:
            self._record(step.workload, "Warning", "AdmittedOutsideTemplate", step.unchosen, standing=True)
        if step.nominate and step.workload:
            with suppress(NotFound):
                await self._nominate(step.workload, step.nominate, step.keep)

    async def _nominate(self, workload: Workload, workers: list[str], placed: Placed | None) -> None:
        answer = await self._client.apply(
            kueue.WORKLOAD, workload.nomination(workers), field_manager=FIELD_MANAGER, subresource="status"
        )
        self._cache.wrote_workload(answer)
        _NOMINATIONS.inc()
        by_template = placed and placed.notes.template
        basis = (
            f"by Placement {placed.ref.name}" if placed and by_template else "in config order, as no template is named"
        )
        self._record(workload, "Normal", "Nominated", f"{some(workers, 5)}, {basis}")

    async def _follow_up(self, key: Ref, step: DispatchStep, now: float) -> None:
        wait, reminder = step.wait, now + _REMIND_SECONDS if step.wait else None
        if wait and wait.reason == Reason.UNDECIDED and step.keep:
            overdue = self._undecided_since.setdefault(key, now) + PATIENCE_SECONDS
            if now < overdue:
                wait, reminder = None, overdue
            else:
                await self._confirm(step.keep)
        else:
            self._undecided_since.pop(key, None)
        self._report(key, step.workload, wait)
        self._queue.add_at(key, min(filter(None, (step.deadline, reminder)), default=None))

    async def _confirm(self, placed: Placed) -> None:
        """A Placement that was made and deleted while the watch was down is never reported gone."""
        try:
            await self._client.get(names.PLACEMENT, *placed.ref)
        except NotFound:
            self._cache.take(names.PLACEMENT, placed.ref, None)

    def _report(self, key: Ref, workload: Workload | None, wait: Wait | None) -> None:
        is_news = wait and key not in self._waiting[wait.reason]
        for jobs in self._waiting.values():
            jobs.discard(key)
        if wait and workload:
            self._waiting[wait.reason].add(key)
            self._record(
                workload, "Warning", *wait, level=logging.INFO if is_news else logging.DEBUG, standing=not is_news
            )

    def _record(
        self,
        workload: Workload,
        type_: str,
        reason: str,
        message: str,
        level: int = logging.INFO,
        *,
        standing: bool = False,
    ) -> None:
        reference = workload.reference | {"namespace": workload.ref.namespace}
        self._recorder.record(reference, type_, str(reason), clip(message), standing=standing)
        log.log(level, "%s: %s: %s", workload.ref, reason, clip(message))
