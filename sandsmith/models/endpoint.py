"""A model server's address: requests to it, and its failures as Sandsmith's errors.

Credentials, whether a key or part of the URL, appear in no message or log.
"""

import asyncio
import base64
import ipaddress
import json
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx

from sandsmith.core.errors import ConfigError, ServiceError, TransientError
from sandsmith.models.failures import Refusal, error_text, hide, retry_after

PROBE_SECONDS = 5.0
_CONNECT_SECONDS = 5.0
_MAX_REPLY_BYTES = 64 << 20


class Endpoint:
    """One server. A response other than 2xx raises `Refusal`.

    Args:
        server: What to call it in messages.
        fix: What to do when nothing answers.
        socket: A Unix socket to connect to, in place of the URL's host.
    """

    def __init__(
        self, url: str, server: str, fix: str, *, key: str | None = None, socket: str | None = None
    ) -> None:
        full = parse_url(url)
        self.url = str(full.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
        self.where = server if socket else f"{server} at {self.url}"
        self.fix = fix
        self._socket = socket
        self._params = full.params or None  # even an empty one replaces a path's own query
        self._local = is_local(url)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if self._local:
            # llama-server drops a connection after a stream, and a new local one costs nothing.
            self._headers["Connection"] = "close"
        basic = ""
        if full.userinfo:
            basic = base64.b64encode(f"{full.username}:{full.password}".encode()).decode()
            self._headers["Authorization"] = f"Basic {basic}"
        elif key:
            if not (key.isascii() and key.isprintable()):
                raise ConfigError(f"The key for {self.where} has characters that no key has.")
            self._headers["Authorization"] = f"Bearer {key}"
        self._secrets = [key or "", basic, full.password or full.username, *full.params.values()]
        if full.query:
            logging.getLogger("httpx").addFilter(_without_queries)
        self._client: httpx.AsyncClient | None = None

    async def json(self, path: str, body: Any = None, *, timeout: float = PROBE_SECONDS) -> Any:
        """GET, or POST `body`, and return the JSON that comes back."""
        async with self.lines(path, body, timeout=timeout) as lines:
            return self.decode("\n".join([line async for line in lines]))

    @asynccontextmanager
    async def lines(
        self, path: str, body: Any = None, *, timeout: float | None
    ) -> AsyncIterator[AsyncIterator[str]]:
        """Give the response line by line. Leaving early disconnects, which stops the server's work.

        `timeout` bounds the whole exchange. Without one, the size is unbounded too.
        """
        content = None
        if body is not None:
            content = json.dumps(body, ensure_ascii=False, default=dict).encode(errors="replace")
        method = "GET" if body is None else "POST"
        try:
            async with (
                asyncio.timeout(timeout),
                self._connect().stream(
                    method, self.url + path, content=content, params=self._params
                ) as response,
            ):
                lines = self._split(response, bounded=timeout is not None)
                if not response.is_success:
                    text = "\n".join([line async for line in lines])
                    raise self.refusal(text, response.status_code, response.headers)
                yield lines
        except TimeoutError:
            more = " Raise llm.timeout_seconds if it needs longer." if body else ""
            raise ServiceError(f"No reply from {self.where} within {timeout:g} s.{more}") from None
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            reason = self._reason(error).replace("All connection attempts failed", "no answer")
            raise ServiceError(f"Cannot reach {self.where} ({reason}). {self.fix}") from None
        except httpx.HTTPError as error:
            raise self.cut_short(self._reason(error)) from None

    def decode(self, text: str) -> Any:
        """Parse one JSON message. An error inside it, sent under HTTP 200, raises `Refusal`."""
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            raise self._foreign() from None
        if isinstance(message, dict) and message.get("error"):
            code = message["error"].get("code") if isinstance(message["error"], dict) else None
            raise self.refusal(text, code if isinstance(code, int) and code >= 400 else 500)
        return message

    @contextmanager
    def expecting_shape(self) -> Iterator[None]:
        """Blame the server when the enclosed code meets JSON of the wrong shape."""
        try:
            yield
        except (LookupError, TypeError, AttributeError, ValueError):
            raise self._foreign() from None

    def refusal(self, body: str, status: int, headers: Mapping[str, str] | None = None) -> Refusal:
        text = error_text(body, self._secrets)
        return Refusal(self.where, status, text, retry_after(headers or {}))

    def cut_short(self, reason: str = "the reply has no end marker") -> TransientError:
        return TransientError(f"The connection to {self.where} broke ({reason}). {self.fix}")

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aclose()

    def _connect(self) -> httpx.AsyncClient:
        if self._client is None:
            # Loading certificates takes longer than a local request does.
            verify = not (self._local and self.url.startswith("http:"))
            transport = None
            if self._socket:
                transport = httpx.AsyncHTTPTransport(uds=self._socket, verify=False)
            self._client = httpx.AsyncClient(
                headers=self._headers,
                timeout=httpx.Timeout(None, connect=_CONNECT_SECONDS),
                transport=transport,
                verify=verify,
                trust_env=verify,  # a proxy must not see prompts meant for this machine
            )
        return self._client

    async def _split(self, response: httpx.Response, *, bounded: bool) -> AsyncIterator[str]:
        # httpx's own line reader also splits at U+2028 and its kind, which JSON strings may hold.
        pending = b""
        size = 0
        async for chunk in response.aiter_bytes():
            size = (size if bounded else len(pending)) + len(chunk)
            if size > _MAX_REPLY_BYTES:
                raise ServiceError(f"The reply from {self.where} is too large to be real.")
            *whole, pending = (pending + chunk).split(b"\n")
            for line in whole:
                yield line.decode(errors="replace").rstrip("\r")
        if pending:
            yield pending.decode(errors="replace")

    def _reason(self, error: Exception) -> str:
        return hide(str(error), self._secrets).rstrip(".") or type(error).__name__

    def _foreign(self) -> ServiceError:
        return ServiceError(
            f"The reply from {self.where} is not what a model server sends. Check the address."
        )


def parse_url(url: str) -> httpx.URL:
    """Parse a server's address. An error never repeats it, since it may hold a password."""
    try:
        parsed = httpx.URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 65536:
            return parsed
    except (httpx.InvalidURL, ValueError):
        pass
    raise ConfigError("The model server's base_url must look like http://HOST:PORT/v1.")


def is_local(url: str) -> bool:
    """Say whether an address is on this machine."""
    host = parse_url(url).host
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def _without_queries(record: logging.LogRecord) -> bool:
    if isinstance(record.args, tuple):
        record.args = tuple(
            arg.copy_with(query=None) if isinstance(arg, httpx.URL) else arg for arg in record.args
        )
    return True
