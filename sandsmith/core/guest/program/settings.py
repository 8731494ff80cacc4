"""What the host asks of the guest, and the environment that follows from it."""

from __future__ import annotations

import contextlib
import os
import sys
from importlib import import_module

ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMEXPR_NUM_THREADS")
FONT_CACHE = "SANDSMITH_FONT_CACHE"  # names a folder that holds matplotlib's list of fonts
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

_VERSION = f"python{sys.version_info.major}.{sys.version_info.minor}"


class Settings:
    """The payload of START. Sizes are bytes, and a limit of `None` is not policed."""

    env: dict[str, str]
    preload: list[str]
    network: str
    proxy: dict[str, object] | None  # what code needs in order to use the host's proxy
    output_limit: int
    memory_limit: int | None
    cpu_limit: float | None
    process_limit: int | None
    disk_limit: int | None
    lease: float | None  # end after this many seconds without a frame from the host

    def __init__(self, values: dict[str, object]) -> None:
        vars(self).update(values)


def set_defaults() -> None:
    """Set the variables that libraries read when they are imported."""
    for name in ONE_THREAD:
        os.environ.setdefault(name, "1")
    os.environ.setdefault("LANG", "C.UTF-8")
    os.environ.update(MPLBACKEND="Agg", PYTHONUNBUFFERED="1")


def preload(modules: list[str]) -> None:
    """Import what can be imported. The list is only a hint."""
    for name in modules:
        with contextlib.suppress(Exception, SystemExit):
            import_module(name)


def packages_folder(tmp: str) -> str:
    """Return where `pip install` puts packages."""
    # Debian's Python adds "local" to a prefix, except in a virtual environment.
    if sys.prefix == sys.base_prefix and any("dist-packages" in entry for entry in sys.path):
        return f"{tmp}/home/.local/local/lib/{_VERSION}/dist-packages"
    return f"{tmp}/home/.local/lib/{_VERSION}/site-packages"


def furnish(tmp: str) -> None:
    """Make a home folder under `tmp`, where `pip install` works though Python is read-only."""
    home = f"{tmp}/home"
    packages = packages_folder(tmp)
    prefix = packages.rpartition("/lib/")[0]
    os.makedirs(packages, exist_ok=True)
    path = os.environ.get("PATH", SYSTEM_PATH)
    os.environ.update(
        HOME=home,
        USER="sandbox",
        TMPDIR=tmp,
        MPLCONFIGDIR=f"{home}/.matplotlib",
        PATH=f"{prefix}/bin:{os.path.dirname(sys.executable)}:{path}",
        PIP_PREFIX=f"{home}/.local",
        PIP_BREAK_SYSTEM_PACKAGES="1",
        PYTHONPATH=":".join(filter(None, [packages, os.environ.get("PYTHONPATH")])),
    )
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
