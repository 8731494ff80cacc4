"""The base of the backends that rent a machine for each sandbox."""

import asyncio
import contextlib
import os
import sys
import time
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any, ClassVar

from sandsmith.backends.cloud.channel import Channel, discard
from sandsmith.backends.cloud.service import (
    REQUEST,
    RESERVED_MB,
    CloudOptions,
    GoneError,
    Listed,
    Machine,
    Service,
)
from sandsmith.backends.owners import LABEL, Owner
from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.core.events import report_warning
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxSpec

_DISK_MB = 2048
_CLOCK_ERROR_SECONDS = 900
_TABLE_READERS = ("pandas", "pyarrow", "openpyxl")
_DISTRIBUTIONS = {"sklearn": "scikit-learn"}


class CloudBackend(GuestBackend):
    """Runs the guest in a vendor's machine, which is used once.

    The vendor enforces isolation, the network rule and the machine's size. Within that size the
    guest polices the limits.
    """

    Options: ClassVar[type[PluginOptions]] = CloudOptions
    Vendor: ClassVar[type[Service]]
    options: CloudOptions

    def __init__(self, options: CloudOptions, workdir: Path) -> None:
        super().__init__(options, workdir)
        self.pool_size = options.pool_size
        self._owner = Owner(workdir)
        self._account: Service | None = None
        self._versions: dict[str, Any] | None = None
        self._warned = False

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(Capability)

    @property
    def _service(self) -> Service:
        if self._account is None:
            self._account = self.Vendor(self.options)
        return self._account

    async def open(self, spec: SandboxSpec) -> Sandbox:
        fitted = replace(
            spec,
            memory_limit_mb=spec.memory_limit_mb or self._service.memory_mb - RESERVED_MB,
            disk_limit_mb=spec.disk_limit_mb or _DISK_MB,
        )
        box = await super().open(fitted)
        if spec.preload and not self._warned and not (image := self._judge_image()).ok:
            self._warned = True
            report_warning(f"{image.detail} {image.fix}")
        return box

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        channel = Channel(self._service, await self._create(spec))
        try:
            if self._versions is None:
                self._versions = await channel.open(arguments, self._libraries())
            else:
                await channel.open(arguments, ())
        except BaseException:
            await channel.destroy()
            raise
        return channel

    async def check(self) -> Health:
        """Try a sandbox, and see whether its image has what the policy allows."""
        health = await super().check()
        return self._judge_image() if health.ok else health

    async def reap(self) -> int:
        service = self._service
        listed = await service.patiently(lambda: service.find(LABEL, "1"))
        orphans = [entry for entry in listed if self._is_orphan(entry)]
        deleted = [await discard(service, entry.id, entry.delete) for entry in orphans]
        if all(deleted):  # or the lock files are still needed as evidence
            self._owner.sweep()
        return sum(deleted)

    async def close(self) -> None:
        await super().close()
        self._owner.release()
        if self._account:
            await self._account.close()

    async def _create(self, spec: SandboxSpec) -> Machine:
        service, request = self._service, os.urandom(12).hex()
        labels = {**self.options.labels, **self._owner.labels(), REQUEST: request}
        try:
            with service.translating():
                return await service.create(spec, labels)
        except GoneError as error:
            raise ConfigError(f"{error} Check sandbox.options.image.") from error
        except ConfigError:
            raise
        except SandsmithError:  # it may have been made, and only the answer lost
            with contextlib.suppress(Exception):
                async with asyncio.timeout(10):
                    for entry in await service.find(REQUEST, request):
                        if entry.labels.get(REQUEST) == request:
                            await discard(service, entry.id, entry.delete)
            raise

    def _is_orphan(self, entry: Listed) -> bool:
        if entry.labels.get(LABEL) != "1":
            return False
        now = time.time()
        if entry.deadline is None:
            expired = entry.halted
        else:  # one that still runs may only seem late, by this machine's clock
            grace = 0 if entry.halted else _CLOCK_ERROR_SECONDS
            expired = entry.deadline.timestamp() + grace < now
        return expired or self._owner.left_by_dead_run(entry.labels)

    def _libraries(self) -> list[str]:
        allowed = ["sklearn" if n == "scikit-learn" else n for n in self.policy.allowed_libraries]
        names = {name.partition(".")[0] for name in allowed if self.policy.allows(name)}
        return sorted({*names, *_TABLE_READERS} - {""} - sys.stdlib_module_names)

    def _judge_image(self) -> Health:
        versions, libraries, service = self._versions or {}, self._libraries(), self._service
        missing = [name for name in libraries if versions.get(name) is None]
        faults = [f"lacks {', '.join(missing)}"] if missing else []
        if (major := str(versions.get("pandas")).partition(".")[0]) in ("0", "1", "2"):
            faults.append(f"has pandas {major}, where tables are read with pandas 3 or later")
        image = f"The {service.name} image"
        if not faults:
            return Health(ok=True, detail=f"{image} has {', '.join(libraries)}")
        build = service.how_to_build.format(packages=[_pinned(name) for name in libraries])
        return Health(
            ok=False,
            detail=f"{image} {' and '.join(faults)}.",
            fix=f"Build one with {build}, and name it in sandbox.options.image. Libraries that "
            "you do not need can leave policy.allowed_libraries.",
        )


def _pinned(module: str) -> str:
    """Return a requirement for this machine's version of a library, so that results agree."""
    name = _DISTRIBUTIONS.get(module, module)
    try:
        return f"{name}=={metadata.version(name)}"
    except metadata.PackageNotFoundError:
        return name
