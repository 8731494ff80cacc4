"""Sandboxes forked from a warm interpreter on this machine."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from sandsmith.backends.subprocess.fonts import FontCache
from sandsmith.backends.subprocess.runtime import site_folders, visible_paths
from sandsmith.backends.subprocess.warm import Unavailable, WarmInterpreter
from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ServiceError, UnsupportedError
from sandsmith.core.events import report_warning
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.loop_thread import in_thread
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, SandboxSpec

if TYPE_CHECKING:
    from sandsmith.backends.subprocess.folders import RunFolder

_ISOLATION = {Capability.FILE_ISOLATION, Capability.PROCESS_ISOLATION, Capability.NETWORK_DENIAL}
_ANYWHERE = {Capability.NETWORK_ACCESS, Capability.DISPLAYS, Capability.ORPHAN_CLEANUP}
_FIX = (
    "Use Linux 5.13 or later with user namespaces or Landlock enabled, or set sandbox.mode to "
    "docker. To run code unconfined, set sandbox.options.isolation to none."
)


class SubprocessOptions(PluginOptions):
    """`sandbox.options` for `subprocess`.

    Attributes:
        isolation: `auto` uses namespaces, or Landlock where they are denied.
        read_only_paths: More host files and folders for sandboxes to read, such as a toolchain.
        pool_size: How many forked sandboxes to keep ready.
    """

    isolation: Literal["auto", "namespaces", "landlock", "none"] = "auto"
    read_only_paths: tuple[Path, ...] = ()
    pool_size: int = Field(default=2, ge=0, le=64)

    @field_validator("read_only_paths")
    @classmethod
    def _existing(cls, paths: tuple[Path, ...]) -> tuple[Path, ...]:
        found = tuple(Path(os.path.abspath(path.expanduser())) for path in paths)
        for path in found:
            if not path.exists():
                raise ValueError(f"{path} does not exist")
            real = path.resolve()
            if str(real) in ("/", "/tmp", "/etc") or real.parts[1] in ("proc", "dev"):
                raise ValueError(f"a sandbox has its own {path}; name a narrower path")
        return found


class SubprocessBackend(GuestBackend):
    """Forks each sandbox from an interpreter that has never seen users' code or data."""

    Options = SubprocessOptions
    options: SubprocessOptions

    _landlock_abi = 1000  # tests lower it, to behave as on an older kernel

    def __init__(self, options: SubprocessOptions, workdir: Path) -> None:
        super().__init__(options, workdir)
        self.pool_size = options.pool_size
        self._modes = (
            ["namespaces", "landlock"] if options.isolation == "auto" else [options.isolation]
        )
        self._refusals: list[str] = []
        self._warm: dict[tuple[str, ...], WarmInterpreter] = {}
        self._warming = asyncio.Lock()
        self._numbers = itertools.count(1)
        self._folder: RunFolder | None = None

    @cached_property
    def capabilities(self) -> frozenset[Capability]:
        if self.unconfined:
            return frozenset(set(Capability) - _ISOLATION if sys.platform == "linux" else _ANYWHERE)
        return frozenset(Capability if self._can_isolate() else ())

    @property
    def unconfined(self) -> bool:
        return self.options.isolation == "none"

    async def warm(self, spec: SandboxSpec) -> None:
        self.require(spec)
        await self._warm_interpreter(spec.preload)

    def require(self, spec: SandboxSpec) -> None:
        if self.unconfined:
            if not hasattr(os, "fork"):
                raise UnsupportedError(
                    "The subprocess sandbox needs Linux, macOS or WSL. Set sandbox.mode to docker."
                )
            if spec.network == "none":
                raise UnsupportedError(
                    f"sandbox.{spec.filtered_by or 'network: none'} cannot be enforced with "
                    "sandbox.options.isolation: none. Remove one of the two."
                )
        elif not self.capabilities:
            raise self._cannot_isolate()
        super().require(spec)

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        warm = await self._warm_interpreter(spec.preload)
        number = next(self._numbers)
        folder = self._folder.path / str(number) if self._folder else None
        try:
            return await warm.fork(number, folder)
        except OSError as error:
            raise ServiceError(f"Cannot fork a sandbox: {error}.") from error

    async def check(self) -> Health:
        spec = SandboxSpec(network="all" if self.unconfined else "none")
        try:
            async with await self.open(spec) as box:
                result = await box.run("6 * 7")
        except Exception as error:
            return Health(ok=False, detail=str(error).removesuffix(_FIX).strip(), fix=_FIX)
        if result.value != "42":
            return Health(ok=False, detail=f"A trial run ended with '{result.status}'.", fix=_FIX)
        layers = ", ".join([*self._warm[()].layers, "watchdog"])
        return Health(ok=True, detail="; ".join([f"layers: {layers}", *self._refusals]))

    async def reap(self) -> int:
        if not hasattr(os, "fork"):
            return 0
        from sandsmith.backends.subprocess.folders import reap

        return await in_thread(lambda: reap(self.workdir))

    async def close(self) -> None:
        await super().close()
        async with self._warming:
            await in_thread(self._release)

    @cached_property
    def _fonts(self) -> FontCache:
        return FontCache()

    def _can_isolate(self) -> bool:
        if sys.platform != "linux":
            self._refusals.append("it needs Linux")
            return False
        from sandsmith.backends.subprocess.jail import landlock, linux

        if not linux.NUMBERS:
            self._refusals.append(f"it needs one of {', '.join(linux.MACHINES)}")
            return False
        if "landlock" in self._modes and min(landlock.abi(), self._landlock_abi):
            return True
        try:  # only a trial can tell whether namespaces are allowed
            self._warm[()] = self._start_warm(())
        except UnsupportedError:
            return False
        return True

    async def _warm_interpreter(self, preload: tuple[str, ...]) -> WarmInterpreter:
        if sys.platform != "linux":
            preload = ()  # macOS's system libraries do not survive a fork
        for loaded, candidate in self._warm.items():
            suits = loaded == preload or (preload and set(preload) <= set(loaded))
            if suits and candidate.alive:
                return candidate
        async with self._warming:
            if (warm := self._warm.get(preload)) and not warm.alive:
                await in_thread(self._warm.pop(preload).stop)
            if preload not in self._warm:
                self._warm[preload] = await in_thread(lambda: self._start_warm(preload))
            return self._warm[preload]

    def _start_warm(self, preload: tuple[str, ...]) -> WarmInterpreter:
        from sandsmith.backends.subprocess.folders import reap

        if not self._warm:
            with contextlib.suppress(OSError):
                reap(self.workdir)
        if preload:
            self._fonts.build()
        while self._modes:
            try:
                warm = WarmInterpreter(self._plan(self._modes[0], preload))
                warm.wait_until_ready()
            except Unavailable as error:
                if self._warm:  # it worked before, so this is no reason to settle for less
                    raise ServiceError(f"The warm interpreter did not start: {error}") from error
                self._refusals.append(f"{self._modes.pop(0)} unavailable ({error})")
                if self._modes and not error.denied:
                    report_warning(
                        f"Namespaces could not be set up ({error}), so Landlock alone isolates "
                        "code. To refuse that, set sandbox.options.isolation to namespaces."
                    )
            except OSError as error:
                raise ServiceError(f"Cannot start the subprocess sandbox: {error}.") from error
            else:
                return warm
        raise self._cannot_isolate()

    def _plan(self, isolation: str, preload: tuple[str, ...]) -> dict[str, Any]:
        from sandsmith.backends.subprocess.folders import RunFolder

        if isolation != "namespaces" and self._folder is None:
            self._folder = RunFolder(self.workdir)
        private = [Path(os.path.expanduser("~")), self.workdir.parent.parent, self.workdir]
        private += map(Path, filter(None, [os.environ.get("SANDSMITH_HOME")]))
        with contextlib.suppress(OSError):
            private.append(Path.cwd())
        return {
            "isolation": isolation,
            "preload": preload,
            "paths": visible_paths(self.options.read_only_paths, private),
            "shared": [str(path) for path in self.options.read_only_paths],
            "site": site_folders(),
            "fonts": self._fonts.folder and str(self._fonts.folder),
            "folder": self._folder and str(self._folder.path),
            "landlock_abi": self._landlock_abi,
        }

    def _cannot_isolate(self) -> UnsupportedError:
        reasons = "; ".join(self._refusals)
        return UnsupportedError(f"The subprocess sandbox cannot isolate here: {reasons}. {_FIX}")

    def _release(self) -> None:
        while self._warm:
            self._warm.popitem()[1].stop()
        if "_fonts" in vars(self):
            self._fonts.close()
        folder, self._folder = self._folder, None
        if folder:
            with contextlib.suppress(OSError):
                folder.remove()
