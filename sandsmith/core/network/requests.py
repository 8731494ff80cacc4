"""Reads where a request from the sandbox is meant to go, and rewrites it for that server."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import h11

from sandsmith.core.network.hosts import WEB_PORTS, Target
from sandsmith.core.network.http import Headers, Refusal
from sandsmith.core.network.secrets import fill_header

_URL = re.compile(r"(https?)://([^/?#]*)(.*)", re.IGNORECASE)
_FOR_THE_PROXY = (b"host", b"proxy-authorization", b"proxy-connection")


@dataclass(frozen=True)
class Origin:
    """A server, and whether it is spoken to over TLS (`https`) or not (`http`)."""

    scheme: str
    target: Target

    @property
    def authority(self) -> str:
        """Its host and port, as a `Host` header has them."""
        return str(self.target).removesuffix(f":{WEB_PORTS[self.scheme]}")


def parse_target(text: bytes | str, default_port: int | None = None) -> Target:
    try:
        return Target.parse(text if isinstance(text, str) else text.decode(), default_port)
    except ValueError:
        raise Refusal("The request does not name a valid host and port.", 400) from None


def destination(request: h11.Request, tunnelled: Origin | None) -> tuple[Origin, str]:
    """Return the server that a request line names, and the path.

    Inside a CONNECT, a bare path means the `tunnelled` server.
    """
    line = request.target.decode()
    if url := _URL.fullmatch(line):
        scheme = url[1].lower()
        path = url[3] if url[3].startswith("/") else f"/{url[3]}"
        return Origin(scheme, parse_target(url[2], WEB_PORTS[scheme])), path
    if tunnelled and (line.startswith("/") or line == "*"):
        return tunnelled, line
    raise Refusal("A request to the proxy must give a whole http:// or https:// URL.", 400)


def check_headers(request: h11.Request, origin: Origin) -> None:
    """Refuse a request that its server could take for one to another host."""
    headers = dict(request.headers)
    if b"content-length" in headers and b"transfer-encoding" in headers:
        raise Refusal("the request has both Content-Length and Transfer-Encoding", 400)
    if b"host" in headers:
        try:
            named = Target.parse(headers[b"host"].decode(), origin.target.port)
        except ValueError:
            named = None
        if named != origin.target:
            raise Refusal("the request's Host header names another server, which no setting allows")


def rewritten(request: h11.Request, origin: Origin, values: Mapping[bytes, bytes]) -> Headers:
    """Return the headers to send on, with the secrets' `values` in place of their placeholders."""
    in_the_clear = origin.scheme == "http" and origin.target.port == WEB_PORTS["https"]
    if in_the_clear or request.method.upper() == b"TRACE":  # which is answered with its headers
        values = {}
    headers = [(b"Host", origin.authority.encode())]
    for name, value in request.headers.raw_items():
        # After any other upgrade, such as to HTTP/2, further requests would go unchecked.
        unchecked = name.lower() == b"upgrade" and value.lower() != b"websocket"
        if not unchecked and name.lower() not in _FOR_THE_PROXY:
            headers.append((name, fill_header(value, values) if values else value))
    return headers
