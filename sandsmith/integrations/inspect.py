"""A sandbox as an Inspect environment. Inspect finds it by name: `sandbox="sandsmith"`."""

import errno
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, overload

from sandsmith.app import Sandsmith
from sandsmith.app.sandbox_handles import BlockingSandbox, BridgedSandbox
from sandsmith.core.config.loading import CONFIG_FILE, load_config
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import (
    ConfigError,
    InputError,
    SandboxClosedError,
    SandboxFileError,
    ServiceError,
)
from sandsmith.core.sandbox import Sandbox
from sandsmith.integrations._files import read_visible
from sandsmith.integrations._support import needing, runtime_of

with needing("inspect"):
    import anyio
    from inspect_ai.util import (
        ExecResult,
        OutputLimitExceededError,
        SandboxEnvironment,
        SandboxEnvironmentConfigType,
        SandboxEnvironmentLimits,
        SandboxTimeoutError,
        SandboxUnavailableError,
        SandboxUserUnsupportedError,
        sandboxenv,
    )

__all__ = ["SandsmithEnvironment"]

_NO_TIMEOUT = 24 * 3600
_CANNOT_RUN, _KILLED = 126, 137

_apps: dict[str, Sandsmith] = {}


@sandboxenv(name="sandsmith")
class SandsmithEnvironment(SandboxEnvironment):
    """Runs a sample's commands in a sandbox, as its one unprivileged user.

    Inspect opens one for each sample. Its config, if any, is the path of a `sandsmith.yaml`.

    Args:
        box: What `open_sandbox` or `open_async_sandbox` gave, to wrap one of your own.
    """

    def __init__(self, box: BlockingSandbox | Sandbox) -> None:
        super().__init__()
        self._box = BridgedSandbox(box._box, box._loop) if isinstance(box, BlockingSandbox) else box
        self._identity: list[str] = []

    @classmethod
    def config_files(cls) -> list[str]:
        return [CONFIG_FILE]

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if not isinstance(config, str | None):
            raise ConfigError(f"The sandsmith sandbox's config is the path of a {CONFIG_FILE}.")
        runtime = runtime_of(None if config is None else _app_for(load_config(config)))
        # Inspect's own limits apply, except where the configuration sets one.
        limits = {
            "timeout_seconds": _NO_TIMEOUT,
            "output_limit_kb": math.ceil(SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE / 1024),
            "read_limit_mb": math.ceil(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE / 2**20),
            "preload": (),
        }
        unset = limits.keys() - runtime.config.sandbox.model_fields_set
        box = await runtime.loop.wait(runtime.open_sandbox(None, {k: limits[k] for k in unset}))
        return {"default": cls(BridgedSandbox(box, runtime.loop))}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        with anyio.CancelScope(shield=True):
            for environment in environments.values():
                await environment.as_type(cls)._box.close()

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        with _in_inspects_terms(cmd[0] if cmd else ""):
            await self._require_user(user)
            result = await self._box.exec(
                cmd, stdin=input, cwd=cwd, env=env, timeout=timeout or None
            )
        output = result.stdout + result.stderr
        if result.status == "timeout":
            message = f"The command timed out after {result.duration_s:.0f} seconds."
            raise SandboxTimeoutError(message, output or None, reason="command")
        if result.truncated:
            kept = max(len(result.stdout.encode()), len(result.stderr.encode()))
            raise OutputLimitExceededError(f"{round(kept / 1024)} KiB", output)
        if result.exit_code == _CANNOT_RUN and output == f"{cmd[0]}: Permission denied\n":
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        code = _KILLED if result.exit_code is None else result.exit_code
        return ExecResult(result.status == "ok", code, result.stdout, result.stderr)

    async def write_file(
        self, file: str, contents: str | bytes, *, user: str | None = None
    ) -> None:
        data = contents.encode() if isinstance(contents, str) else contents
        with _in_inspects_terms(file):
            await self._require_user(user)
            await self._box.write(file, data)

    @overload
    async def read_file(
        self, file: str, text: Literal[True] = True, *, user: str | None = None
    ) -> str: ...

    @overload
    async def read_file(
        self, file: str, text: Literal[False], *, user: str | None = None
    ) -> bytes: ...

    async def read_file(
        self, file: str, text: bool = True, *, user: str | None = None
    ) -> str | bytes:
        with _in_inspects_terms(file):
            await self._require_user(user)
            data = await read_visible(self._box, file)
        if len(data) > SandboxEnvironmentLimits.MAX_READ_FILE_SIZE:
            raise _too_large()
        return data.decode() if text else data

    def default_polling_interval(self) -> float:
        return 0.2

    async def _require_user(self, user: str | None) -> None:
        if user is None:
            return
        if not self._identity:
            self._identity = (await self._box.exec(["sh", "-c", "id -u; id -un"])).stdout.split()
        if user not in self._identity:
            raise SandboxUserUnsupportedError(
                f"A Sandsmith sandbox has one user, and cannot act as {user!r}."
            )


def _app_for(config: Config) -> Sandsmith:
    """Keep one application for each configuration, so that samples share a warm backend."""
    key = config.model_dump_json()
    if key not in _apps:
        _apps[key] = Sandsmith(config)
    return _apps[key]


@contextmanager
def _in_inspects_terms(path: str) -> Iterator[None]:
    """Raise the errors that Inspect shows to the model, in place of ending the sample."""
    try:
        yield
    except SandboxFileError as error:
        if error.errno == errno.EFBIG:
            raise _too_large() from error
        code = errno.EACCES if error.errno == errno.EROFS else error.errno or errno.EIO
        raise OSError(code, os.strerror(code), path) from error
    except InputError as error:
        raise ValueError(str(error)) from error
    except (ServiceError, SandboxClosedError) as error:
        raise SandboxUnavailableError(str(error)) from error


def _too_large() -> Exception:
    return OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
