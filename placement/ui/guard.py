"""The page shows all that the user's kubeconfig may read, so only this machine, with the token, may ask."""

import ipaddress
import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from placement.kube.errors import BadConfig
from placement.kube.serving import parse_listen

_HOST = re.compile(r"(?:\[(?P<bracketed>[^\]]+)\]|(?P<plain>[^:]+))(?::\d+)?")
_PROBES = ("/healthz", "/readyz", "/metrics")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def loopback_address(listen: str) -> tuple[str, int]:
    host, port = parse_listen(listen)
    if host is None or not _is_loopback(host):
        raise BadConfig(
            f"--listen: {listen} is not on loopback, and the page has no TLS: "
            f"use 127.0.0.1:{port}, and reach it from elsewhere with ssh -L"
        )
    return host, port


@web.middleware
async def refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Any port will do, since a tunnel changes it. A name that was rebound to loopback is still a foreign name.
    host = request.headers.get("Host", "")
    match = _HOST.fullmatch(host)
    if not match or not _is_loopback(match["bracketed"] or match["plain"]):
        raise web.HTTPForbidden(text="this page answers only to localhost and loopback addresses")
    own = f"http://{host}"
    site = request.headers.get("Sec-Fetch-Site", "none")
    if site not in ("same-origin", "none") or request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="requests from other sites are refused; paste the address into the address bar")
    return await handler(request)


def require_token(token: str) -> Middleware:
    """The token is the first part of the path. A cookie would also go to other users' servers on this host."""

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        given = request.raw_path.split("/")[1].encode(errors="replace") if "/" in request.raw_path else b""
        if request.path not in _PROBES and not secrets.compare_digest(given, token.encode()):
            raise web.HTTPForbidden(text="open the whole address that was printed; it holds a token")
        return await handler(request)

    return check


async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
