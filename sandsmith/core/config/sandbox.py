"""The settings under `sandbox`."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Names, Positive, WebAddress, listed
from sandsmith.core.network.hosts import Pattern
from sandsmith.core.network.secrets import Secret, check_secret
from sandsmith.core.sandbox import SandboxSpec


def _host(text: str) -> str:
    Pattern.parse(text)
    return text


Hosts = Annotated[tuple[Annotated[str, AfterValidator(_host)], ...], BeforeValidator(listed)]


class SecretConfig(PluginOptions):
    """A secret that a sandbox's code can use in requests, and cannot read.

    Attributes:
        value: What the proxy puts into request headers, in place of the placeholder.
        hosts: The hosts that get the value. They must be in `sandbox.allow_hosts` too.
    """

    value: str = Field(repr=False, coerce_numbers_to_str=True)
    hosts: Hosts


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
        allow_hosts: What code may reach although `network` is `none`, such as `example.org`,
            `*.example.org` or `127.0.0.1:8080`.
        secrets: A `value` and its `hosts` for each variable. Code gets only a placeholder.
        inspect_tls: Decrypt all HTTPS in the proxy, so that each request's `Host` is checked.
        proxy: The proxy by which allowed hosts are reached. The default is the host's own.
        no_proxy: The hosts that are reached without that proxy, written as in `NO_PROXY`.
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
    allow_hosts: Hosts = ()
    secrets: dict[str, SecretConfig] = Field(default_factory=dict, repr=False)
    inspect_tls: bool = False
    proxy: WebAddress | None = Field(default=None, repr=False)
    no_proxy: str | None = None
    env: dict[str, Annotated[str, Field(coerce_numbers_to_str=True)]] = Field(
        default_factory=dict, repr=False
    )
    preload: Names = ("numpy", "pandas", "scipy.stats")
    options: dict[str, Any] = Field(default_factory=dict, repr=False)

    @field_validator("secrets")
    @classmethod
    def _usable(cls, secrets: dict[str, SecretConfig]) -> dict[str, SecretConfig]:
        for name, secret in secrets.items():
            check_secret(name, Secret(secret.value, secret.hosts))
        return secrets

    def spec(self) -> SandboxSpec:
        """Return what these settings ask of a backend."""
        secrets = {name: Secret(each.value, each.hosts) for name, each in self.secrets.items()}
        values = {k: v for k, v in self if k not in ("mode", "options")}
        return SandboxSpec(**{**values, "secrets": secrets})
