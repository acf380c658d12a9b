"""What the agent makes of conditions and of excerpts, and how bookings share what they have in common."""

import pytest

from placement.agent.bookings.phases import Phase, read_phase
from placement.agent.bookings.shares import Budget, Seats, landed_of
from placement.agent.bookings.wants import Want, Wants
from placement.api.demand import Replica
from placement.api.names import Ref
from placement.decisions.excerpts import Ask, render

ACCEPTED = "Accepted", "True", "Accepted"
ADDED = "Provisioned", "True", "CapacityIsProvisioned"
FOUND = "Provisioned", "True", "CapacityIsFound"
NOT_FOUND = "Provisioned", "False", "CapacityIsNotFound"
RAN_OUT = "BookingExpired", "True", "CapacityReservationTimeExpired"
TAKEN_UP = [(ACCEPTED, Phase.WAITING)]

# Each condition in the order that a real Cluster Autoscaler added it, and what the request then means.
RECORDED = {
    "an unknown class": [],
    "nodes are added, or never start": [*TAKEN_UP, (ADDED, Phase.PROVISIONED), (RAN_OUT, Phase.LAPSED)],
    "other pods take the room": [*TAKEN_UP, (FOUND, Phase.PROVISIONED), (RAN_OUT, Phase.LAPSED)],
    "too big, or in two node groups": [*TAKEN_UP, (NOT_FOUND, Phase.WAITING)],
    "no template": [(("Failed", "True", "FailedToCreatePods"), Phase.FAILED)],
    "a check without retries": [*TAKEN_UP, (("Failed", "True", "CapacityIsNotFound"), Phase.FAILED)],
    "annotated pods bind": [
        *TAKEN_UP,
        (ADDED, Phase.PROVISIONED),
        (("BookingExpired", "True", "CapacityBookingConsumed"), Phase.CONSUMED),
    ],
    "the template is deleted": [
        *TAKEN_UP,
        (ADDED, Phase.PROVISIONED),
        (("Failed", "True", "FailedToBookCapacity"), Phase.FAILED),
    ],
}


def phase_of(*conditions):
    return read_phase(
        {"status": {"conditions": [dict(zip(("type", "status", "reason"), it, strict=True)) for it in conditions]}}
    )[0]


@pytest.mark.parametrize("story", RECORDED)
def test_each_recorded_sequence_is_read_at_every_step(story):
    conditions = [condition for condition, _ in RECORDED[story]]
    phases = [phase_of(*conditions[:length]) for length in range(len(conditions) + 1)]
    assert phases == [Phase.UNANSWERED, *(phase for _, phase in RECORDED[story])]


def test_a_revocation_outranks_an_expiry_and_a_false_condition_ends_nothing():
    assert phase_of(ADDED, RAN_OUT, ("CapacityRevoked", "True", "CapacityRevoked")) == Phase.FAILED
    assert phase_of(("Failed", "False", "NotYet"), NOT_FOUND) == Phase.WAITING


HERE, WEB = Ref("fleet", "here"), Ref("shop", "web")


def replica(cpu=1, **more):
    return Replica.model_validate({"requests": {"cpu": cpu}, "provision": True, **more})


def excerpt(share, name="web"):
    return render("shop", HERE, {name: share and Ask(name, share, replica().per_replica)})


def shares(wants, now=0):
    stated, lingering = wants.current({WEB}, now)
    return [want.replicas for want in stated.values()], list(lingering)


def test_a_withdrawn_booking_ends_after_a_while_of_seeing_the_hub_even_if_the_excerpt_goes():
    wants = Wants(5)
    wants.take(excerpt(3))
    wants.take(excerpt(None))
    wants.drop("shop")
    assert shares(wants, 0) == ([], [WEB])
    wants.interrupt()
    assert [shares(wants, now)[1] for now in (100, 104, 105)] == [[WEB], [WEB], []]


def test_a_withdrawal_can_be_taken_back():
    wants = Wants(5)
    wants.take(excerpt(None))
    assert shares(wants, 0) == ([], [WEB])
    wants.take(excerpt(3))
    assert shares(wants, 100) == ([3], [])


@pytest.mark.parametrize("case", ["not written yet", "deleted", "late"])
def test_a_booking_that_no_excerpt_mentions_is_left_alone_for_a_day(case):
    wants = Wants(5)
    if case == "deleted":
        wants.take(excerpt(3))
        wants.drop("shop")
    elif case == "late":
        wants.take(excerpt(None, "other"))
    assert [shares(wants, now)[1] for now in (0, 86399, 86400)] == [[WEB], [WEB], []]


def test_an_edited_or_copied_excerpt_is_not_believed_and_releases_nothing():
    wants, edited, copied = Wants(5), excerpt(3), excerpt(3)
    edited["metadata"]["annotations"] = {
        key: text.replace(":3", ":300") for key, text in edited["metadata"]["annotations"].items()
    }
    copied["metadata"]["namespace"] = "elsewhere"
    wants.take(edited)
    wants.take(copied)
    assert shares(wants)[0] == []
    wants.take(excerpt(3))
    wants.take(edited)
    assert shares(wants)[0] == [3]


def want(name, replicas, key="web", **shape):
    return Want(Ref("shop", name), key, replica(**shape), replicas)


def test_placements_with_one_key_share_its_pods():
    assert list(landed_of([want("b", 4), want("a", 2)], lambda *_: 5).items()) == [
        (Ref("shop", "a"), 2),
        (Ref("shop", "b"), 3),
    ]


def test_two_bookings_never_count_the_same_room():
    pools = [{"name": name, "labels": {"pool": name}, "nodes": [{"count": 2, "free": {"cpu": 4}}]} for name in "xy"]
    seats = Seats(lambda: {"pools": pools})
    seats.seat(want("a", 1, cpu=4, nodeSelector={"pool": "x"}), 1)
    assert [seats.taken_from(want("b", 1, cpu=2, nodeSelector={"pool": name})) for name in "xy"] == [2, 0]


def test_caps_hold_for_all_bookings_together():
    budget, first, second = Budget({"pods": 10, "cpu": "12"}), want("a", 4, cpu=2), want("b", 9, cpu="100m")
    budget.enter(first, 4)
    assert (budget.allowance(first), budget.allowance(second)) == ((6, "cpu"), (6, "pods"))
    budget.forget(first.placement)
    assert budget.allowance(second) == (10, "pods")
