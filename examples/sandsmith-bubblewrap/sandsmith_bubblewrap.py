"""A Sandsmith sandbox backend that runs code under bubblewrap."""

import sys
from pathlib import Path

from sandsmith.core import (
    Capability,
    Factory,
    GuestBackend,
    GuestConnection,
    GuestProcess,
    PluginOptions,
    SandboxSpec,
    hookimpl,
)

SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", sys.base_prefix, sys.prefix)
FOR_NETWORK = ("/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs")


class BubblewrapOptions(PluginOptions):
    read_only_paths: tuple[Path, ...] = ()


class Bubblewrap(GuestBackend):
    Options = BubblewrapOptions
    options: BubblewrapOptions

    @property
    def capabilities(self) -> frozenset[Capability]:
        return frozenset(Capability)

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        command = ["bwrap", "--unshare-all", "--unshare-user", "--cap-drop", "ALL"]
        command += ["--as-pid-1", "--die-with-parent"]
        command += ["--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"]
        for folder in ("/workspace", "/scratch", "/dev/shm"):
            command += ["--size", str((spec.disk_limit_mb or 0) << 20), "--tmpfs", folder]
        visible = [*SYSTEM, *(str(path.absolute()) for path in self.options.read_only_paths)]
        if spec.network == "all":
            command.append("--share-net")
            visible += FOR_NETWORK
        for path in visible:
            command += ["--ro-bind-try", path, path]
        command += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", "/workspace"]
        return await GuestProcess.start(
            [*command, sys.executable, *arguments], env={"TMPDIR": "/scratch"}
        )


@hookimpl
def sandsmith_sandboxes() -> dict[str, Factory]:
    return {"bubblewrap": Factory(Bubblewrap, summary="Linux namespaces, made by bubblewrap")}
