"""How a provider behaves when a request cannot succeed."""

import asyncio
import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from sandsmith.conformance_tests.checks import (
    Checklist,
    NotVerified,
    expect,
    refusal,
    same,
    within,
)
from sandsmith.conformance_tests.model.provider_under_test import ModelRig, request
from sandsmith.core.errors import ConfigError, ContextOverflowError, ServiceError, TransientError
from sandsmith.core.model import ModelProvider

check = Checklist[ModelRig]()

# More than any context holds, so that a paid service refuses it instead of charging for it.
_OVERFLOW_WORDS = 1_200_000
_HANG_UP, _SILENCE = 0, 1


@check("CancelledError is caught, or generation goes on in a thread or a shielded task.")
async def cancelling_stops_generation(rig: ModelRig) -> None:
    """A cancelled request ends, its stream stops, and the next request works."""
    pieces: list[str] = []
    cancelled: list[bool] = []

    def on_token(piece: str) -> None:
        pieces.append(piece)
        if not cancelled:
            cancelled.append(call.cancel())

    call = rig.start(rig.ask(max_tokens=200, on_token=on_token))
    await asyncio.wait([call])
    if not any(cancelled):
        call.result()
        raise NotVerified("the reply ended before a token arrived to cancel on")
    expect(call.cancelled(), "the call to raise CancelledError", "it carried on to its end")
    heard = len(pieces)
    await rig.ask()
    await asyncio.sleep(0.05)
    same("the number of pieces streamed after the call ended", len(pieces) - heard, 0)


@check("The service cuts long prompts unless told not to, or its refusal is not translated.")
async def overflow_is_refused(rig: ModelRig) -> None:
    """A prompt that does not fit raises ContextOverflowError, and is never cut silently."""
    try:
        read = (await rig.ask("a b " * (_OVERFLOW_WORDS // 2))).usage.input_tokens
    except ContextOverflowError:
        await rig.ask()
        return
    except TransientError as error:
        raise NotVerified(f"the service turned the long prompt away for now: {error}") from error
    expect(
        not 0 < read < _OVERFLOW_WORDS // 4,
        f"ContextOverflowError for a prompt of {_OVERFLOW_WORDS:,} words",
        f"the model answered after reading {read:,} tokens",
    )
    raise NotVerified("the provider accepted a prompt of over a million words")


@check("The HTTP client's own exception escapes, or the client retries by itself.")
async def busy_services_raise_transient_errors(rig: ModelRig) -> None:
    """HTTP 429 and 503 raise TransientError, with no retry and with the wait that was asked."""
    for status in (503, 429):
        provider, service = await _failing(rig, status)
        error = await refusal(TransientError, provider.complete(request()), f"HTTP {status}")
        expect(max(service.requests.values()) == 1, "no repeated request", service.requests)
        if status == 429:
            same("retry_after, given 'Retry-After: 1',", error.retry_after, 1)


@check("Every HTTP error is treated alike.")
async def lasting_failures_are_not_transient(rig: ModelRig) -> None:
    """HTTP 401 raises ConfigError and 404 raises ServiceError, so that neither is retried."""
    for status, kind in ((401, ConfigError), (404, ServiceError)):
        provider, _ = await _failing(rig, status)
        error = await refusal(kind, provider.complete(request()), f"HTTP {status}")
        expect(not isinstance(error, TransientError), f"no TransientError for {status}", error)


@check("Connection errors are not translated, or check() lets them out or asks nothing.")
async def a_dead_service_is_reported(rig: ModelRig) -> None:
    """When the service hangs up, complete() raises ServiceError and check() does not raise."""
    provider, service = await _failing(rig, _HANG_UP)
    await refusal(ServiceError, provider.complete(request()), "a dropped connection")
    service.requests.clear()
    health = await provider.check()
    expect(not (health.ok and service.requests), "check() to say that it is not ready", health)


@check("spec.timeout_seconds is not given to the client.")
async def a_silent_service_times_out(rig: ModelRig) -> None:
    """A service that never answers raises ServiceError after the configured time."""
    provider, _ = await _failing(rig, _SILENCE, timeout_seconds=0.3)
    call = refusal(ServiceError, provider.complete(request()), "a service that never answers")
    await within(rig.patience, call, "ServiceError after timeout_seconds=0.3")


@check("close() assumes that a connection is open.")
async def closing_twice_is_harmless(rig: ModelRig) -> None:
    """A provider can be closed before it is used, and closed again."""
    provider = rig.twin()
    await provider.close()
    await provider.close()


@dataclass
class _FailingService:
    """A loopback HTTP server that gives every request the same failure."""

    status: int = 400
    requests: Counter[str] = field(default_factory=Counter)
    open: list[asyncio.StreamWriter] = field(default_factory=list)

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.open.append(writer)
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            head = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1")
            if length := re.search(r"(?im)^content-length: *(\d+)", head):
                await reader.readexactly(int(length[1]))
            self.requests[head.partition(" HTTP/")[0]] += 1
            if self.status == _SILENCE:
                await reader.read()
            elif self.status != _HANG_UP:
                body = '{"error": {"message": "refused by the conformance suite"}}'
                writer.write(
                    f"HTTP/1.1 {self.status} Refused\r\nContent-Type: application/json\r\n"
                    f"Retry-After: 1\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n"
                    f"{body}".encode()
                )
                await writer.drain()

    def hang_up(self) -> None:
        for writer in self.open:
            writer.close()


async def _failing(
    rig: ModelRig, status: int, **changes: float
) -> tuple[ModelProvider, _FailingService]:
    """Return a provider that has been shown to talk to a failing service, and that service."""
    service = _FailingService()
    server = await asyncio.start_server(service.serve, "127.0.0.1", 0)
    rig.cleanup.callback(server.close)
    rig.cleanup.callback(service.hang_up)
    configured = rig.provider.spec.base_url
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{urlsplit(configured or '').path}"
    scout = rig.twin(base_url=url)
    with contextlib.suppress(Exception):
        await scout.check()
    if configured and not service.requests:
        with contextlib.suppress(Exception):
            await scout.complete(request())
    if not service.requests:
        raise NotVerified("the provider does not follow spec.base_url to the suite's own server")
    service.status = status
    service.requests.clear()
    return rig.twin(base_url=url, **changes), service
