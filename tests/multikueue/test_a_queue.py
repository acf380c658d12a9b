"""A whole queue in virtual time, on workers that admit whatever fits and preempt lower priorities."""

import random
from typing import NamedTuple

from tests.multikueue import kueue
from tests.multikueue.test_room import ROUND, fleet, submit
from tests.support.demands import GPU


class Job(NamedTuple):
    at: int
    gpus: int
    priority: int
    seconds: int


def draw(seed):
    pick = random.Random(seed).choice
    backlog = [Job(at, pick([1, 1, 2, 4, 8]), pick([10, 100]), pick(range(20, 60))) for at in range(0, 48, 3)]
    return {f"j{number}": job for number, job in enumerate([*backlog, Job(50, 8, 1000, 30), Job(70, 4, 1000, 30)])}


def play(jobs, manager=None):
    """Without a manager, every job is nominated on every worker. Gives each job's start, and its worker and end."""
    waiting, running, started, ended, now = [], {}, {}, {}, 0

    def admit(name, worker):
        job, there = jobs[name], [other for other, (at, _) in running.items() if at == worker]
        lower = sorted((it for it in there if jobs[it].priority < job.priority), key=lambda it: -jobs[it].priority)
        if sum(jobs[it].gpus for it in there if it not in lower) + job.gpus > 8:
            return False
        while sum(jobs[it].gpus for it in there) + job.gpus > 8:
            there.remove(victim := lower.pop())
            del running[victim]
            waiting.append(victim)
            if manager:
                manager.move(kueue.preempted, "AdmissionCheck", name=victim)
                manager.move(kueue.released, name=victim)
                assert manager.nominated(victim) == []
                again = kueue.reserved(manager.now, 1, jobs[victim].gpus, {GPU: jobs[victim].gpus})
                manager.apply(manager.workload(victim) | {"status": again})
        running[name] = worker, now + job.seconds
        started.setdefault(name, now)
        waiting.remove(name)
        if manager:
            manager.move(kueue.admitted, worker, name=name)
        return True

    while len(ended) < len(jobs):
        for name in [name for name, (_, end) in running.items() if end <= now]:
            ended[name] = running.pop(name)
            if manager:
                manager.move(kueue.finished, name=name)
        for name in (name for name, job in jobs.items() if job.at == now):
            waiting.append(name)
            if manager:
                submit(manager, name, jobs[name].gpus, priority=jobs[name].priority)
        for name in sorted(waiting, key=lambda it: (-jobs[it].priority, jobs[it].at)):
            any(admit(name, worker) for worker in (manager.nominated(name) if manager else "ba"))
        now += 1
        if manager:
            manager.advance(1)
    return started, ended


def test_a_mixed_queue_ends_as_soon_as_if_every_worker_had_every_job():
    jobs = draw(1)
    (started, ended), (started_alone, ended_alone) = play(jobs, fleet()), play(jobs)
    assert max(end for _, end in ended.values()) <= 1.1 * max(end for _, end in ended_alone.values())
    assert all(started[name] <= started_alone[name] + ROUND for name, job in jobs.items() if job.priority == 1000)
