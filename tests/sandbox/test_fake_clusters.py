from placement.api import names
from placement.sandbox.fake_clusters import FAKE_LABEL, add_fake_clusters, fake_profile


async def test_fake_clusters_are_stored_with_their_status(client, namespace):
    await add_fake_clusters(client, namespace, 40)
    stored = {each["metadata"]["name"]: each for each in await client.list(names.PROFILE, namespace)}
    expected = {f"fake-{number}": fake_profile(namespace, number)["status"] for number in range(1, 41)}
    assert {name: each["status"] for name, each in stored.items()} == expected
    assert len({each["metadata"]["labels"]["region"] for each in stored.values()}) > 3


def test_a_number_always_gives_the_same_cluster():
    labels = {FAKE_LABEL: "true", "env": "prod", "region": "us-east", "provider": "aws"}
    healthy = {"type": "ControlPlaneHealthy", "status": "True", "reason": "Fake", "message": ""}
    assert fake_profile("fleet", 4) == {
        "metadata": {"namespace": "fleet", "name": "fake-4", "labels": labels},
        "spec": {"clusterManager": {"name": "sandbox"}},
        "status": {
            "version": {"kubernetes": "v1.31.6"},
            "properties": [{"name": "gpus", "value": "64"}, {"name": "gpu-hour-cost", "value": "2.92"}],
            "conditions": [healthy | {"lastTransitionTime": "2026-01-01T00:00:00Z"}],
        },
    }
