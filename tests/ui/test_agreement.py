"""The page says what `explain` and `plan` say: from files, and of a hub that it follows through random histories."""

import os
import random
from copy import deepcopy

import pytest

from placement.api import names
from placement.api.maintenance import Maintenance
from placement.api.names import Ref
from placement.api.times import format_time
from placement.cli.inputs import Inputs, from_files
from placement.cli.preview import Suppositions, preview
from placement.cli.tainting import cordoned, uncordoned
from placement.hub import what_if
from placement.hub.explanation import explanation_of
from placement.hub.moves import is_unsatisfied
from placement.hub.offline import as_written, hub_of, settle
from placement.ui import answers
from placement.ui.copy import Copy
from placement.ui.rows import Rows
from tests.simulation.faulty_hub import FaultyHub
from tests.simulation.history import draw
from tests.simulation.promises import Promises
from tests.support import objects
from tests.support.commands import EXAMPLES, run
from tests.support.world import START
from tests.ui.pages import members

SEEDS = range(int(os.environ.get("SEEDS", "12")))


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(what_if, "_LEAST_PART", 1)


def page_says(copy, trouble, clusters, now):
    """In parts, each on a twin, as the server asks forked ones."""
    found, twin = {}, copy()
    rows = Rows(twin)
    list(rows.refresh(now, set()))
    for part in what_if.divide(twin.hub, clusters, 3):
        found |= answers.what_if(copy(), trouble, set(clusters), rows.numbers, now, twin.hub.placements.keys() - part)
    refs = {number: ref for ref, number in rows.numbers.items()}
    moves = {
        (name, move["change"], refs[number])
        for name, outcome in found.items()
        for move in outcome["moves"]
        for number in members(move["clusters"])
        if move["change"] != "stay"
    }
    return moves, {name for name, outcome in found.items() if outcome["unsatisfied"]}


def plan_says(stored, trouble, clusters, now):
    inputs, named = Inputs("fleet", dict(stored)), list(map(str, clusters))
    if trouble == "drain":
        inputs.before = as_written(stored, settle(hub_of(stored.values()), now))
        inputs.objects = dict(inputs.before)
        for ref in clusters:
            member = uncordoned(stored.get((names.MEMBER, ref)) or objects.member(*ref[::-1]), keys=[names.DRAIN_TAINT])
            inputs.objects[names.MEMBER, ref] = cordoned(member, names.DRAIN_TAINT, Maintenance(at=format_time(86400)))
    review = preview(
        inputs, Suppositions(named * (trouble == "deletion"), named * (trouble == "outage"), None), now, None
    )
    moves = [it for it in review.moves if it.change != "due" and not it.why.startswith("as without the change")]
    unsatisfied = {str(ref) for ref, step in review.steps.items() if is_unsatisfied(step)}
    return {(str(it.placement), it.change, it.cluster) for it in moves}, unsatisfied


def check_what_if(chance, copy, stored, now):
    if profiles := sorted(ref for kind, ref in stored if kind == names.PROFILE):
        trouble = chance.choice(["outage", "drain", "deletion"])
        clusters = chance.sample(profiles, chance.randint(1, len(profiles) // 2 + 1))
        assert page_says(copy, trouble, clusters, now) == plan_says(stored, trouble, clusters, now), (trouble, clusters)


def check_cells(copy, step_of, now):
    """Against the whole table that `explain` prints."""
    for placement in copy.hub.placements:
        whole = explanation_of(step_of(placement)).as_json()
        for cluster in {*copy.hub.inventory.clusters, *(Ref(it["namespace"], it["name"]) for it in whole["clusters"])}:
            answer = answers.why(copy, placement, cluster, now)
            expected = [it for it in whole["clusters"] if (it["namespace"], it["name"]) == cluster]
            assert (answer["ready"], answer["clusters"]) == (whole["ready"], expected)


def replayed(changes):
    copy = Copy()
    for key, obj in changes:
        copy.take(*key, obj)
    return copy


@pytest.mark.parametrize("seed", SEEDS)
def test_while_the_hub_changes(seed):
    world, chance, copy, seen, changes = FaultyHub(Promises()), random.Random(seed), Copy(), {}, []
    for verb, *arguments in draw(seed, world):
        if verb == "fault":
            continue
        getattr(world, verb)(*arguments)
        stored, now = deepcopy(world.objects), world.now
        for key in [*stored, *(key for key in seen if key not in stored)]:
            if stored.get(key) != seen.get(key):
                changes.append((key, stored.get(key)))
                copy.take(*key, stored.get(key))
        seen, fresh = stored, hub_of(stored.values())
        check_cells(copy, lambda ref, fresh=fresh, now=now: fresh.preview(ref, now), now)
        # `plan` would add what the scheduler has yet to do, such as the end of a pause after a deletion.
        if all(it.status == stored[names.PLACEMENT, ref].get("status") for ref, it in settle(fresh, now).items()):
            check_what_if(chance, lambda: replayed(changes), stored, now)


@pytest.mark.parametrize("seed", SEEDS)
def test_from_files(seed):
    _, made = next(draw(seed, None))
    stored = {(names.kind_of(obj), Ref.of(obj)): obj for obj in made if obj["kind"] != "WorkloadReport"}
    check_cells(Copy.decided(stored, START), settle(hub_of(stored.values()), START).get, START)
    check_what_if(random.Random(seed), lambda: Copy.decided(stored, START), stored, START)


def test_every_cell_of_an_example_that_competes_for_room_reads_as_the_command_prints_it():
    copy = Copy.decided(from_files([str(EXAMPLES)], None).objects, START)
    printed = run("explain", "research/gpu-training", "-f", EXAMPLES, "--now", format_time(START), "-o", "json").json()
    cells = [
        answers.why(copy, Ref.parse(printed["placement"]), Ref(it["namespace"], it["name"]), START)
        for it in printed["clusters"]
    ]
    assert [cell["clusters"][0] for cell in cells] == printed["clusters"] != []
