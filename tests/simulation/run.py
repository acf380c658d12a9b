"""Plays seeded histories against the manual's promises, and shrinks one that breaks them.

python -m tests.simulation.run SEEDS [FIRST]
"""

import gc
import json
import sys
from multiprocessing import Pool

from placement.api import names
from placement.api.names import Ref
from placement.hub import offline
from tests.simulation.faulty_hub import FaultyHub
from tests.simulation.history import draw
from tests.simulation.promises import MISSING, Promises
from tests.simulation.secrecy import leak_of

LONG_ENOUGH = 10_000


def play(events_for):
    """Returns the events that were played, and the promise that they broke, if any."""
    hub, played = FaultyHub(Promises()), []
    try:
        for event in events_for(hub):
            played.append(event)
            _play_event(hub, *event)
        _come_to_rest(hub)
    except AssertionError as error:
        return played, str(error).splitlines()[0]
    except Exception as error:
        return played, f"{type(error).__name__}: {error}"
    return played, None


def _play_event(hub, verb, *arguments):
    if verb != "edit" or hub.armed or hub.deadlines or hub.watcher.changed_at > hub.now - MISSING:
        getattr(hub, verb)(*arguments)
        return
    # A plan takes the files for settled, so it is held to the scheduler where the fleet has been still for a while.
    before = dict(hub.objects)
    hub.edit(*arguments)
    key = names.PLACEMENT, Ref("fleet", arguments[0])
    _agree_with_plan(
        hub, before | {key: before[key] | {field: hub.objects[key][field] for field in ("spec", "metadata")}}
    )


def _come_to_rest(hub):
    hub.armed = None
    hub.advance(LONG_ENOUGH)
    assert not hub.deadlines or min(hub.deadlines.values()) > hub.now + MISSING, "rest: unchanging input keeps moving"
    before = _outcome(hub)
    hub.recheck()
    assert _outcome(hub) == before, "rest: a change or a deadline was missed"
    _agree_with_plan(hub, hub.objects)


def _outcome(hub):
    """All that is stored, but for why room is short: room that others take wakes nobody, as it changes no decision."""

    def told(status):
        return [
            it["status"]
            if it["reason"] == "NoRoomForEdit" or (it["reason"].startswith("NotEnough") and "demand" in status)
            else it
            for it in status["conditions"]
        ]

    def guarded(status):  # a plain size is brought up to date only along with another write
        return [it for it in status.get("inventories", ()) if it.keys() != {"namespace", "size"}]

    placements = {
        key: obj["status"] for key, obj in hub.objects.items() if key[0] == names.PLACEMENT and "status" in obj
    }
    return hub.objects | {
        key: status | {"conditions": told(status), "inventories": guarded(status)} for key, status in placements.items()
    }


def _agree_with_plan(hub, objects):
    for ref, step in offline.settle(offline.hub_of(objects.values()), hub.now).items():
        planned = step.layout.decision if step.layout else step.before
        shares = {cluster: planned.replicas.get(cluster) for cluster in planned.clusters}
        assert shares == hub.watcher.diaries[ref].shares, f"plan: differs from the scheduler for {ref.name}"


def shrink(events, broken):
    """Leaves out events, objects and fields for as long as the same promise breaks."""

    def breaks(tried):
        return (play(lambda hub: tried)[1] or "").partition(":")[0] == broken.partition(":")[0]

    while smaller := next(filter(breaks, _smaller(events)), None):
        events = smaller
    return events, play(lambda hub: events)[1]


def _smaller(events):
    (_, objects), *rest = events
    yield from ([events[0], *rest[:at], *rest[at + 1 :]] for at in reversed(range(len(rest))))
    yield from ([("start", objects[:at] + objects[at + 1 :]), *rest] for at in reversed(range(1, len(objects))))
    for at, obj in enumerate(objects):
        for name in obj["spec"] if obj["kind"] == "Placement" else ():
            spec = {field: value for field, value in obj["spec"].items() if field != name}
            yield [("start", [*objects[:at], obj | {"spec": spec}, *objects[at + 1 :]]), *rest]


def failure_of(seed):
    """None, or a report with the seed and a shrunk history."""
    events, broken = play(lambda hub: draw(seed, hub))
    if broken is None:
        return leak_of(seed) if seed % 10 == 0 else None
    events, broken = shrink(events, broken)
    lines = [f"start {_brief(obj)}" for obj in events[0][1]]
    lines += [" ".join([verb, *map(_brief, arguments)]) for verb, *arguments in events[1:]]
    return "\n  ".join([f"seed {seed}: {broken}", *lines])


def _brief(value):
    if isinstance(value, list):
        return f"[{', '.join(map(_brief, value))}]"
    if not (isinstance(value, dict) and "kind" in value):
        return json.dumps(value)
    metadata, status = value["metadata"], value.get("status", {}) if value["kind"] != "Placement" else {}
    fields = (
        {name: metadata[name] for name in ("labels", "deletionTimestamp") if metadata.get(name)}
        | value.get("spec", {})
        | status
    )
    fields |= {"conditions": [it["status"] for it in status["conditions"]]} if "conditions" in status else {}
    fields.pop("clusterManager", None)
    return f"{value['kind']} {metadata.get('namespace', '')}/{metadata['name']} {json.dumps(fields)}"


def main(count, first=0):
    failures = 0
    gc.freeze()
    gc.set_threshold(50_000)
    with Pool() as pool:
        for done, report in enumerate(pool.imap(failure_of, range(first, first + count), chunksize=20), 1):
            failures += report is not None
            if report or done % 5000 == 0:
                print(report or f"{done} seeds", flush=True)
    print(f"{count} seeds from {first}: {failures} failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
