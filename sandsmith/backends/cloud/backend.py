"""The base of the backends that rent a machine for each sandbox."""

import asyncio
import contextlib
import hashlib
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from sandsmith.backends.cloud import image
from sandsmith.backends.cloud.service import REQUEST, RESERVED_MB, CloudOptions, Listed, Service
from sandsmith.backends.owners import LABEL, Owner
from sandsmith.backends.requirements import PYTHON_VERSION
from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.relay.backend import RelayBackend
from sandsmith.core.relay.channel import discard
from sandsmith.core.relay.remote_machine import GoneError, RemoteMachine
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxSpec

_DISK_MB = 2048
_CLOCK_ERROR_SECONDS = 900


class CloudBackend(RelayBackend):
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
        self._built_image_file = workdir / "image"
        self._contents: image.Contents | None = None
        self._warned = False
        self.service_name = self.Vendor.name
        self.python = options.python
        self.lifetime_seconds = options.lifetime_seconds
        self.request_timeout_seconds = options.request_timeout_seconds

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
        # A workflow that reads a data file says so by having pyarrow preloaded.
        reads_tables = any(module.partition(".")[0] == "pyarrow" for module in spec.preload)
        if reads_tables and self.Vendor.default_image_lacks_tables and self._image() is None:
            raise ConfigError(
                f"Tables are read with pandas 3 and pyarrow, which {self.service_name}'s own image "
                f"does not have. {self._how_to_build()}"
            )
        box = await super().open(fitted)
        try:
            if spec.preload:
                await self._complain_of_image(box, reads_tables)
        except BaseException:
            await box.close()
            raise
        return box

    def translating(self) -> contextlib.AbstractContextManager[None]:
        return self._service.translating()

    async def build_image(self) -> str:
        requirements = image.requirements(self.policy)
        digest = hashlib.sha256(repr((PYTHON_VERSION, requirements)).encode()).hexdigest()
        name = f"sandsmith-{digest[:12]}"
        report_progress(f"Building {name} on {self.service_name}")
        with self.translating():
            built = await self._service.build_image(name, requirements)
        self.workdir.mkdir(parents=True, exist_ok=True)
        self._built_image_file.write_text(built, encoding="utf-8")
        self._contents = None
        return built

    async def check(self) -> Health:
        """Try a sandbox, and see whether its image has what the policy allows."""
        try:
            async with await self.open(SandboxSpec()) as box:
                contents = await image.look_inside(box, self.policy)
        except Exception as error:
            return Health(ok=False, detail=str(error))
        if contents is None:
            return Health(ok=False, detail=f"A trial command failed in {self.service_name}.")
        return self._judge(contents)

    async def reap(self) -> int:
        service = self._service
        listed = await service.patiently(lambda: service.find(LABEL, "1"))
        orphans = [entry for entry in listed if self._is_orphan(entry)]
        deleted = [await discard(self, entry.id, entry.delete) for entry in orphans]
        if all(deleted):  # or the lock files are still needed as evidence
            self._owner.sweep()
        return sum(deleted)

    async def close(self) -> None:
        await super().close()
        self._owner.release()
        if self._account:
            await self._account.close()

    async def create(self, spec: SandboxSpec) -> RemoteMachine:
        service, request = self._service, os.urandom(12).hex()
        labels = {**self.options.labels, **self._owner.labels(), REQUEST: request}
        try:
            with service.translating():
                return await service.create(spec, self._image(), labels)
        except GoneError as error:
            raise ConfigError(
                f"{error} Check sandbox.options.image, or build an image again."
            ) from error
        except ConfigError:
            raise
        except SandsmithError:  # it may have been made, and only the answer lost
            with contextlib.suppress(Exception):
                async with asyncio.timeout(10):
                    for entry in await service.find(REQUEST, request):
                        if entry.labels.get(REQUEST) == request:
                            await discard(self, entry.id, entry.delete)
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

    def _image(self) -> str | None:
        if self.options.image is None and self._built_image_file.exists():
            return self._built_image_file.read_text(encoding="utf-8")
        return self.options.image

    async def _complain_of_image(self, box: Sandbox, reads_tables: bool) -> None:
        """Refuse work that cannot succeed in this image, and warn once of any other lack."""
        self._contents = self._contents or await image.look_inside(box, self.policy)
        if self._contents is None or not self._contents.faults:
            return
        if reads_tables and not self._contents.reads_tables:
            health = self._judge(self._contents)
            raise ConfigError(f"{health.detail} {health.fix}")
        if not self._warned:
            self._warned = True
            health = self._judge(self._contents)
            report_warning(f"{health.detail} {health.fix}")

    def _judge(self, contents: image.Contents) -> Health:
        subject = f"The {self.service_name} image"
        if contents.faults:
            detail = f"{subject} {' and '.join(contents.faults)}."
            return Health(ok=False, detail=detail, fix=self._how_to_build())
        return Health(
            ok=True, detail=f"{subject} has {', '.join(image.needed_modules(self.policy))}"
        )

    def _how_to_build(self) -> str:
        return self._service.how_to_build(image.requirements(self.policy))
