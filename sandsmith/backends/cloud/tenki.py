"""Sandboxes on Tenki."""

import asyncio
import math
import time
from typing import Any, Literal

import grpc
import tenki

from sandsmith.backends.cloud.backend import CloudBackend
from sandsmith.backends.cloud.service import (
    REQUEST,
    RESERVED_MB,
    UNREACHABLE,
    CloudOptions,
    Listed,
    Service,
)
from sandsmith.core.errors import ConfigError, ServiceError, UnsupportedError
from sandsmith.core.relay.remote_machine import RemoteMachine, Sink
from sandsmith.core.sandbox import SandboxSpec

_TAG = "sandsmith"  # listings can be filtered by tags, but not by metadata
_IMAGE_GB = 3
_STATUSES: dict[type[Exception], int] = {
    tenki.UnauthorizedError: 401,
    tenki.QuotaExceededError: 402,
    tenki.PermissionDeniedError: 403,
    tenki.SessionNotFoundError: 404,
    tenki.SessionTerminatedError: 404,
    tenki.RegistryImageNotFoundError: 404,
    tenki.TemplateNotFoundError: 404,
    tenki.RateLimitedError: 429,
    tenki.CommandTimeoutError: UNREACHABLE,  # any call's deadline
}
_CODES = {grpc.StatusCode.UNAVAILABLE: UNREACHABLE, grpc.StatusCode.INTERNAL: 500}


class _Machine(RemoteMachine):
    """Its process dies with its stream, so it cannot be reattached."""

    _process: Any
    _sink: Sink

    def __init__(self, sandbox: Any, lifetime: int) -> None:
        self.id = sandbox.id
        self._sandbox = sandbox
        self._deadline = time.monotonic() + lifetime

    async def launch(self, argv: list[str], sink: Sink) -> None:
        self._sink = sink
        self._process = await self._sandbox.start(argv)

    async def follow(self) -> None:
        await asyncio.gather(self._pass_on("stdout"), self._pass_on("stderr"))
        if reason := (await self._process.wait()).reason:
            self._sink("stderr", reason.encode())

    async def _pass_on(self, name: Literal["stdout", "stderr"]) -> None:
        stream = getattr(self._process, name)
        async for chunk in stream:
            # The SDK keeps all output, with no setting against it, which would fill this machine.
            getattr(stream, "_chunks", []).clear()
            self._sink(name, chunk)

    async def write(self, data: bytes) -> None:
        await self._process.write_stdin(data)

    async def renew(self, seconds: int) -> None:
        more = math.ceil(time.monotonic() + seconds - self._deadline)  # `extend` adds time
        if more > 0:
            await self._sandbox.extend(more)
            self._deadline += more

    async def is_running(self) -> bool:
        return bool((await self._sandbox.refresh()).state == "RUNNING")

    async def delete(self) -> None:
        await self._sandbox.close()


class _Tenki(Service):
    name = "Tenki"
    key_variables = ("TENKI_AUTH_TOKEN", "TENKI_API_KEY")
    options: CloudOptions

    def __init__(self, options: CloudOptions) -> None:
        super().__init__(options)
        if not self.key.startswith("tk_"):
            raise ConfigError(f"{self.key_place} is not a Tenki key, which starts with 'tk_'.")
        self._client = tenki.AsyncClient(
            auth_token=self.key, timeout=options.request_timeout_seconds, warning_handler=None
        )

    async def create(
        self, spec: SandboxSpec, image: str | None, labels: dict[str, str]
    ) -> RemoteMachine:
        size = _size(spec)
        tried = False

        async def attempt() -> Any:
            nonlocal tried
            if tried:  # Tenki has no idempotency key, so look for what a lost answer left
                for sandbox in await self._client.list(tags=[_TAG]):
                    if sandbox.info.metadata.get(REQUEST) == labels[REQUEST]:
                        await sandbox.close()
            tried = True
            try:
                return await self._client.create(
                    image=image,
                    tags=[_TAG],
                    metadata=labels,
                    allow_outbound=spec.network == "all",
                    allow_inbound=False,
                    max_duration=self.options.lifetime_seconds,
                    timeout=self.options.request_timeout_seconds,
                    **size,
                )
            except tenki.WaitReadyFailedError as error:
                await self.patiently(error.sandbox.close)
                raise ServiceError(
                    f"The Tenki sandbox was not ready after {self.options.request_timeout_seconds} "
                    "s. Try again, or raise sandbox.options.request_timeout_seconds."
                ) from error

        sandbox = await self.patiently(attempt)
        if spec.network == "none" and sandbox.info.outbound_enabled:
            await self.patiently(sandbox.close)
            raise UnsupportedError("Tenki left the network on, though it was asked to block it.")
        return _Machine(sandbox, self.options.lifetime_seconds)

    def how_to_build(self, requirements: list[str]) -> str:
        return (
            "Build one with c = tenki.Client(); c.templates.build(c.templates.create("
            f"name='sandsmith', spec=tenki.TemplateSpec().pip(*{requirements})), "
            "wait_for_completion=True).image, and name it in sandbox.options.image."
        )

    async def find(self, label: str, value: str) -> list[Listed]:
        return [
            Listed(
                sandbox.id,
                sandbox.info.metadata,
                sandbox.info.timeout_at,
                sandbox.state in ("PAUSED", "USER_SHUTDOWN"),
                sandbox.close,
            )
            for sandbox in await self._client.list(tags=[_TAG])
            if sandbox.state not in ("TERMINATING", "TERMINATED")
        ]

    def status(self, error: Exception) -> int | None:
        for kind, status in _STATUSES.items():
            if isinstance(error, kind):
                return status
        cause: BaseException | None = error
        for _ in range(4):  # the SDK can make an error its own cause
            if isinstance(cause, grpc.aio.AioRpcError):
                return _CODES.get(cause.code())
            cause = cause.__context__ if cause else None
        return UNREACHABLE if getattr(error, "retryable", False) else None

    async def close(self) -> None:
        await self._client.close()


def _size(spec: SandboxSpec) -> dict[str, Any]:
    """Return a machine that holds the limits. Its memory must be an even number."""
    assert spec.memory_limit_mb
    assert spec.disk_limit_mb
    size: dict[str, Any] = {
        "cpu_cores": math.ceil(spec.cpu_limit) if spec.cpu_limit else None,
        "memory_mb": spec.memory_limit_mb + spec.memory_limit_mb % 2 + RESERVED_MB,
        "disk_size_gb": max(math.ceil(spec.disk_limit_mb / 1024) + _IMAGE_GB, 5),
    }
    try:
        tenki.validate_create_resources(**size)
    except tenki.InvalidResourceConfigError as error:
        raise UnsupportedError(
            f"Tenki has no machine that holds these limits ({error}). Lower sandbox.cpu_limit, "
            "sandbox.memory_limit_mb or sandbox.disk_limit_mb."
        ) from error
    return size


class TenkiBackend(CloudBackend):
    Vendor = _Tenki
