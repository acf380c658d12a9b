import time

import aiohttp
import pytest
from aiohttp import web
from prometheus_client import REGISTRY

from placement.kube.errors import BadConfig, KubeError
from placement.kube.serving import parse_listen, serve
from tests.support.waiting import eventually


async def fetch(address, path, body=None):
    async with aiohttp.request("POST" if body else "GET", f"http://{address}{path}", data=body) as response:
        return response.status, await response.text()


async def test_probes_and_metrics():
    problems = ["caches are cold", None]
    async with serve("127.0.0.1:0", lambda: problems.pop(0)) as address:
        assert await fetch(address, "/healthz") == (200, "ok\n")
        assert await fetch(address, "/readyz") == (503, "caches are cold\n")
        assert await fetch(address, "/readyz") == (200, "ok\n")
        assert "python_info" in (await fetch(address, "/metrics"))[1]


async def test_the_longest_wait_for_the_loop_is_a_metric():
    async with serve("127.0.0.1:0", lambda: None):
        time.sleep(0.3)  # noqa: ASYNC251 (this is the fault to be noticed)
        await eventually(lambda: REGISTRY.get_sample_value("placement_loop_longest_wait_seconds") >= 0.28)


async def test_other_routes_have_a_limit_on_the_body():
    async def echo(request):
        return web.Response(body=await request.read())

    async with serve("127.0.0.1:0", lambda: None, routes=[web.post("/echo", echo)], max_body=10) as address:
        assert await fetch(address, "/echo", b"short") == (200, "short")
        assert (await fetch(address, "/echo", b"x" * 11))[0] == 413


async def test_a_busy_port_is_explained():
    async with serve("127.0.0.1:0", lambda: None) as address:
        with pytest.raises(KubeError, match=f"cannot listen on {address} .Address already in use"):
            await serve(address, lambda: None).__aenter__()


@pytest.mark.parametrize(("listen", "parsed"), [(":8080", (None, 8080)), ("[::1]:80", ("::1", 80))])
def test_addresses(listen, parsed):
    assert parse_listen(listen) == parsed


@pytest.mark.parametrize("listen", ["8080", "host:", "host:http", "host:65536"])
def test_a_malformed_address_is_refused(listen):
    with pytest.raises(BadConfig, match="HOST:PORT"):
        parse_listen(listen)
