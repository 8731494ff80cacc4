"""Decides which of the host's files a sandbox may read: the system's programs, and Python."""

import glob
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_PYTHON_PARTS = ("bin", "lib", "lib64", "include")
_CERTIFICATES = ("ssl/certs", "ssl/cert.pem", "ssl/cacert.pem", "ssl/openssl.cnf")  # never keys
_SYSTEM_PARTS = (*_PYTHON_PARTS, "sbin", "lib32", "libexec", "share", *_CERTIFICATES)
_FROM_ETC = """
    alternatives fonts ld.so.cache localtime timezone mime.types *-release *_version protocols
    services resolv.conf ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem
    pki/ca-trust/extracted ca-certificates/extracted crypto-policies matplotlibrc python3*
"""


def direct(path: str) -> str:
    """Resolve a path's `..`, which a sandbox cannot follow, and keep any link that comes after."""
    climb, found, rest = path.rpartition("/../")
    return os.path.join(os.path.realpath(f"{climb}/.."), rest) if found else path


def site_folders() -> list[str]:
    """Return the folders of installed packages that this process imports from."""
    named = (path for path in sys.path if path.endswith(("site-packages", "dist-packages")))
    return [direct(path) for path in named if os.path.isdir(path)]


def visible_paths(extra: Iterable[Path], private: Iterable[Path]) -> list[str]:
    """List the runtime and `extra`. A private folder that lies inside the runtime is cut out."""
    wanted = [f"{prefix}/{part}" for prefix in ("", "/usr", "/usr/local") for part in _SYSTEM_PARTS]
    for prefix in {sys.prefix, sys.base_prefix, sys.base_exec_prefix}:
        # Python may be installed straight into ~/.local, whose `share` is the user's own data.
        dedicated = any(os.path.exists(f"{prefix}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        wanted += [f"{prefix}/{part}" for part in (_SYSTEM_PARTS if dedicated else _PYTHON_PARTS)]
    wanted += [path for name in _FROM_ETC.split() for path in glob.glob(f"/etc/{name}")]
    wanted += [f"{sys.prefix}/pyvenv.cfg", "/nix/store", *site_folders()]
    wanted = [*map(direct, wanted), *_links(direct(sys.executable))]
    hidden = {os.path.realpath(folder) for folder in private}
    found = [part for path in wanted if os.path.exists(path) for part in _without(path, hidden)]
    return sorted({*found, *map(str, extra)})


def _links(path: str) -> Iterator[str]:
    yield path
    while os.path.islink(path):
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        yield path


def _without(path: str, hidden: set[str]) -> Iterator[str]:
    real = os.path.realpath(path)
    if not any(folder.startswith(real + "/") for folder in hidden):
        yield path
        return
    for name in os.listdir(path):
        child = f"{path}/{name}"
        target = os.path.realpath(child)
        inside = target.startswith(real + "/")  # a link that leads elsewhere is not followed
        if inside and os.path.exists(child) and not _within(target, hidden, real):
            yield from _without(child, hidden)


def _within(path: str, hidden: set[str], below: str) -> bool:
    return any(f"{path}/".startswith(f"{h}/") for h in hidden if h.startswith(below + "/"))
