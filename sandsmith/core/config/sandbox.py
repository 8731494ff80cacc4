"""The settings under `sandbox`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Names, Positive
from sandsmith.core.sandbox import SandboxSpec


class SandboxConfig(PluginOptions):
    """Which sandbox runs code, and under what limits. A limit covers all of its processes.

    Attributes:
        mode: The backend's name. `auto` is `subprocess` where that can isolate, else `docker`.
        timeout_seconds: The time limit on a call that gives none of its own.
        memory_limit_mb: Memory in use, snapshots included. Built-in backends default to 4096.
        cpu_limit: Cores' worth of processor time, such as `0.5`.
        process_limit: Processes and threads. Built-in backends default to 512.
        disk_limit_mb: The workspace and the temporary folder together. Built-in backends default
            to 4096, or 2048 in a cloud.
        output_limit_kb: The most that one call returns of stdout, and of stderr.
        read_limit_mb: The largest file that can be read from a sandbox.
        snapshot_limit: The most snapshots that a sandbox keeps at one time.
        network: `none` denies all network access, and `all` allows it unfiltered.
        env: The only environment variables that reach a sandbox from outside.
        preload: Modules to import before a sandbox is used.
        options: The settings of the chosen backend.
    """

    mode: str = "auto"
    timeout_seconds: Positive = SandboxSpec.timeout_seconds
    memory_limit_mb: PositiveInt | None = None
    cpu_limit: Positive | None = None
    process_limit: PositiveInt | None = None
    disk_limit_mb: PositiveInt | None = None
    output_limit_kb: PositiveInt = SandboxSpec.output_limit_kb
    read_limit_mb: PositiveInt = SandboxSpec.read_limit_mb
    snapshot_limit: PositiveInt = SandboxSpec.snapshot_limit
    network: Literal["none", "all"] = "none"
    env: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        default_factory=dict, repr=False
    )
    preload: Names = ("numpy", "pandas", "scipy.stats")
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    def spec(self) -> SandboxSpec:
        """Return what these settings ask of a backend."""
        return SandboxSpec(**{k: v for k, v in self if k not in ("mode", "options")})
