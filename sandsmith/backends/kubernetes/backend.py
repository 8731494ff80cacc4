"""Sandboxes in Kubernetes pods."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from sandsmith.backends.kubernetes import pod_status
from sandsmith.backends.kubernetes.cluster import REQUEST_SECONDS, Cluster, QuotaError
from sandsmith.backends.kubernetes.options import KubernetesOptions
from sandsmith.backends.kubernetes.pod import SPARE_SECONDS, Pod, command, describe, vet
from sandsmith.backends.kubernetes.stream import Stream
from sandsmith.backends.owners import LABEL, Owner
from sandsmith.core.errors import ConfigError, SandboxClosedError, SandsmithError, ServiceError
from sandsmith.core.events import report_progress
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Capability, Sandbox, SandboxSpec

_VERDICT_SECONDS = 7  # a pod's status lags behind its stream
_QUIET_SECONDS = 5  # a start that takes longer is reported


class KubernetesBackend(GuestBackend):
    """Runs the guest as process 1 of a locked-down pod, which is used once.

    `network: none` is a seccomp filter that each pod loads and tests before it runs any code. It
    needs nothing of the network plugin, which may ignore a NetworkPolicy or apply it late.
    """

    Options = KubernetesOptions
    options: KubernetesOptions
    filters_network = False  # the seccomp filter denies the loopback too
    lease_seconds = 20.0
    spare_seconds = SPARE_SECONDS

    def __init__(self, options: KubernetesOptions, workdir: Path) -> None:
        super().__init__(options, workdir)
        self.pool_size = options.pool_size
        self._owner = Owner(workdir)
        self._cluster = Cluster(options)
        self._reaped = False
        self._closing = False
        self._removals: set[asyncio.Task[bool]] = set()
        self._left_behind = False

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(Capability)

    async def open(self, spec: SandboxSpec) -> Sandbox:
        if not self.options.image:
            raise ConfigError(
                "The kubernetes sandbox needs sandbox.options.image: an image with python3 and "
                "the data libraries that the cluster can pull. The docker sandbox builds one, "
                "named sandsmith-sandbox, that you can push to your registry."
            )
        if not self._reaped:
            self._reaped = True
            await self.reap()
        return await super().open(spec)

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        asked = describe(self.options, spec, arguments, self._owner.labels())
        name = asked["metadata"]["name"]
        try:
            await self._schedule(asked)
            await self._await_start(name)
            return await self._connect(name, spec)
        except BaseException:
            self._remove_soon(name)
            raise

    async def check(self) -> Health:
        if not (health := await super().check()).ok:
            return health
        layers = [
            f"runtime class {self.options.runtime_class or 'default'}",
            "namespaces, user nobody, read-only root, no capabilities, no token",
            "seccomp, with sockets denied under network: none",
            "cgroups, watchdog",
        ]
        where = f"Kubernetes at {self._cluster.address}, namespace {self.options.namespace}"
        return Health(ok=True, detail=f"{where}; layers: {', '.join(layers)}")

    async def reap(self) -> int:
        orphans = [
            pod["metadata"]["name"]
            for pod in await self._cluster.find(f"{LABEL}=1")
            if not pod["metadata"].get("deletionTimestamp")
            and (
                pod_status.is_abandoned(pod)
                or self._owner.left_by_dead_run(pod["metadata"]["labels"])
            )
        ]
        removed = [await self._remove(name) for name in orphans]
        if all(removed):  # or the lock files are still needed as evidence
            self._owner.sweep()
        return sum(removed)

    async def close(self) -> None:
        self._closing = True
        await super().close()
        await asyncio.gather(*self._removals)
        self._owner.release(keep_evidence=self._left_behind)
        self._cluster.close()

    async def _schedule(self, asked: Pod) -> None:
        """Create the pod, and wait until a node has it."""
        seconds = self.options.scheduling_timeout_seconds
        end = time.monotonic() + seconds
        while True:
            try:
                pod = await self._cluster.create(asked)
                break
            except QuotaError:
                if time.monotonic() > end or self._closing:
                    raise
                report_progress("Waiting for room in the namespace's quota")
                await asyncio.sleep(1)
        vet(asked, pod)
        name, left = pod["metadata"]["name"], end - time.monotonic()
        pod = await self._await(name, pod_status.is_scheduled, left, "Waiting for a node")
        if not pod_status.is_scheduled(pod):
            raise pod_status.unschedulable(pod, seconds)

    async def _await_start(self, name: str) -> None:
        seconds = self.options.start_timeout_seconds
        pod = await self._await(name, pod_status.is_running, seconds, "Starting the sandbox's pod")
        if not pod_status.is_running(pod):
            said = await self._cluster.last_event(name) or "the node has said nothing"
            raise ServiceError(
                f"The sandbox's pod did not start within {seconds} s "
                f"(sandbox.options.start_timeout_seconds): {said.rstrip('.')}."
            )

    async def _await(
        self, name: str, done: Callable[[Pod], bool], seconds: float, task: str
    ) -> Pod:
        """Return the pod once it is `done` or time is up. Raise if it can no longer start."""
        began = time.monotonic()
        while True:
            pod = await self._cluster.read(name)
            if failure := pod_status.start_failure(pod):
                raise failure
            assert pod
            if done(pod) or (waited := time.monotonic() - began) > seconds:
                return pod
            if self._closing:
                raise SandboxClosedError("The sandbox backend is closed.")
            if waited > _QUIET_SECONDS:
                report_progress(task)
            await asyncio.sleep(min(0.1 + waited / 20, 1))

    async def _connect(self, name: str, spec: SandboxSpec) -> Stream:
        stream = None
        try:
            async with asyncio.timeout(REQUEST_SECONDS * 4):
                connected = await self._cluster.execute(name, command("lend", network=spec.network))
                stream = Stream(
                    connected, lambda: self._inquire(name), lambda: self._remove_soon(name)
                )
                if await stream.receive():
                    return stream
            said = stream.stderr or "the stream ended"
        except TimeoutError:
            said = "there was no answer"
        except ServiceError as error:
            said = str(error)
        try:  # process 1 has probably failed, and its status will say how
            await self._await(name, lambda _: False, _VERDICT_SECONDS, "Starting the sandbox's pod")
        finally:
            if stream:
                await stream.destroy()
        raise ServiceError(f"Cannot connect to the sandbox's pod: {said.rstrip('.')}.")

    async def _inquire(self, name: str) -> str:
        """Say why a pod's stream has ended."""
        try:
            async with asyncio.timeout(_VERDICT_SECONDS):
                while not (cause := pod_status.ending(await self._cluster.read(name))):
                    await asyncio.sleep(0.2)
                return cause
        except TimeoutError:
            return "the link to its pod, through the API server, was cut"
        except SandsmithError as error:
            return str(error)

    def _remove_soon(self, name: str) -> None:
        """Delete a pod without making `close` wait: its code has already been killed."""
        task = asyncio.create_task(self._remove(name))
        self._removals.add(task)
        task.add_done_callback(self._removals.discard)

    async def _remove(self, name: str) -> bool:
        try:
            await self._cluster.delete(name)
        except SandsmithError:  # its guest ends by itself, and `reap` will see to the rest
            self._left_behind = True
            return False
        return True
