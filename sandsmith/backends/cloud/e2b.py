"""Sandboxes on E2B."""

import contextlib
import shlex
from functools import partial
from typing import Any

import e2b
import httpx
from e2b_code_interpreter import AsyncSandbox
from pydantic import Field, PositiveInt

from sandsmith.backends.cloud.backend import CloudBackend
from sandsmith.backends.cloud.service import (
    REQUEST,
    RESERVED_MB,
    UNREACHABLE,
    CloudOptions,
    Listed,
    Service,
)
from sandsmith.backends.requirements import PYTHON_VERSION
from sandsmith.core.errors import ServiceError
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.relay.remote_machine import RemoteMachine, Sink
from sandsmith.core.sandbox import SandboxSpec

_STOCK_MEMORY_MB = 2048
_STATUSES: dict[type[Exception], int] = {
    e2b.AuthenticationException: 401,
    e2b.NotFoundException: 404,
    e2b.exceptions.SandboxNotRunningException: 404,  # a kind of TimeoutException
    e2b.TimeoutException: UNREACHABLE,
    httpx.TransportError: UNREACHABLE,
}


class E2BOptions(CloudOptions):
    """`sandbox.options` for `e2b`. A template allows only a range of sizes, so none is implied.

    Attributes:
        cpu_count: The machine's processors.
        memory_mb: The machine's memory.
    """

    cpu_count: PositiveInt | None = None
    memory_mb: int | None = Field(default=None, gt=RESERVED_MB, multiple_of=128)


class _Machine(RemoteMachine):
    _process: Any

    def __init__(self, sandbox: AsyncSandbox) -> None:
        self.id = sandbox.sandbox_id
        self._sandbox = sandbox
        self._stream: dict[str, Any] = {}

    async def launch(self, argv: list[str], sink: Sink) -> None:
        self._stream = {
            "on_stdout": lambda text: sink("stdout", text.encode()),
            "on_stderr": lambda text: sink("stderr", text.encode()),
            "timeout": 0,
            "retain_output": False,
        }
        self._process = await self._sandbox.commands.run(
            f"exec {shlex.join(argv)}", background=True, stdin=True, **self._stream
        )

    async def follow(self) -> None:
        try:
            await self._process.wait()
        except e2b.CommandExitException:
            pass
        finally:
            await self._process.disconnect()

    async def reattach(self) -> bool:
        self._process = await self._sandbox.commands.connect(self._process.pid, **self._stream)
        return True

    async def write(self, data: bytes) -> None:
        await self._sandbox.commands.send_stdin(self._process.pid, data)

    async def renew(self, seconds: int) -> None:
        await self._sandbox.set_timeout(seconds, retries=0)

    async def is_running(self) -> bool:
        return bool((await self._sandbox.get_info()).state == e2b.SandboxState.RUNNING)

    async def delete(self) -> None:
        await self._sandbox.kill(retries=0)


class _E2B(Service):
    name = "E2B"
    key_variables = ("E2B_API_KEY",)
    default_image_lacks_tables = True
    options: E2BOptions

    def __init__(self, options: E2BOptions) -> None:
        super().__init__(options)
        self.memory_mb = options.memory_mb or _STOCK_MEMORY_MB
        self._measured = False
        self._connection: dict[str, Any] = {
            "api_key": self.key,
            "request_timeout": options.request_timeout_seconds,
            "debug": False,  # E2B_DEBUG would run the code on this machine's own envd
        }

    async def create(
        self, spec: SandboxSpec, image: str | None, labels: dict[str, str]
    ) -> RemoteMachine:
        sandbox = await AsyncSandbox.create(
            image,
            timeout=self.options.lifetime_seconds,
            lifecycle={"on_timeout": "kill"},
            metadata=labels,
            allow_internet_access=spec.network == "all",
            network={"allow_public_traffic": False},
            cpu_count=self.options.cpu_count,
            memory_mb=self.options.memory_mb,
            idempotency_key=labels[REQUEST],
            **self._connection,
        )
        if not self._measured:
            self._measured = True
            with contextlib.suppress(Exception):  # it is only advice
                _compare((await sandbox.get_info(retries=0)).memory_mb, spec.memory_limit_mb or 0)
        return _Machine(sandbox)

    async def build_image(self, name: str, requirements: list[str]) -> str:
        template = e2b.AsyncTemplate().from_python_image(PYTHON_VERSION).pip_install(requirements)
        try:
            built = await e2b.AsyncTemplate.build(
                template,
                name,
                cpu_count=self.options.cpu_count,
                memory_mb=self.memory_mb,
                on_build_logs=lambda entry: report_progress(f"Building {name}: {entry.message}"),
                **self._connection,
            )
        except e2b.BuildException as error:
            raise ServiceError(f"E2B could not build {name}: {error}") from error
        return str(built.template_id)  # unlike a name, it cannot lead to another team's template

    async def find(self, label: str, value: str) -> list[Listed]:
        connection = {**self._connection, "retries": 0}
        pages = AsyncSandbox.list(e2b.SandboxQuery(metadata={label: value}), **connection)
        found = []
        while pages.has_next:
            found += await pages.next_items()
        return [
            Listed(
                info.sandbox_id,
                info.metadata,
                info.end_at,
                info.state != e2b.SandboxState.RUNNING,
                partial(AsyncSandbox.kill, info.sandbox_id, **connection),
            )
            for info in found
        ]

    def status(self, error: Exception) -> int | None:
        if status := getattr(error, "status_code", None):
            return int(status)
        known = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
        # What goes wrong between here and the machine has no class of its own.
        vague = type(error) is e2b.SandboxException or not isinstance(error, e2b.SandboxException)
        return next(known, 500 if vague and not isinstance(error, OSError) else None)


def _compare(machine_mb: int, limit_mb: int) -> None:
    if limit_mb + RESERVED_MB > machine_mb:
        report_warning(
            f"The E2B machine has {machine_mb} MB, which may run out before the limit of "
            f"{limit_mb} MB is reached. Lower sandbox.memory_limit_mb, or use a larger template "
            "and sandbox.options.memory_mb."
        )


class E2BBackend(CloudBackend):
    Options = E2BOptions
    Vendor = _E2B
