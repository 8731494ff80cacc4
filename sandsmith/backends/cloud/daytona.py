"""Sandboxes on Daytona, through version 2 of its API."""

import asyncio
import base64
import math
import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar
from urllib.parse import urlsplit

from daytona import AsyncDaytona, DaytonaConfig, v2

from sandsmith.backends.cloud.backend import CloudBackend
from sandsmith.backends.cloud.service import (
    RESERVED_MB,
    UNREACHABLE,
    CloudOptions,
    Listed,
    Service,
)
from sandsmith.backends.requirements import PYTHON_VERSION
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError, TransientError
from sandsmith.core.relay.remote_machine import RemoteMachine, Sink
from sandsmith.core.sandbox import SandboxSpec

T = TypeVar("T")

_LEAST_MEMORY_MB = 2048
_BUILD_SECONDS = 3600
# Daytona sends these under HTTP 403 too, but another key of the same account would not help.
_ACCOUNT_REFUSALS = (
    *("FEATURE_NOT_ENABLED", "ENTITLEMENT_REQUIRED", "EMAIL_ACCESS_DENIED"),
    *("SANDBOX_ABUSE_HOLD", "USER_SUSPENDED"),
)
_GOING = ("destroying", "destroyed")


class DaytonaOptions(CloudOptions):
    """`sandbox.options` for `daytona`.

    Attributes:
        region: Where sandboxes run. Without it, the project's default, which may be anywhere.
    """

    region: str | None = None


class _Machine(RemoteMachine):
    _process: v2.AsyncProcessHandle
    _sink: Sink

    def __init__(self, sandbox: v2.AsyncSandbox) -> None:
        self.id = sandbox.id
        self._sandbox = sandbox
        self._cursor: str | None = None

    async def launch(self, argv: list[str], sink: Sink) -> None:
        self._sink = sink
        self._process = await self._sandbox.process.start(argv=argv, stdin="open")

    async def follow(self) -> None:
        while True:
            try:
                return await self._read_log()
            except v2.CursorExpiredError as error:  # the log can move on between any two requests
                if error.first_available_cursor == self._cursor:
                    raise
                self._cursor = error.first_available_cursor

    async def _read_log(self) -> None:
        async for event in self._process.stream_logs(cursor=self._cursor, encoding="base64"):
            self._cursor = event.cursor
            if isinstance(event, v2.StreamLogFrameEvent):
                data = base64.b64decode(event.frame.data)
                self._sink("stdout" if event.frame.channel == "stdout" else "stderr", data)

    async def reattach(self) -> bool:
        return True

    async def write(self, data: bytes) -> None:
        await self._process.write_stdin(data.decode("ascii"))

    async def renew(self, seconds: int) -> None:
        await self._sandbox.update_lifecycle_policy(timeout_seconds=seconds)

    async def is_running(self) -> bool:
        await self._sandbox.refresh_data()
        return self._sandbox.state == "started"

    async def delete(self) -> None:
        await _delete(self._sandbox)


class _InPlace(ThreadPoolExecutor):
    """Looks up host names at exit, when Python has stopped the loop's own threads."""

    def submit(self, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        outcome: Future[T] = Future()
        outcome.set_result(work(*args, **kwargs))
        return outcome


async def _delete(sandbox: v2.AsyncSandbox) -> None:
    """Have the deletion accepted, without waiting for it to be carried out."""
    try:
        try:
            await sandbox.delete(timeout=1e-6)
        except v2.ClientClosedError:
            if threading.main_thread().is_alive():
                raise
            asyncio.get_running_loop().set_default_executor(_InPlace())
            await sandbox.delete(timeout=1e-6)
    except v2.RequestTimeoutError as error:
        if error.source != "SDK":
            raise


def refuse_old_address(variables: Mapping[str, str]) -> None:
    """Stop data meant for a private server from going to the vendor's cloud."""
    old = variables.get("DAYTONA_API_URL", "").strip()
    cloud = urlsplit(old).hostname in ("app.daytona.io", "api.daytona.com")
    if old and not cloud and not variables.get("DAYTONA_V2_API_URL", "").strip():
        raise ConfigError(
            "DAYTONA_API_URL names another server, but Daytona's SDK ignores it and would use "
            "the vendor's cloud. Set DAYTONA_V2_API_URL, or unset DAYTONA_API_URL."
        )


class _Daytona(Service):
    name = "Daytona"
    key_variables = ("DAYTONA_API_KEY",)
    default_image_lacks_tables = True
    options: DaytonaOptions

    def __init__(self, options: DaytonaOptions) -> None:
        super().__init__(options)
        refuse_old_address(os.environ)
        config = DaytonaConfig(
            api_key=self.key,
            request_timeout=options.request_timeout_seconds,
            max_response_bytes=16 << 20,
            connection_pool_maxsize=1000,  # each open sandbox holds a connection
            events=v2.SandboxEventsConfig(enabled=False),
        )
        self._root = AsyncDaytona(config)

    async def create(
        self, spec: SandboxSpec, image: str | None, labels: dict[str, str]
    ) -> RemoteMachine:
        assert spec.memory_limit_mb
        seconds = self.options.request_timeout_seconds
        sandbox = await self._root.v2.create(
            image,
            labels=labels,
            region=self.options.region,
            persistent=False,
            # Only the `_max` values cap anything, and one of Daytona's cores is two processors.
            resources=v2.Resources(
                cpu_max=max(math.ceil(spec.cpu_limit) / 2, 1) if spec.cpu_limit else None,
                memory_max_mib=max(spec.memory_limit_mb + RESERVED_MB, _LEAST_MEMORY_MB),
            ),
            network_policy={"block_all": spec.network == "none"},
            lifecycle_policy={
                "timeout_seconds": self.options.lifetime_seconds,
                "on_timeout": "delete",
                "idle_expiry_seconds": v2.DISABLED,
            },
            wait_seconds=seconds,
        )
        if sandbox.state != "started":
            await self.patiently(partial(_delete, sandbox))
            raise TransientError(
                f"The Daytona sandbox was not ready after {seconds} s. Try again, or raise "
                "sandbox.options.request_timeout_seconds."
            )
        return _Machine(sandbox)

    async def build_image(self, name: str, requirements: list[str]) -> str:
        images = self._root.v2.images
        recipe = v2.ImageBuilder.debian_slim(PYTHON_VERSION).pip_install(*requirements)
        submitted = await images.build(recipe, name=name, region=self.options.region)
        image = await images.get(submitted.id, wait="ready", timeout=_BUILD_SECONDS)
        if image.status != "ready":
            raise ServiceError(f"Daytona could not build {name}: {image.error or image.status}")
        return name

    def translate(self, error: Exception) -> SandsmithError:
        if (code := getattr(error, "code", None)) in _ACCOUNT_REFUSALS:
            return ConfigError(
                f"Daytona accepts the key, but does not allow this account to do that ({code}: "
                f"{self.quoted(error)}). Ask Daytona to enable it, or choose another sandbox.mode."
            )
        return super().translate(error)

    async def find(self, label: str, value: str) -> list[Listed]:
        return [
            Listed(
                sandbox.id,
                sandbox.labels or {},
                sandbox.lifecycle_policy.timeout_at if sandbox.lifecycle_policy else None,
                sandbox.state in ("paused", "stopped", "error"),
                partial(_delete, sandbox),
            )
            async for sandbox in self._root.v2.search_iter(labels={label: value})
            if sandbox.state not in _GOING
        ]

    def status(self, error: Exception) -> int | None:
        if isinstance(error, v2.ConnectionError | v2.ClientTimeoutError):
            return UNREACHABLE
        if isinstance(error, v2.LimitExceededError):
            return 402
        if getattr(error, "code", None) == "DEFAULT_IMAGE_NOT_CONFIGURED":
            return 404
        return error.status_code if isinstance(error, v2.DaytonaError) else None

    async def close(self) -> None:
        await self._root.close()


class DaytonaBackend(CloudBackend):
    Options = DaytonaOptions
    Vendor = _Daytona
