import json
import re

import pytest

from placement.api import names
from placement.api.argocd_cluster import IN_CLUSTER_SERVER, argo_cluster_of, normalized
from placement.inventory.argocd import profiles_of
from placement.inventory.secrets import read_secret
from tests.inventory.objects import ARN, TOKEN, b64, secret


def found(*secrets, after=None, in_cluster=False, **options):
    existing = after.profiles.values() if after else ()
    return profiles_of(map(read_secret, secrets), "fleet", existing, in_cluster=in_cluster, **options)


def servers(result):
    return {name: argo_cluster_of(it).server for name, it in result.profiles.items()}


def test_a_profile_gives_back_what_the_clusters_generator_gives():
    labels = {"env": "prod", "app.kubernetes.io/instance": "clusters"}
    one = secret("s", ARN, "https://a.invalid/", labels=labels, annotations={"repo": "git@x:y"}, project="shop")
    (profile,) = found(one).profiles.values()
    assert argo_cluster_of(profile).parameters() == {
        "name": ARN,
        "nameNormalized": "arn-aws-eks-eu-north-1-111122223333-cluster-shop-1",
        "server": "https://a.invalid/",
        "project": "shop",
        "metadata": {"labels": one["metadata"]["labels"], "annotations": {"repo": "git@x:y"}},
    }
    assert profile["metadata"]["labels"]["env"] == "prod"
    assert "app.kubernetes.io/instance" not in profile["metadata"]["labels"]


def test_any_name_gives_a_legal_name_of_its_own():
    given = ["a-b", "a_b", "A-B", "a._b", ARN, "gke_p_z_n", "https://x:6443", "", "___", "東京", "x" * 300, "a\n"]
    result = found(*(secret(f"s{at}", name) for at, name in enumerate(given)))
    assert sorted(argo_cluster_of(it).name for it in result.profiles.values()) == sorted(given)
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", name) for name in result.profiles)
    assert argo_cluster_of(result.profiles["a-b"]).name == "a-b"


def test_names_are_normalized_as_argo_cd_does():
    assert [normalized(it) for it in ("-A._b.", "İx", "é1")] == ["a.-b", "ix", "1"]


def test_the_cluster_that_argo_cd_runs_in_needs_no_secret():
    profile = found(in_cluster=True).profiles["in-cluster"]
    row = {"name": "in-cluster", "nameNormalized": "in-cluster", "server": IN_CLUSTER_SERVER, "project": ""}
    assert argo_cluster_of(profile).parameters() == row
    assert list(found(secret("s", "hub", IN_CLUSTER_SERVER), in_cluster=True).profiles) == ["hub"]
    assert not found(secret("s", "hub", IN_CLUSTER_SERVER), in_cluster=False).profiles


def test_the_in_cluster_profile_keeps_its_labels_while_its_secret_is_away():
    local = secret("s", "in-cluster", IN_CLUSTER_SERVER, labels={"env": "prod"})
    labelled = found(local, after=found(in_cluster=True), in_cluster=True)
    assert labelled.profiles["in-cluster"]["metadata"]["labels"]["env"] == "prod"
    away = found(after=labelled, in_cluster=True)
    assert (away.profiles, away.missing) == ({}, {"in-cluster"})
    assert list(found(after=labelled, in_cluster=True, given_up={"in-cluster"}).profiles) == ["in-cluster"]


@pytest.mark.parametrize(
    "changed",
    [secret("a", "renamed"), secret("other", "a", "https://a.invalid/"), secret("a", "a", "https://new.invalid")],
)
def test_a_profile_keeps_its_name_when_one_mark_of_its_secret_changes(changed):
    result = found(changed, after=found(secret("a")))
    assert (list(result.profiles), result.missing) == (["a"], set())


def test_clusters_that_trade_names_keep_their_profiles():
    result = found(secret("a", "b"), secret("b", "a"), after=found(secret("a"), secret("b")))
    assert servers(result) == {"a": "https://a.invalid", "b": "https://b.invalid"}


def test_a_rename_to_a_name_in_use_changes_no_profile_and_frees_no_name():
    first = found(secret("a"), secret("b"))
    result = found(secret("a"), secret("b", "a"), secret("c", "b"), after=first)
    assert (list(result.profiles), result.missing) == (["a"], set())
    assert [it.source for it in result.skipped] == ["Secret b", "Secret c"]


def test_a_new_cluster_does_not_get_the_profile_of_one_that_had_its_name():
    result = found(secret("a", "old"), secret("b", "a"), after=found(secret("a")))
    assert len(result.profiles) == 2
    assert servers(result)["a"] == "https://a.invalid"


@pytest.mark.parametrize("rival", [secret("0", "a", created=2001), secret("0", "b", "https://a.invalid", created=2001)])
def test_a_second_secret_takes_no_profile_over_even_while_the_first_is_away(rival):
    first = found(secret("a", created=2020))
    both = found(secret("a", created=2020), rival, after=first)
    assert both.profiles == first.profiles
    assert [it.source for it in both.skipped] == ["Secret 0"]
    away = found(rival, after=first)
    assert (away.profiles, away.missing) == ({}, {"a"})


def test_a_profile_that_is_given_up_goes_to_a_secret_with_its_server():
    result = found(secret("b", "b", "https://a.invalid"), after=found(secret("a")), given_up={"a"})
    assert (argo_cluster_of(result.profiles["a"]).name, result.missing) == ("b", set())


def test_the_oldest_of_two_new_secrets_wins_in_any_order():
    pair = [secret("x", "a", created=2021), secret("y", "a", created=2020)]
    assert servers(found(*pair)) == servers(found(*reversed(pair))) == {"a": "https://y.invalid"}


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [
        (secret("a", server=""), "no server"),
        (secret("a", server=f"https://me:{TOKEN}@a.invalid"), "holds a credential"),
        (secret("a") | {"data": {"server": "%"}}, "data.server is not"),
        (secret("a") | {"stringData": {"name": 7}}, "not a string"),
        (secret("a", annotations={"big": '"' * 150_000}), "over 200,000 bytes"),
        (secret("a", labels={"argocd.argoproj.io/cluster-profile-name": "a"}), "made from a ClusterProfile"),
    ],
)
def test_a_secret_that_cannot_be_used_is_named_and_keeps_its_profile(spoilt, reason):
    result = found(spoilt, after=found(secret("a")))
    assert (result.profiles, result.missing) == ({}, set())
    assert reason in result.skipped[0].reason
    assert TOKEN not in repr(result)


def test_a_config_that_is_not_json_loses_no_cluster():
    assert list(found(secret("a", config="{")).profiles) == ["a"]


@pytest.mark.parametrize("config", ['{"bearerToken": "%s",}', "tlsClientConfig:\n  keyData: %s"])
def test_a_config_that_is_not_json_still_tells_its_credentials(config):
    profile = found(secret("a", config=config % TOKEN, annotations={"note": f"use {TOKEN}"})).profiles["a"]
    assert TOKEN not in json.dumps(profile)


def test_no_credential_reaches_a_profile():
    plugin = {"args": ["--cluster", "shop-in-europe", "--client-secret", "from-a-flag"], "env": {"API_KEY": "from-env"}}
    config = {"bearerToken": TOKEN, "execProviderConfig": plugin, "proxyUrl": "http://me:of-the-proxy@x.invalid"}
    unsafe = {
        names.LAST_APPLIED_ANNOTATION: json.dumps(secret("a", config={"bearerToken": "an-older-one"})),
        "some.tool/backup": json.dumps(secret("a", config={"bearerToken": "an-older-one"})),
        "objectset.rio.cattle.io/applied": "H4sIAAAA",
        "note": f"use {TOKEN}",
        "encoded": b64(json.dumps(config)),
        "flag": "from-a-flag",
        "env": "from-env",
        "grafana_password": "x",
        "db_pwd": "x",
        "client-secret-b64": "x",
        "proxy": "of-the-proxy",
        "hook": "https://x.invalid/?a=b&access_token=12345678",
        **{f"pem{at}": b64("x" * at + "-----BEGIN RSA PRIVATE KEY-----") for at in range(3)},
        "repo": "https://me:pw@git.invalid/x",
    }
    safe = {"cluster": "shop-in-europe", "external_secrets_namespace": "eso", "bypass": "true"}
    profile = found(secret("a", config=config, annotations=unsafe | safe, labels={"copy": TOKEN})).profiles["a"]
    assert argo_cluster_of(profile).annotations == safe
    assert TOKEN not in json.dumps(profile)


def test_a_profile_of_another_manager_is_left_alone_and_its_record_not_believed():
    first = found(secret("a"))
    first.profiles["a"]["spec"]["clusterManager"]["name"] = names.AGENT_MANAGER
    assert argo_cluster_of(first.profiles["a"]) is None
    result = found(secret("a"), after=first)
    assert (result.profiles, result.missing) == ({}, set())
    assert "belongs to the cluster manager placement-agent" in result.skipped[0].reason
