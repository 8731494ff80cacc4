"""Host names and addresses, and the patterns in `allow_hosts` that match them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Self
from urllib.parse import urlsplit

Address = IPv4Address | IPv6Address

WEB_PORTS = {"http": 80, "https": 443}

_ANY_PORT = range(1, 65536)
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]*")  # resolvers read a name that ends in one as an address
_AUTHORITY = re.compile(r"(?:\[([0-9a-fA-F:./]+)\]|([^:\[\]]+))(?::([0-9]{1,5}|\*))?")
_NAT64 = IPv6Network("64:ff9b::/96")
_FORMS = (
    "write a name, a wildcard, an address or a network, with a port if you wish: example.org, "
    "*.example.org, 127.0.0.1:8080, [::1]:8080 or 10.0.0.0/8"
)


@dataclass(frozen=True)
class Target:
    """Where a connection is to go. A name is in lower case, with no final dot."""

    host: str | Address
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int | None = None) -> Self:
        """Read `host:port`, or raise `ValueError`."""
        host, written = _split(text)
        port = int(written) if written else default_port
        if port is None or port not in _ANY_PORT:
            raise ValueError("it has no port from 1 to 65535")
        return cls(parse_host(host), port)

    @classmethod
    def from_url(cls, url: str) -> Self:
        """Read the server of an `http` or `https` URL, or raise `ValueError`."""
        parts = urlsplit(url)
        if parts.scheme not in WEB_PORTS:
            raise ValueError("it is not an http:// or https:// URL")
        return cls(parse_host(_ascii(parts.hostname or "")), parts.port or WEB_PORTS[parts.scheme])

    @property
    def is_loopback(self) -> bool:
        return self.host == "localhost" if isinstance(self.host, str) else self.host.is_loopback

    @property
    def pattern(self) -> str:
        """The entry of `allow_hosts` that matches it."""
        return str(self.host) if self.port in WEB_PORTS.values() else str(self)

    def __str__(self) -> str:
        host = f"[{self.host}]" if isinstance(self.host, IPv6Address) else self.host
        return f"{host}:{self.port}"


@dataclass(frozen=True)
class Pattern:
    """One entry of a list of hosts. A wildcard's `hosts` begins with the dot."""

    hosts: str | IPv4Network | IPv6Network
    ports: range | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read an entry, or raise a `ValueError` that says how to write one."""
        if "@" in text or "://" in text:  # not quoted, since an address may hold a password
            raise ValueError(f"an entry is a URL, not a host; {_FORMS}")
        try:
            bare_ipv6 = text.count(":") > 1 and "[" not in text
            host, port = (text, None) if bare_ipv6 else _split(text.strip())
            ports = _ANY_PORT if port == "*" else range(int(port), int(port) + 1) if port else None
            if ports and ports[0] not in _ANY_PORT:
                raise ValueError
            if "/" in host:
                return cls(ip_network(host), ports)
            if host.startswith("*."):
                return cls("." + _name(_ascii(host[2:])), ports)
            found = parse_host(_ascii(host))
            return cls(found if isinstance(found, str) else ip_network(found), ports)
        except ValueError:
            raise ValueError(f"{text[:300]!r} is not a host; {_FORMS}") from None

    def matches(self, target: Target) -> bool:
        """Say whether it covers the target. Without a port of its own, it covers any."""
        if self.ports and target.port not in self.ports:
            return False
        if not isinstance(self.hosts, str):
            return not isinstance(target.host, str) and target.host in self.hosts
        if not isinstance(target.host, str):
            return False
        return (
            target.host.endswith(self.hosts) if self.hosts[0] == "." else target.host == self.hosts
        )


class AllowList:
    """Decides by the patterns of `allow_hosts`."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._patterns = [Pattern.parse(entry) for entry in entries]

    def allows(self, target: Target) -> bool:
        """Say whether code may ask for this target. An entry with no port allows 80 and 443."""
        on_web_port = target.port in WEB_PORTS.values()
        return any(p.matches(target) and (p.ports or on_web_port) for p in self._patterns)

    def allows_resolved(self, address: Address, port: int) -> bool:
        """Say whether an allowed name may lead to this address."""
        return is_public(address) or any(p.matches(Target(address, port)) for p in self._patterns)


def parse_host(text: str) -> str | Address:
    """Return an address, or a name in its one normal form. Raises `ValueError`."""
    try:
        address = ip_address(text)
    except ValueError:
        return _name(text)
    if isinstance(address, IPv6Address):
        return address.ipv4_mapped or IPv6Address(int(address))  # which drops a zone
    return address


def is_public(address: Address) -> bool:
    """Say whether an address, and any IPv4 address that it carries, is on the open internet."""
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address.is_site_local or address.sixtofour or address.teredo:
            return False
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _split(text: str) -> tuple[str, str | None]:
    if not (found := _AUTHORITY.fullmatch(text)) or (found[1] and ":" not in found[1]):
        raise ValueError("it is not a host and a port")
    return found[1] or found[2], found[3]


def _name(text: str) -> str:
    name = text.lower().removesuffix(".")
    labels = name.split(".")
    well_formed = text.isascii() and len(name) <= 253 and all(map(_LABEL.fullmatch, labels))
    if not well_formed or _NUMBER.fullmatch(labels[-1]):
        raise ValueError("it is not a host name")
    return name


def _ascii(name: str) -> str:
    if name.isascii():
        return name
    import idna

    return idna.encode(name, uts46=True).decode()
