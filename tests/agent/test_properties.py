from placement.agent.registration import with_properties


def test_the_agent_changes_only_the_properties_that_it_published():
    theirs = {"name": "gpus", "value": "8", "lastObservedTime": "2026-01-01T00:00:00Z"}
    found = [{"metadata": {"name": name}, "spec": {"value": "x"}} for name in ("gpus", "zone")]
    status = with_properties({"properties": [theirs]}, found, 0)
    assert [(each["name"], each["value"]) for each in status["properties"]] == [("gpus", "8"), ("zone", "x")]
    assert with_properties(status, found, 60) == status
    assert with_properties(status, [], 60) == {"properties": [theirs], "conditions": []}
