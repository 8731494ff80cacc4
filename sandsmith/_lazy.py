"""Exports that are imported on first use, so that the command line starts quickly."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """Return a package's `__getattr__` and `__dir__`, which serve its `_public` module's names."""

    def __getattr__(name: str) -> Any:
        public = import_module(f"{package}._public")
        if name != "__all__" and name not in public.__all__:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(public, name)

    return __getattr__, lambda: list(__getattr__("__all__"))
