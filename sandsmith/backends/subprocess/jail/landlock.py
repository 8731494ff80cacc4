"""Landlock: which files a process may open, and whom it may signal."""

import os
import stat
import struct
from collections.abc import Iterable

from sandsmith.backends.subprocess.jail import linux

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE, _DEVICE_IOCTL = 1 << 14, 1 << 15
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _DEVICE_IOCTL
_RIGHTS_BY_ABI = {1: 13, 2: 14, 3: 15, 4: 15}  # how many bits each version knows; later ones, 16
_ABSTRACT_SOCKETS_AND_SIGNALS = 3

TRUNCATE_ABI = 3
SCOPE_ABI = 6


def abi() -> int:
    """Return the kernel's Landlock version, or 0 if it has none."""
    try:
        return linux.call("landlock_create_ruleset", None, 0, 1)
    except (OSError, KeyError):
        return 0


def ruleset(version: int, readable: Iterable[str], writable: Iterable[str], *, scope: bool) -> int:
    """Return rules that deny every other path. `scope` keeps signals and sockets inside."""
    handled = (1 << _RIGHTS_BY_ABI.get(version, 16)) - 1
    scoped = _ABSTRACT_SOCKETS_AND_SIGNALS if scope and version >= SCOPE_ABI else 0
    attributes = struct.pack("QQQ", handled, 0, scoped)
    rules = linux.call("landlock_create_ruleset", attributes, len(attributes), 0)
    for paths, rights in (
        (readable, _EXECUTE | _READ_FILE | _READ_DIR),
        (writable, handled & ~_MAKE_DEVICES),
    ):
        for path in paths:
            try:
                fd = os.open(path, os.O_PATH)
            except OSError:
                continue
            try:
                allowed = rights if stat.S_ISDIR(os.fstat(fd).st_mode) else rights & _FOR_FILES
                linux.call("landlock_add_rule", rules, 1, struct.pack("=Qi", allowed, fd), 0)
            finally:
                os.close(fd)
    return rules


def enforce(rules: int) -> None:
    linux.call("landlock_restrict_self", rules, 0)
    os.close(rules)
