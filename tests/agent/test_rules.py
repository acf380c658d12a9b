"""One booking, in virtual time."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from placement.agent.bookings.phases import Phase
from placement.agent.bookings.rules import CapacityRequest, Facts, Policy, Progress, advance, resumed
from placement.agent.bookings.wants import Want
from placement.api.demand import Replica
from placement.api.names import Ref


def replica(cpu=1):
    return Replica.model_validate({"requests": {"cpu": cpu}, "provision": True})


class Story:
    """Carries out each step as the agent does, and wakes only when the step says to."""

    def __init__(self, replicas=4, placeholders=False):
        self.want = Want(Ref("shop", "web"), "web", replica(), replicas)
        self.facts, self.placeholders = Facts(landed=0, room=0, allowance=1000), placeholders
        self.now, self.progress, self.holds, self.orders = 1000.0, None, [], []
        self.look()

    @property
    def state(self):
        return self.progress.state

    @property
    def held(self):
        return [hold.count for hold in self.holds]

    def look(self, **facts):
        self.facts = self.facts._replace(**facts)
        missing = max(0, self.want.replicas - self.facts.landed)
        self.facts = self.facts._replace(waiting=min(self.facts.waiting, missing))
        step = advance(self.want, self.progress, self.holds, self.facts, Policy(), self.now)
        trimmed, self.progress, self.wake_at = dict(step.trim), step.progress, step.wake_at
        self.holds = [replace(it, count=it.count - trimmed.get(it, 0)) for it in self.holds if it not in step.release]
        self.placeholders |= step.ignored
        for count in step.order:
            self.orders.append(count)
            self.progress = done = replace(self.progress, owed=False)
            record = self.want.placement, self.want.shape, done.replicas, done.asked_at, done.renewals, self.now
            phase = Phase.WAITING if self.placeholders else Phase.UNANSWERED
            self.holds.append(CapacityRequest(str(len(self.orders)), *record, self.placeholders, count, phase))
        return self.look() if step.order else self

    def answer(self, phase, detail="", **facts):
        self.holds = [replace(hold, phase=phase, detail=detail) for hold in self.holds]
        return self.look(**facts)

    def booked(self):
        return self.answer(Phase.PROVISIONED, room=self.want.replicas - self.facts.landed)

    def ask(self, **changes):
        self.want = replace(self.want, **changes)
        return self.look()

    def wait(self, seconds):
        end = self.now + seconds
        while self.wake_at is not None and self.wake_at <= end:
            assert self.wake_at > self.now
            self.now = self.wake_at
            self.look()
        self.now = end
        return self

    def restart(self):
        reported = Progress(self.state, self.progress.replicas, self.progress.since, self.progress.message)
        self.progress = resumed(reported, self.holds)
        return self.look()


def test_booked_takes_both_ready_nodes_and_a_hold():
    assert Story().answer(Phase.PROVISIONED, room=3).state == "Pending"
    assert Story().answer(Phase.WAITING, room=4).state == "Pending"
    assert Story().answer(Phase.PROVISIONED, room=4).state == "Booked"


@pytest.mark.parametrize("phase", [Phase.WAITING, Phase.PROVISIONED])
def test_without_ready_nodes_it_fails_at_the_timeout(phase):
    story = Story().answer(phase)
    assert story.wait(899).state == "Pending"
    assert (story.wait(1).state, story.held, story.progress.since) == ("Failed", [], 1900)


def test_neither_a_renewal_nor_a_restart_moves_the_deadline():
    story = Story().answer(Phase.PROVISIONED).wait(600).answer(Phase.LAPSED).answer(Phase.PROVISIONED).restart()
    assert (story.orders, story.wait(300).state) == ([4, 4], "Failed")


def test_room_that_nothing_holds_is_no_failure():
    assert Story().answer(Phase.WAITING, room=4).wait(900).state == "Expired"


def test_a_share_that_stays_after_a_failure_is_tried_again_later_each_time():
    story = Story()
    for pause in (300, 600, 1200, 2400, 3600, 3600):
        failed_at = story.answer(Phase.FAILED).progress.since
        assert (story.wait(pause - 1).state, story.progress.since, story.held) == ("Failed", failed_at, [])
        assert (story.wait(1).state, story.held) == ("Pending", [4])


def test_a_failure_keeps_its_time_when_the_share_changes_or_the_agent_restarts():
    story = Story().answer(Phase.FAILED).wait(10).ask(replicas=6).restart()
    assert (story.state, story.progress.since, story.progress.replicas, story.held) == ("Failed", 1000, 6, [])


def test_scaling_up_books_the_difference_and_scaling_down_gives_it_back():
    story = Story().booked().wait(5).ask(replicas=7)
    assert (story.state, story.held) == ("Pending", [4, 3])
    assert (story.booked().ask(replicas=4).held, story.state) == ([4], "Booked")


def test_a_request_shrinks_once_pods_have_paused_in_landing():
    story = Story().booked().look(landed=1, room=3).wait(9).look(landed=2, room=2)
    assert story.wait(9).held == [4]
    assert (story.wait(1).held, story.state, story.progress.renewals) == ([2], "Booked", 0)


def test_placeholders_go_as_pods_land_and_a_preempted_one_is_not_bought_again():
    story = Story(placeholders=True).booked().look(landed=1, room=3)
    assert story.held == [3]
    story.holds = [replace(story.holds[0], count=2)]
    assert story.look().wait(5).look(landed=2, room=2).wait(60).orders == [4]


def test_pods_that_end_are_not_booked_for_again():
    story = Story().booked().look(landed=4).look(landed=0).wait(10_000).restart()
    assert (story.state, story.orders, story.held) == ("Landed", [4], [])


def test_renewals_are_bounded_across_restarts():
    story = Story().booked()
    for _ in range(2):
        assert story.wait(500).answer(Phase.LAPSED).booked().restart().state == "Booked"
    assert (story.answer(Phase.LAPSED).state, story.held, story.orders) == ("Expired", [], [4, 4, 4])
    assert story.look(landed=4).state == "Landed"


def test_placeholders_last_as_long_as_a_request_with_its_renewals():
    story = Story(placeholders=True).booked()
    assert story.wait(1799).state == "Booked"
    assert (story.wait(1).state, story.held) == ("Expired", [])


def test_room_that_other_pods_take_is_booked_again_but_not_for_ever():
    story = Story()
    assert [story.booked().wait(1).look(room=0).state for _ in range(3)] == ["Pending", "Pending", "Expired"]
    assert story.orders == [4, 4, 4]


def test_an_unanswered_request_gives_way_to_placeholders_unless_it_is_only_in_line():
    story = Story().wait(100).look(answered_at=1100)
    assert [hold.placeholders for hold in story.wait(119).holds] == [False]
    assert ([hold.placeholders for hold in story.wait(1).holds], story.progress.renewals) == ([True], 0)


def test_another_shape_replaces_the_hold_and_another_timeout_does_not():
    story = Story().booked().ask(replica=replica().model_copy(update={"provision_timeout_seconds": 5}))
    assert story.orders == [4]
    assert (story.ask(replica=replica(cpu=2)).orders, story.held, story.state) == ([4, 4], [4], "Pending")


def test_over_a_cap_nothing_is_bought():
    story = Story().booked().look(allowance=5).ask(replicas=6)
    assert (story.state, story.orders, story.held) == ("Failed", [4], [])


def test_a_hold_that_was_never_reported_is_adopted():
    story = Story()
    for reported in (None, Progress("Landed", 2, 500)):
        story.progress = resumed(reported, story.holds)
        assert (story.look().state, story.orders) == ("Pending", [4])


EITHER = pytest.mark.parametrize("placeholders", [False, True], ids=["request", "placeholders"])


@EITHER
@pytest.mark.parametrize("pods", [{"waiting": 1}, {"landed": 1}])
def test_the_first_pod_withdraws_all_that_could_buy_and_the_rest_is_asked_for_after_the_last(placeholders, pods):
    story = Story(placeholders=placeholders).look(**pods)
    assert story.held == []
    assert story.wait(9).look(landed=1, waiting=2).wait(9).held == []
    assert (story.wait(1).held, story.state, story.progress.renewals) == ([1], "Pending", 0)


@EITHER
def test_pods_that_come_before_their_share_are_not_booked_for(placeholders):
    story = Story(replicas=1, placeholders=placeholders).booked().look(landed=1, room=0)
    story.facts = story.facts._replace(waiting=2)
    assert (story.ask(replicas=3).wait(800).state, story.orders) == ("Pending", [1])
    assert story.look(landed=3, waiting=0).state == "Landed"


def test_waiting_pods_that_get_no_node_fail_the_booking_and_those_that_go_are_booked_for():
    assert Story().look(waiting=4).wait(900).state == "Failed"
    assert Story().look(waiting=4).wait(60).look(waiting=0).wait(10).held == [4]


def test_pods_that_trickle_in_do_not_put_off_the_rest_until_the_timeout():
    story = Story(replicas=200)
    for pods in range(1, 62):
        story.wait(5).look(waiting=pods)
    assert story.held == [139]


def test_a_placeholder_preempted_beside_one_that_was_deleted_costs_no_renewal():
    story = Story(placeholders=True).booked().look(waiting=1)
    story.holds = [replace(story.holds[0], count=2)]
    assert (story.look(landed=1, waiting=0, room=3).wait(10).held, story.progress.renewals) == ([2, 1], 0)


def test_a_request_that_pods_have_used_does_not_stand_for_growth():
    assert Story().booked().look(landed=2, room=2).ask(replicas=6).wait(10).orders == [4, 4]


def test_a_refused_request_is_halved_only_where_no_one_group_could_serve_it():
    story = Story(replicas=5).answer(Phase.WAITING, "CapacityIsNotFound: later")
    assert story.held == [5]
    assert (story.look(scattered=True).held, story.progress.renewals) == ([3, 2], 0)
    assert story.booked().state == "Booked"


@pytest.mark.parametrize(("replicas", "parts"), [(3, 3), (500, 32)])
def test_the_parts_are_bounded(replicas, parts):
    story = Story(replicas=replicas)
    for _ in range(10):
        story.answer(Phase.WAITING, "CapacityIsNotFound", scattered=True)
    assert (len(story.held), sum(story.held)) == (parts, replicas)


MOVES = st.one_of(
    st.integers(0, 8).map(lambda n: lambda story: story.look(waiting=n)),
    st.just(lambda story: story.answer(Phase.WAITING, "CapacityIsNotFound", scattered=True)),
    st.sampled_from(Phase).map(lambda phase: lambda story: story.answer(phase)),
    st.integers(0, 8).map(lambda n: lambda story: story.look(room=n)),
    st.integers(0, 8).map(lambda n: lambda story: story.look(landed=n)),
    st.integers(0, 8).map(lambda n: lambda story: story.ask(replicas=n)),
    st.sampled_from([1, 10, 200, 700]).map(lambda seconds: lambda story: story.wait(seconds)),
    st.sampled_from([Story.booked, Story.restart]),
)


@given(st.booleans(), st.lists(MOVES, max_size=25))
def test_whatever_happens_no_more_is_bought_than_is_missing_and_nothing_is_held_without_an_end(placeholders, moves):
    story = Story(placeholders=placeholders)
    for move in moves:
        orders = len(story.orders)
        move(story)
        if len(story.orders) > orders or any(hold.may_buy for hold in story.holds):
            assert sum(story.held) <= story.want.replicas - story.facts.landed - story.facts.waiting
        assert story.wake_at if story.state in ("Pending", "Booked") else not story.holds
