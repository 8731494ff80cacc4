"""Joins a guest's sandbox to its proxy and its forwarded ports."""

from __future__ import annotations

import contextvars
import functools
from typing import TYPE_CHECKING, Any, Self

from sandsmith.core.errors import ConfigError, UnsupportedError
from sandsmith.core.loop_thread import in_thread
from sandsmith.core.network.hosts import AllowList
from sandsmith.core.network.ports import Ports
from sandsmith.core.network.secrets import check_secret
from sandsmith.core.network.tunnel import Tunnel
from sandsmith.core.sandbox import SandboxSpec

if TYPE_CHECKING:
    from sandsmith.core.network.proxy import Proxy


class NetworkAccess:
    """What can cross the boundary of one sandbox. Without a proxy, nothing gets out."""

    def __init__(self, spec: SandboxSpec, proxy: Proxy | None) -> None:
        self._spec = spec
        self._proxy = proxy
        self._ports: Ports | None = None

    @classmethod
    async def prepare(cls, spec: SandboxSpec) -> Self:
        return cls(spec, await in_thread(lambda: _make_proxy(spec)) if spec.filtered_by else None)

    @property
    def guest_settings(self) -> dict[str, Any] | None:
        return self._proxy.guest_settings if self._proxy else None

    def attach(self, tunnel: Tunnel) -> None:
        """Begin to serve a started guest, or raise `UnsupportedError`."""
        if tunnel.available:
            self._ports = Ports(tunnel)
        if self._proxy:
            if not tunnel.available:
                raise _no_loopback(f"sandbox.{self._spec.filtered_by}")
            tunnel.serve = functools.partial(self._proxy.serve, tunnel)

    def report_to_caller(self) -> None:
        """Have the listeners of the present call hear of connections from now on."""
        if self._proxy:
            self._proxy.gateway.context = contextvars.copy_context()

    def forward(self, port: int) -> tuple[str, int]:
        if self._ports is None:
            raise _no_loopback("forward()")
        return self._ports.forward(port)


def _make_proxy(spec: SandboxSpec) -> Proxy:
    from sandsmith.core.network.proxy import Proxy

    try:
        AllowList(spec.allow_hosts)
        for name, secret in spec.secrets.items():
            check_secret(name, secret)
    except ValueError as error:
        raise ConfigError(f"Bad setting under 'sandbox': {error}.") from None
    if both := sorted(spec.secrets.keys() & spec.env.keys()):
        raise ConfigError(
            f"{both[0]} is in sandbox.secrets, and also in sandbox.env, which the code can read. "
            "Remove it from sandbox.env."
        )
    return Proxy(spec)


def _no_loopback(what: str) -> UnsupportedError:
    return UnsupportedError(
        f"{what} needs a loopback interface inside the sandbox, and this one has none. Choose "
        "another backend with sandbox.mode."
    )
