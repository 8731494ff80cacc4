"""Sandboxes in Docker containers."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.types import LogConfig, Ulimit
from pydantic import Field

from sandsmith.backends.docker.attachment import Attachment
from sandsmith.backends.docker.image import Recipe, pull
from sandsmith.backends.owners import LABEL, Owner
from sandsmith.backends.sockets import root_cause
from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ServiceError, UnsupportedError
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.loop_thread import in_thread
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxSpec

T = TypeVar("T")

_NOBODY = 65534
_GUEST_MEMORY_MB = 256  # the supervisor and the preloaded modules
_REMOTE_LEASE = 20.0
_FIX = "Start Docker, or point DOCKER_HOST or sandbox.options.host at a running engine."


class DockerOptions(PluginOptions):
    """`sandbox.options` for `docker`.

    Attributes:
        host: The engine's address. Without it, Docker's own variables and context apply.
        image: A finished image with `python3`, in place of the one that Sandsmith builds.
        base_image: What to build on. The default is `python:3.X-slim`, as on the host.
        packages: More requirements for the built image.
        runtime: An OCI runtime that the engine knows, such as `runsc` for gVisor.
        network_name: The Docker network for builds and for `network: all`.
        ulimits: Resource limits in place of the engine's own, such as `{nofile: 4096}`.
        pool_size: How many started containers to keep ready.
    """

    host: str | None = None
    image: str | None = None
    base_image: str | None = None
    packages: tuple[str, ...] = ()
    runtime: str | None = None
    network_name: str | None = None
    ulimits: dict[str, int] = Field(default_factory=dict)
    pool_size: int = Field(default=2, ge=0, le=64)


class DockerBackend(GuestBackend):
    """Runs the guest as process 1 of a locked-down container, which is used once."""

    Options = DockerOptions
    options: DockerOptions

    def __init__(self, options: DockerOptions, workdir: Path) -> None:
        super().__init__(options, workdir)
        self.pool_size = options.pool_size
        self._owner = Owner(workdir)
        self._api: Any = None
        self._engine: dict[str, Any] = {}
        self._is_podman = False
        self._connecting = threading.Lock()
        self._preparing = asyncio.Lock()
        self._image = ""
        self._removals: set[asyncio.Task[None]] = set()

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(Capability)

    async def open(self, spec: SandboxSpec) -> Sandbox:
        async with self._preparing:
            if not self._image:
                self._image = await self._ask(self._prepare)
        return await super().open(spec)

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        labels = self._owner.labels()
        container = await self._ask(lambda: self._create(spec, arguments, labels))
        try:
            streams = dict.fromkeys(("stdin", "stdout", "stderr", "stream"), 1)
            attached = await self._ask(lambda: self._api.attach_socket(container, streams))
        except BaseException:
            self._remove_soon(container)
            raise
        connection = Attachment(attached, lambda: self._remove_soon(container))
        try:
            await self._ask(lambda: self._api.start(container))
        except BaseException:
            await connection.destroy()
            raise
        return connection

    async def check(self) -> Health:
        """Try a sandbox if the image is there. Building it would take minutes."""
        try:
            ready = await self._ask(lambda: self._has(self.options.image or self._recipe().tag))
        except (ServiceError, UnsupportedError) as error:
            return Health(ok=False, detail=str(error).removesuffix(_FIX).strip(), fix=_FIX)
        if ready and not (health := await super().check()).ok:
            return health
        security = [
            o.split(",")[0].removeprefix("name=") for o in self._engine["SecurityOptions"] or ()
        ]
        layers = [
            f"runtime {self.options.runtime or self._engine.get('DefaultRuntime', 'runc')}",
            "namespaces, user nobody, read-only root, no capabilities",
            *security,
            *(["cgroups"] if self._engine.get("MemoryLimit") else []),
            "watchdog",
        ]
        pending = "" if ready else "; the image will be prepared on first use"
        version = self._engine["ServerVersion"]
        product = "Podman" if self._is_podman else "Docker"
        return Health(ok=True, detail=f"{product} {version}; layers: {', '.join(layers)}{pending}")

    async def build_image(self) -> str:
        async with self._preparing:
            return await self._ask(self._build)

    async def reap(self) -> int:
        return await self._ask(self._reap)

    async def close(self) -> None:
        await super().close()
        await asyncio.gather(*self._removals)
        self._owner.release()
        if self._api:
            self._api.close()

    async def _ask(self, work: Callable[[], T]) -> T:
        """Do blocking work with the engine, and translate its failures."""

        def connected() -> T:
            try:
                self._connect()
                return work()
            except APIError as error:
                raise ServiceError(f"Docker refused: {error.explanation or error}") from error
            except (DockerException, OSError) as error:
                raise ServiceError(f"Cannot reach Docker ({root_cause(error)}). {_FIX}") from error

        return await in_thread(connected)

    def _connect(self) -> None:
        with self._connecting:
            if self._api:
                return
            host = self.options.host
            api = (docker.DockerClient(host) if host else docker.from_env()).api
            self._engine = api.info()
            components = api.version().get("Components") or ()
            self._is_podman = any("Podman" in component["Name"] for component in components)
            if self._engine["OSType"] != "linux":
                raise UnsupportedError("The docker sandbox needs Linux containers. Switch to them.")
            runtime, known = self.options.runtime, self._engine.get("Runtimes") or {}
            if runtime and runtime not in known:
                raise UnsupportedError(
                    f"Docker has no runtime named '{runtime}' (sandbox.options.runtime). "
                    f"It has: {', '.join(known)}."
                )
            # A local engine sees its client die. Over a network, silence is the only sign.
            if not api.base_url.startswith("http+docker://local"):
                self.lease_seconds = _REMOTE_LEASE
            self._api = api

    def _recipe(self) -> Recipe:
        return Recipe(self.options.base_image, self.options.packages)

    def _has(self, image: str) -> bool:
        try:
            return bool(self._api.inspect_image(image))
        except NotFound:
            return False

    def _prepare(self) -> str:
        self._reap()
        if image := self.options.image:
            if not self._has(image):
                pull(self._api, image)
            return image
        return self._build()

    def _build(self) -> str:
        recipe = self._recipe()
        if not self._has(recipe.tag):
            recipe.build(self._api, self.options.network_name)
        return recipe.tag

    def _create(self, spec: SandboxSpec, arguments: list[str], labels: dict[str, str]) -> str:
        assert spec.memory_limit_mb
        assert spec.disk_limit_mb
        assert spec.process_limit
        # Files live in memory, so the cgroup must hold them too. The watchdog keeps the two apart.
        memory = (spec.memory_limit_mb + spec.disk_limit_mb + _GUEST_MEMORY_MB) << 20
        # Podman refuses uid= and gid=. Its U gives a mount to the container's user.
        owner = "U" if self._is_podman else f"uid={_NOBODY},gid={_NOBODY}"
        scratch = f"rw,exec,nosuid,nodev,size={spec.disk_limit_mb}m,{owner}"
        cores = None
        if spec.cpu_limit and self._engine.get("CpuCfsQuota"):
            cores = int(max(min(spec.cpu_limit, self._engine["NCPU"]), 0.01) * 1e9)
        network = (self.options.network_name or "bridge") if spec.network == "all" else "none"
        ulimits = {"core": 0, **self.options.ulimits}
        limits = self._api.create_host_config(
            network_mode=network,
            read_only=True,
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            tmpfs={"/workspace": scratch, "/tmp": scratch},
            shm_size=min(spec.disk_limit_mb, 64) << 20,
            mem_limit=memory,
            memswap_limit=memory,
            nano_cpus=cores,
            # Another runtime's own threads count too, and the watchdog holds the exact limit.
            pids_limit=spec.process_limit + (256 if self.options.runtime else 1),
            ulimits=[Ulimit(name=name, soft=most, hard=most) for name, most in ulimits.items()],
            runtime=self.options.runtime,
            init=False,  # only process 1 is safe from the signals of the code
            auto_remove=True,
            log_config=LogConfig(type="none"),  # or the engine would store all that passes
        )
        created = self._api.create_container(
            self._image,
            entrypoint=["python3"],
            command=arguments,
            user=f"{_NOBODY}:{_NOBODY}",
            working_dir="/workspace",
            stdin_open=True,  # and not detached, so stdin closes when the host goes
            labels=labels,
            healthcheck={"test": ["NONE"]},
            host_config=limits,
            use_config_proxy=False,
        )
        return str(created["Id"])

    def _remove_soon(self, container: str) -> None:
        """Remove a container without making `close` wait: its code has already been killed."""
        task = asyncio.create_task(in_thread(lambda: self._remove(container)))
        self._removals.add(task)
        task.add_done_callback(self._removals.discard)

    def _remove(self, container: str) -> None:
        with contextlib.suppress(DockerException, OSError):  # it is gone, or `reap` will see to it
            try:
                self._api.remove_container(container, force=True, v=True)
            except APIError as error:
                if error.status_code == 409:  # the engine is removing it already
                    self._api.wait(container, timeout=10, condition="removed")

    def _reap(self) -> int:
        listed = self._api.containers(all=True, filters={"label": f"{LABEL}=1"})
        orphans = [container["Id"] for container in listed if self._owner.is_orphan(container)]
        for container in orphans:
            self._remove(container)
        self._owner.sweep()
        return len(orphans)
