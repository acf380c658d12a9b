import time
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from placement.kube import events as recording
from placement.kube.events import BACKLOG, BURST, Recorder
from placement.kube.resource import EVENT
from tests.support.proxy import Answer
from tests.support.waiting import running


@pytest.fixture
def subject(namespace):
    return {"apiVersion": "v1", "kind": "ConfigMap", "namespace": namespace, "name": "n" * 253, "uid": "1"}


async def test_an_event_is_sent_once_and_found_by_its_object(client, namespace, subject):
    recorder = Recorder(client, "tester")
    async with running(recorder.run()):
        for message in ("moved", "moved", "é" * 5000):
            recorder.record(subject, "Normal", "Moved", message)
        await recorder.flush(30)
    selector = ",".join(f"involvedObject.{field}={subject[field]}" for field in ("kind", "namespace", "name", "uid"))
    events = await client.list(EVENT, namespace, field_selector=selector)
    assert [event["message"] for event in events] == ["moved", "é" * 512]


@pytest.mark.parametrize("standing", [False, True])
async def test_an_event_that_failed_can_be_recorded_again(proxy, proxied, subject, standing):
    proxy.add(Answer(500), method="POST", times=1)
    recorder = Recorder(proxied, "tester")
    async with running(recorder.run()):
        for _ in range(2):
            recorder.record(subject, "Warning", "Stuck", "no cluster fits", standing=standing)
            await recorder.flush(30)
    assert [seen.status for seen in proxy.writes()] == [500, 201]


@pytest.fixture
async def repeat(client, namespace, subject, monkeypatch):
    """Records one event some seconds after the last, and gives the count and the two times of day that are stored."""
    recorder, now = Recorder(client, "tester"), 0

    async def after(seconds, **options):
        nonlocal now
        now += seconds
        recorder.record(subject, "Warning", "Removed", "removed a", **options)
        await recorder.flush(30)
        (event,) = await client.list(EVENT, namespace)
        return event["count"], event["firstTimestamp"][11:19], event["lastTimestamp"][11:19]

    monkeypatch.setattr(recording, "time", SimpleNamespace(time=lambda: now, time_ns=time.time_ns))
    async with running(recorder.run()):
        yield after


async def test_a_repeat_raises_the_count_and_the_last_time_also_after_expiry(client, namespace, repeat):
    await repeat(1)
    await repeat(1)
    assert await repeat(1) == (3, "00:00:01", "00:00:03")
    await client.delete_all(EVENT, namespace)
    assert await repeat(1) == (4, "00:00:01", "00:00:04")


async def test_a_flood_of_repeats_is_counted_but_written_seldom(repeat):
    counts = [(await repeat(0))[0] for _ in range(BURST + 2)]
    assert counts[-3:] == [BURST] * 3
    assert await repeat(300) == (BURST + 3, "00:00:00", "00:05:00")


async def test_a_standing_state_counts_only_each_half_hour(repeat):
    assert [(await repeat(seconds, standing=True))[0] for seconds in (0, 1000, 1000)] == [1, 1, 2]


async def test_the_backlog_is_bounded(client, subject):
    before = REGISTRY.get_sample_value("placement_events_dropped_total")
    recorder = Recorder(client, "tester")
    for number in range(BACKLOG + 3):
        recorder.record(subject, "Normal", "Moved", str(number))
    await recorder.flush(0)
    assert REGISTRY.get_sample_value("placement_events_dropped_total") == before + 3
