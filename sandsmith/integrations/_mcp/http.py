"""Serves over streamable HTTP, to those who may call."""

import hmac
import ipaddress
import socket
from collections.abc import Callable

import uvicorn
from mcp import types
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sandsmith.core.errors import ConfigError
from sandsmith.integrations._mcp.server import SESSION_HEADER, SandsmithServer

_SHORTEST_TOKEN = 16
_MAKE_ONE = "Set SANDSMITH_MCP_TOKEN to a secret, such as the output of: openssl rand -hex 24"


def serve_http(
    server: SandsmithServer, host: str, port: int, token: str | None, ready: Callable[[str], None]
) -> None:
    """Serve until a signal comes. `ready` gets the URL once connections are accepted."""
    if token and not (len(token) >= _SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)):
        raise ConfigError(
            f"The token must be {_SHORTEST_TOKEN} or more ASCII characters without spaces. "
            f"{_MAKE_ONE}"
        )
    with _listen(host, port, guarded=bool(token)) as listener:
        address, port = listener.getsockname()[:2]
        name = f"[{address}]" if ":" in address else address
        own = [f"{each}:{port}" for each in (name, "localhost", "127.0.0.1", "[::1]")]
        security = TransportSecuritySettings(
            # A tunnel changes the port. A proxy changes the name, which a token makes safe.
            allowed_hosts=[form for each in own for form in _any_port(each)],
            validate_host=not token,
            allowed_origins=[f"http://{each}" for each in own],
        )
        server.add_request_handler("server/discover", types.RequestParams, _prefer_sessions)
        app = _guarded(server.streamable_http_app(transport_security=security), server, token)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", lifespan="on", timeout_graceful_shutdown=2
        )
        ready(f"http://{name}:{port}/mcp")
        uvicorn.Server(config).run([listener])


def _any_port(authority: str) -> tuple[str, str]:
    name = authority.rpartition(":")[0]
    return name, f"{name}:*"


def _listen(host: str, port: int, *, guarded: bool) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not guarded and not ipaddress.ip_address(address[0]).is_loopback:
            raise ConfigError(
                f"Anyone who can reach {host} could run code and read the data, so that address "
                f"needs a token. {_MAKE_ONE}"
            )
        return socket.create_server(address[:2], family=family)
    except (OSError, UnicodeError) as error:
        raise ConfigError(
            f"Cannot listen on {host!r}, port {port}: {error}. Change --host or --port."
        ) from error


async def _prefer_sessions(context: object, params: object) -> types.DiscoverResult:
    """Steer clients that negotiate to a protocol version that has sessions.

    From 2026-07-28 nothing in a request says which client sent it, so an interpreter lasts
    only if the model passes its handle back. Clients that insist on that version are served so.
    """
    return types.DiscoverResult(
        supported_versions=list(HANDSHAKE_PROTOCOL_VERSIONS),
        capabilities=types.ServerCapabilities(tools=types.ToolsCapability(list_changed=True)),
    )


def _guarded(app: ASGIApp, server: SandsmithServer, token: str | None) -> ASGIApp:
    """Demand the token, and close the interpreter of a client that ends its session."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        headers = Headers(scope=scope)
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        if token and not (
            scheme.lower() == "bearer" and hmac.compare_digest(offered.encode(), token.encode())
        ):
            challenge = {"WWW-Authenticate": "Bearer"}
            refusal = PlainTextResponse(
                "Send the header Authorization: Bearer TOKEN.", 401, challenge
            )
            return await refusal(scope, receive, send)

        async def ending(message: Message) -> None:
            if message.get("status") in (200, 204):
                await server.end_session(headers.get(SESSION_HEADER, ""))
            await send(message)

        return await app(scope, receive, ending if scope["method"] == "DELETE" else send)

    return guard
