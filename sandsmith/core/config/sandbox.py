"""The settings under `sandbox`."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveInt, field_validator

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.checking import validate
from sandsmith.core.config.merging import merge
from sandsmith.core.config.validation import WorkflowName
from sandsmith.core.config.values import Names, Positive, WebAddress, listed
from sandsmith.core.network.hosts import Pattern
from sandsmith.core.network.secrets import Secret, check_secret
from sandsmith.core.sandbox import Capability, SandboxSpec

AUTOMATIC = ("subprocess", "docker")  # the backends that `auto` chooses between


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
        no_proxy: The hosts that are reached without a proxy, written as in `NO_PROXY`.
        env: The only environment variables that reach a sandbox from outside.
        preload: Modules to import before a sandbox is used.
        require: Capabilities without which no sandbox opens, such as `file_isolation`. A workflow
            or a caller can add to them, and cannot take any away.
        options: The settings of the backend that `mode` names in the same place.
        backends: Each backend's settings, under its name. They are used when it is chosen.
        workflows: Keys of this section that differ for `ask`, `improve`, `plan` or `build`, under
            the workflow's name.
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
    require: Annotated[tuple[Capability, ...], BeforeValidator(listed)] = ()
    options: dict[str, Any] = Field(default_factory=dict, repr=False)
    backends: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)
    workflows: dict[WorkflowName, dict[str, Any]] = Field(default_factory=dict, repr=False)

    @field_validator("secrets")
    @classmethod
    def _usable(cls, secrets: dict[str, SecretConfig]) -> dict[str, SecretConfig]:
        for name, secret in secrets.items():
            check_secret(name, Secret(secret.value, secret.hosts))
        return secrets

    def spec(self) -> SandboxSpec:
        """Return what these settings ask of a backend."""
        secrets = {name: Secret(each.value, each.hosts) for name, each in self.secrets.items()}
        values = {field.name: getattr(self, field.name) for field in fields(SandboxSpec)}
        return SandboxSpec(**{**values, "secrets": secrets})

    def replacing(self, changes: Mapping[str, Any], section: str = "sandbox") -> "SandboxConfig":
        """Return these settings with some keys replaced. `section` names them in an error."""
        values = {key: getattr(self, key) for key in self.model_fields_set}
        values = switched(values, self.mode, changes.get("mode") or self.mode)
        changed = validate(SandboxConfig, {**values, **changes}, section)
        require = tuple(dict.fromkeys([*self.require, *changed.require]))
        return changed.model_copy(update={"require": require})

    def for_workflow(self, name: str) -> "SandboxConfig":
        """Return the settings that one workflow uses."""
        by_name: dict[str, dict[str, Any]] = {str(k): v for k, v in self.workflows.items()}
        if not (own := {k: v for k, v in by_name.get(name, {}).items() if v is not None}):
            return self
        values = switched(
            self.model_dump(exclude_unset=True), self.mode, own.get("mode", self.mode)
        )
        merged = merge(values, own)
        keys = {*own, *(merged.keys() & {"backends"})}
        return self.replacing({key: merged[key] for key in keys}, f"sandbox.workflows.{name}")


def switched(values: Mapping[str, Any], old: str, new: str) -> dict[str, Any]:
    """Move a section's `options` under `backends.OLD`, if they were not meant for backend `new`."""
    values = dict(values)
    options, backends = values.get("options"), values.get("backends", {})
    meant = new in (old, "auto") or (old == "auto" and new not in AUTOMATIC)
    if not meant and options and isinstance(options, Mapping) and isinstance(backends, Mapping):
        values["backends"] = merge(backends, {old: values.pop("options")})
    return values
