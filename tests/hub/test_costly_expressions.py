"""An expression can take seconds over a fleet, so the hub evaluates it only in `prepare`, which can pause."""

import pytest

from placement.api.names import Ref
from placement.engine.fleet import cel
from placement.hub import offline
from tests.support.demands import cluster, job
from tests.support.objects import grant, member, placement, profile
from tests.support.world import START, World

P = Ref("fleet", "p")


@pytest.fixture
def evaluated(monkeypatch):
    evaluate, clusters = cel.Expression._evaluate, []
    monkeypatch.setattr(cel.Expression, "_evaluate", lambda self, it: clusters.append(it.ref) or evaluate(self, it))
    cel._recent_slot.cache_clear()
    return clusters


def not_named(name):
    return [{"cel": f'cluster.name != "{name}"'}]


def left_for_the_step(hub, evaluated):
    list(hub.prepare(P, START))
    evaluated.clear()
    hub.step(P, START)
    return evaluated


def test_a_leader_prepares_those_of_its_followers(evaluated):
    ring = placement("p", affinity=[{"with": "q"}]), placement("q", select=not_named("ring"), affinity=[{"with": "p"}])
    assert left_for_the_step(offline.hub_of([*map(profile, "ab"), *ring]), evaluated) == []


def test_those_of_a_grant_are_prepared(evaluated):
    granted = grant("g", "shared", namespaces=["fleet"], select=not_named("granted"))
    assert left_for_the_step(offline.hub_of([profile("a", "shared"), granted, placement("p")]), evaluated) == []


def test_those_from_before_an_edit_are_prepared(evaluated):
    world = World(*map(profile, "ab"), placement("p", select=not_named("before")))
    edited = world.placement() | {"spec": {"select": not_named("a")}}
    hub = offline.hub_of([*world.objects.values(), edited, profile("c")])
    assert left_for_the_step(hub, evaluated) == []


def test_a_label_that_keeps_changing_costs_one_evaluation_each_time(evaluated):
    expression, steady = cel.compiled('cluster.labels["n"] != "flapping"'), profile("b", labels={"n": "b"})
    hub = offline.hub_of([steady])
    for number in range(300):
        offline.load(hub, [profile("a", labels={"n": str(number)})])
        list(expression.warm(hub.inventory.columns()))
        expression.over(hub.inventory.columns())
    assert (len(evaluated), len(expression._results)) == (301, 256)


def test_finding_whom_a_report_wakes_evaluates_none(evaluated):
    hub = World(*cluster("a", 1), job(gpus=2, select=not_named("woken"))).hub
    offline.load(hub, cluster("b", 1))
    hub.take_woken()
    evaluated.clear()
    offline.load(hub, [member("b", capacity={"nvidia.com/gpu": 2})])
    assert (list(hub.take_woken()), evaluated) == ([P], [])
