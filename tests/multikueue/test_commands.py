"""What the commands say of a Workload's Placement."""

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.bridges.multikueue.kueue import WORKER
from placement.cli.kueue_jobs import jobs_on
from placement.cli.summary import summary_row
from tests.multikueue import kueue
from tests.multikueue.virtual import Manager
from tests.support import objects
from tests.support.commands import EXAMPLES, run, write


@pytest.fixture
def manager():
    manager = Manager(kueue.template(prefer=[{"property": "cost", "order": "Lowest"}]))
    manager.submit()
    return manager


async def held_on(manager, name):
    class Client:
        async def list(self, kind):
            return list(map(kueue.worker, "abcd")) if kind == WORKER else [manager.workload()]

    return " ".join((await jobs_on(Client(), Ref("fleet", name), manager.placements())).values())


async def test_a_drain_is_held_by_a_nomination_that_has_left_the_decision(manager):
    assert "still nominated" in await held_on(manager, "a")
    manager.apply(objects.member("a", taints=[{"key": names.DRAIN_TAINT, "effect": "NoExecute"}]))
    assert manager.decision() == ["b"]
    assert "still nominated" in await held_on(manager, "a")
    assert not await held_on(manager, "d")


async def test_drain_and_status_say_that_an_admitted_job_runs(manager):
    manager.move(kueue.admitted, "a")
    assert "a Kueue job runs there" in await held_on(manager, "a")
    assert not await held_on(manager, "b")
    assert summary_row(manager.placement())[-1] == "Kueue's Workload w was admitted and runs there"


async def test_a_drain_sees_a_job_without_a_template():
    manager = Manager(round_size=1)
    manager.submit(template=None)
    assert ("still nominated" in await held_on(manager, "a"), await held_on(manager, "b")) == (True, "")
    manager.move(kueue.admitted, "a")
    assert "a Kueue job runs there" in await held_on(manager, "a")


def test_explain_takes_the_name_of_the_workload(manager, tmp_path):
    result = run("explain", "w", "-f", write(tmp_path / "hub.yaml", manager.placement()))
    assert result.out.startswith("team/kueue-w-")


def test_the_examples_workers_have_room_for_memory(tmp_path):
    demand = {"replicas": 2, "requests": {"cpu": "1", "memory": "256Mi"}}
    job = write(tmp_path / "job.yaml", objects.placement("job", "analytics", count=1, demand=demand))
    assert run("plan", "-f", EXAMPLES / "multikueue/inventory.yaml", "-f", job, "--strict").status == 0
