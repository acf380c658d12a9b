import asyncio
from collections import Counter

from placement.api import names
from placement.decisions.slices import Slice
from placement.kube.informer import Informer
from tests.support.demands import GPU, cluster, job
from tests.support.live import Live, condition
from tests.support.proxy import Answer, LoseResponse
from tests.support.schedulers import SchedulerProcess, scheduling
from tests.support.waiting import eventually, running


class Auditor:
    """Adds up the slices after every write."""

    def __init__(self, live):
        self.slices, self.most = {}, Counter()
        self.informer = Informer(live.client, names.DECISION, self._count, namespace=live.namespace)

    @property
    def promised(self):
        return Counter(ref.name for each in self.slices.values() for ref in each.clusters)

    def _count(self, change):
        if change.obj:
            self.slices[change.key[1]] = Slice.read(change.obj)
        else:
            del self.slices[change.key[1]]
        self.most |= self.promised


async def ready_counts(live):
    placements = await live.client.list(names.PLACEMENT, live.namespace)
    return Counter(condition(each).get("status") for each in placements)


async def test_two_hundred_at_once_against_room_for_150_give_150_through_a_crash(hub, client, namespace):
    live, flags = Live(client, namespace), ["--namespace", namespace, "--no-leader-elect"]
    for name in "abc":
        await asyncio.gather(*map(live.create, cluster(name, 50, namespace)))
    auditor = Auditor(live)
    async with running(auditor.informer.run()):
        with SchedulerProcess(hub, hub.kubeconfig, *flags) as doomed:
            await doomed.ready()
            creating = asyncio.gather(*(live.create(job(f"p{it}", namespace=namespace)) for it in range(200)))
            await eventually(lambda: auditor.promised.total() >= 75)
        await creating
        async with scheduling(hub.kubeconfig, namespace):

            async def all_answered():
                return await ready_counts(live) == {"True": 150, "False": 50} and len(auditor.slices) == 200

            await eventually(all_answered, timeout=60)
    assert auditor.promised == auditor.most == dict.fromkeys("abc", 50)


async def test_preemption_under_failing_writes_never_promises_twice(proxy, client, namespace):
    live = Live(client, namespace)
    await asyncio.gather(*map(live.create, cluster("a", 10, namespace)))
    auditor = Auditor(live)
    async with running(auditor.informer.run()), scheduling(proxy.kubeconfig, namespace):
        await asyncio.gather(*(live.create(job(f"low{it}", namespace=namespace)) for it in range(10)))
        await eventually(lambda: auditor.promised["a"] == 10)
        for seed, fault in enumerate([Answer(409), LoseResponse()]):
            proxy.add(fault, when=lambda seen: seen.is_write and "events" not in seen.path, probability=0.2, seed=seed)
        urgent = {"priority": 5, "preemption": "LowerPriority", "namespace": namespace}
        await asyncio.gather(*(live.create(job(f"high{it}", **urgent)) for it in range(6)))
        for it in range(6):
            await live.decided(f"high{it}", ["a"])
        await live.delete(names.PLACEMENT, "high0")
        await eventually(lambda: "high0-0" not in auditor.slices and auditor.promised["a"] == 10)
    assert auditor.most["a"] == 10
    assert "Preempted" in {reason for _, reason in await live.events()}
    assert GPU in auditor.slices["high1-0"].part.demand
