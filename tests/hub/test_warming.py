"""Work that is done ahead of a step, in pieces, never changes what the step decides."""

import pytest

from placement.api import names
from placement.api.names import Ref
from placement.engine.capacity.account import Account
from placement.hub import offline
from tests.support.demands import cluster, job, named, reported
from tests.support.objects import placement, profile
from tests.support.world import START, World

NAMES = [f"c{number:03}" for number in range(350)]
MINE, RIVAL = Ref("fleet", "p"), Ref("fleet", "first-in-line")
FLEETS = {
    "stated": lambda name, gpus: cluster(name, gpus),
    "reported": lambda name, gpus: [profile(name), reported(name, gpus)],
}


def hub_with_two_large_clusters(make):
    fleet = [obj for name in NAMES for obj in make(name, {"c000": 16, "c349": 8}.get(name, 1))]
    mine = job(gpus=8, prefer=[{"strategy": "MostFree"}])
    return offline.hub_of([*fleet, mine, job(RIVAL.name, gpus=16, select=[named("c000")])])


@pytest.mark.parametrize("make", FLEETS.values(), ids=FLEETS)
def test_no_piece_opens_more_than_half_of_the_accounts(make, monkeypatch):
    hub, opened, most, begin = hub_with_two_large_clusters(make), [], 0, Account.__init__
    monkeypatch.setattr(Account, "__init__", lambda self, *given: opened.append(begin(self, *given)))
    for _ in hub.warm_up(MINE):
        most = max(most, len(opened))
        opened.clear()
    assert hub.step(MINE, START).result.decision.clusters == {Ref("fleet", "c000")}
    assert 0 < most <= len(NAMES) / 2
    assert len(opened) <= most, "the step itself is a piece too"


@pytest.mark.parametrize("make", FLEETS.values(), ids=FLEETS)
@pytest.mark.parametrize("change", ["a rival takes it", "it shrinks", "it is deleted"])
def test_room_that_goes_between_any_two_pieces_is_not_promised(make, change):
    for moment in range(len(list(hub_with_two_large_clusters(make).warm_up(MINE)))):
        hub = hub_with_two_large_clusters(make)
        for piece, _ in enumerate(hub.warm_up(MINE)):
            if piece == moment and change == "a rival takes it":
                assert offline.take_step(hub, RIVAL, START).writes
            elif piece == moment and change == "it shrinks":
                offline.load(hub, make("c000", 1))
            elif piece == moment:
                hub.take(names.PROFILE, Ref("fleet", "c000"), None)
        assert hub.step(MINE, START).result.decision.clusters == {Ref("fleet", "c349")}


@pytest.mark.parametrize("make", FLEETS.values(), ids=FLEETS)
def test_changes_that_are_worked_off_in_pieces_wake_the_same_placements(make):
    def woken(in_pieces):
        jobs = [job(name, gpus=2, select=[named(name)]) for name in NAMES[::70]]
        hub = World(*(obj for name in NAMES for obj in make(name, 2)), *jobs).hub
        offline.load(hub, [obj for name in NAMES for obj in make(name, 3 if name == "c070" else 1)])
        if in_pieces:
            assert len(list(hub.work_off_changes())) >= 3
        return hub.take_woken()

    assert woken(in_pieces=True) == woken(in_pieces=False)
    assert {ref.name for ref in woken(in_pieces=True)} >= {"c000", "c140", "c210", "c280"}


def test_no_wake_up_is_lost_when_callers_take_turns_and_placements_go():
    wanting = [placement(name, select=[named(name, "new")]) for name in NAMES[:6]]
    hub = World(*map(profile, NAMES[:6]), *wanting).hub
    offline.load(hub, [profile("new")])
    first, second = hub.work_off_changes(), hub.work_off_changes()
    assert [next(caller) for caller in (first, second, first)] == [None] * 3
    first.close()
    hub.take(names.PLACEMENT, Ref("fleet", "c005"), None)
    assert hub.has_changes
    assert {ref.name for ref in hub.take_woken()} == set(NAMES[:6])
    assert not hub.has_changes


def test_slices_that_were_read_ahead_are_read_again_once_one_has_changed():
    hub = World(*map(profile, NAMES), placement("p")).hub
    list(hub.warm_up(MINE))
    lost = list(hub.slices.of(MINE))[-1].ref
    hub.take(names.DECISION, lost, None)
    assert [(write.verb, write.name) for write in hub.step(MINE, START).writes] == [("create", lost.name)]


def test_a_spec_that_was_read_ahead_is_read_again_once_it_has_changed():
    world = World(*map(profile, NAMES), placement("p"))
    list(world.hub.warm_up(MINE))
    world.edit(select=[named(*NAMES[:-1])])
    assert world.chosen() == NAMES[:-1]
