import pytest
from yarl import URL

from placement.kube.proxies import proxy_for

PROXY = "http://127.0.0.1:3128"


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:1")
    monkeypatch.delenv("no_proxy", raising=False)


@pytest.mark.parametrize(
    ("server", "direct", "proxied"),
    [
        (
            "api.corp.example:6443",
            ["*.corp.example", ".corp.example", "CORP.example", "api.corp.example:6443", "localhost, *"],
            ["", "api.corp.example:443", "orp.example", "*.api.corp.example", ".api.corp.example", "10.0.0.0/8", ":"],
        ),
        ("api.corp.example", ["corp.example:443"], ["corp.example:80"]),
        ("10.1.2.3:6443", ["10.0.0.0/8", "10.1.2.3", "10.1.2.3:6443"], ["10.1.2.3:443", "2.3", "fd00::/8"]),
        ("[fd00::1]:6443", ["fd00::/8", "fd00::1", "[fd00::1]:6443"], ["[fd00::1]:443", "fd00::2"]),
        ("127.0.0.1:6443", [""], []),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(monkeypatch, server, direct, proxied):
    for entries in (*direct, *proxied):
        monkeypatch.setenv("NO_PROXY", entries)
        assert proxy_for(URL(f"https://{server}"), None) == (None if entries in direct else URL(PROXY)), entries


def test_proxy_url_wins_over_no_proxy(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for(URL("https://127.0.0.1"), PROXY) == URL(PROXY)
