"""Wraps any backend's sandbox, so that what runs in it is reported as events."""

import asyncio
import inspect
import os
import shlex
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, Any, Literal

from sandsmith.core.background import BackgroundProgram
from sandsmith.core.config.secrets import masked, secrets_of
from sandsmith.core.events import (
    CodeFinished,
    CodeStarted,
    FileSent,
    SandboxClosed,
    SandboxOpened,
    current_run,
    current_sandbox,
    emit,
    own_call,
)
from sandsmith.core.folders import Source
from sandsmith.core.results import Result
from sandsmith.core.run_ids import new_id
from sandsmith.core.sandbox import OutputCallback, Sandbox, SandboxBackend, SandboxSpec

_SOURCE_FILES = (".py", ".sh", ".js", ".cjs", ".mjs", ".jsx", ".ts", ".tsx")
_LIMITS = (
    "timeout_seconds",
    "memory_limit_mb",
    "cpu_limit",
    "process_limit",
    "disk_limit_mb",
    "network",
    "allow_hosts",
)


class ObservedSandbox(Sandbox):
    """A sandbox that announces code before it runs, and its outcome afterwards."""

    _box: Sandbox

    def __init__(self, backend: str, spec: SandboxSpec) -> None:
        self._backend = backend
        self._id = new_id()
        self._run = current_run.get() or self._id
        self._limits = {key: value for key in _LIMITS if (value := getattr(spec, key, None))}
        self._secrets = secrets_of(spec)
        self._closed = False

    @classmethod
    async def open(cls, name: str, backend: SandboxBackend, spec: SandboxSpec) -> Sandbox:
        self = cls(name, spec)
        with self._scope():
            self._box = await backend.open(spec)
            self.features = self._box.features
            # The methods that run no code of the caller's go straight to the backend's own.
            for method, _ in inspect.getmembers(Sandbox, inspect.iscoroutinefunction):
                if not method.startswith("_") and method not in vars(cls):
                    setattr(self, method, getattr(self._box, method))
            capabilities = tuple(sorted(map(str, backend.capabilities)))
            emit(SandboxOpened(backend=name, capabilities=capabilities, limits=self._limits))
        return self

    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        with self._scope():
            finish = self._announce("run", str(code), timeout)
            return await _reported(
                self._box.run(code, timeout=timeout, on_output=on_output), finish
            )

    async def exec(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OutputCallback | None = None,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        with self._scope():
            finish = self._announce("exec", _command(argv), timeout, stdin, env)
            call = self._box.exec(
                argv, timeout=timeout, on_output=on_output, stdin=stdin, cwd=cwd, env=env
            )
            return await _reported(call, finish)

    async def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> BackgroundProgram:
        with self._scope():
            finish = self._announce("start", _command(argv), None, stdin, env)
            try:
                program = await self._box.start(argv, stdin=stdin, cwd=cwd, env=env)
            except BaseException as error:
                finish(error)
                raise
            program.when_ended(finish)
            return program

    async def write(self, path: str, data: bytes) -> None:
        with self._scope():
            if isinstance(data, bytes | bytearray | memoryview):  # the backend refuses the rest
                code = self._text(bytes(data)) if str(path).endswith(_SOURCE_FILES) else None
                emit(FileSent(path=str(path), size=len(data), code=code))
            await self._box.write(path, data)

    async def upload(self, source: Source, path: str | None = None) -> None:
        with self._scope():
            host = os.path.abspath(source) if isinstance(source, str | os.PathLike) else None
            emit(FileSent(path=str(path or os.path.basename(host or "")), source=host))
            await self._box.upload(source, path)

    async def lend(self, file: IO[bytes], path: str) -> str | int:
        with self._scope():
            emit(FileSent(path=path))
            return await self._box.lend(file, path)

    async def read(self, path: str) -> bytes:
        return await self._box.read(path)

    async def close(self) -> None:
        with self._scope():
            await self._box.close()
            if not self._closed:
                self._closed = True
                emit(SandboxClosed())

    @contextmanager
    def _scope(self) -> Iterator[None]:
        run, sandbox = (
            current_run.set(current_run.get() or self._run),
            current_sandbox.set(self._id),
        )
        try:
            yield
        finally:
            current_sandbox.reset(sandbox)
            current_run.reset(run)

    def _text(self, content: bytes | str, env: Mapping[str, str] | None = None) -> str:
        text = content.decode(errors="replace") if isinstance(content, bytes) else str(content)
        return masked(text, {**self._secrets, **(env if isinstance(env, Mapping) else {})})

    def _masked(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self._text(key): self._masked(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._masked(each) for each in value]
        return self._text(value) if isinstance(value, str) else value

    def _announce(
        self,
        method: Literal["run", "exec", "start"],
        code: str,
        timeout: float | None,
        stdin: bytes | str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Callable[[Result | BaseException], None]:
        """Report a call, and return the function that reports its end."""
        call, backend, began = new_id(), self._backend, time.perf_counter()
        limits: dict[str, Any] = dict(self._limits)
        if timeout is not None or method == "start":
            limits["timeout_seconds"] = timeout
        # Our modules' text would bury the code that matters, and be the same on every line.
        own, arguments = own_call.get(), None
        if own and own[0] == code:
            code, arguments = own[1], self._masked(own[2])
        emit(
            CodeStarted(
                call=call,
                method=method,
                backend=backend,
                code=self._text(code, env),
                arguments=arguments,
                stdin=None if stdin is None else self._text(stdin, env),
                limits=limits,
            )
        )

        def finish(end: Result | BaseException) -> None:
            seconds = time.perf_counter() - began
            emit(CodeFinished(call=call, backend=backend, seconds=seconds, **_outcome(end)))

        return finish


async def _reported(
    call: Awaitable[Result], finish: Callable[[Result | BaseException], None]
) -> Result:
    try:
        result = await call
    except BaseException as error:
        finish(error)
        raise
    finish(result)
    return result


def _outcome(end: Result | BaseException) -> dict[str, Any]:
    if isinstance(end, Result):
        error = end.error.type if end.error else None
        return {"outcome": end.status, "exit_code": end.exit_code, "error": error}
    if isinstance(end, asyncio.CancelledError):
        return {"outcome": "cancelled"}
    return {"outcome": "failed", "error": type(end).__name__}


def _command(argv: Sequence[str]) -> str:
    return shlex.join(map(str, argv)) if isinstance(argv, list | tuple) else str(argv)
