"""The settings under `sandbox`."""

from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Names, Positive
from sandsmith.core.sandbox import SandboxSpec


class SandboxConfig(PluginOptions):
    mode: str = "auto"
    timeout_seconds: Positive = SandboxSpec.timeout_seconds
    memory_limit_mb: PositiveInt | None = None
    cpu_limit: Positive | None = None
    process_limit: PositiveInt | None = None
    disk_limit_mb: PositiveInt | None = None
    output_limit_kb: PositiveInt = SandboxSpec.output_limit_kb
    read_limit_mb: PositiveInt = SandboxSpec.read_limit_mb
    network: Literal["none", "all"] = "none"
    env: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        default_factory=dict, repr=False
    )
    preload: Names = ("numpy", "pandas", "scipy.stats")
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    def spec(self) -> SandboxSpec:
        """Return what these settings ask of a backend."""
        return SandboxSpec(**{k: v for k, v in self if k not in ("mode", "options")})
