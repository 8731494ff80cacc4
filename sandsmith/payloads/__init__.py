"""Code that travels to sandboxes as text, and the cutting and joining of that text.

`steps` and `runner` are never imported on the host. They use only the standard library and the
data stack, so that a tool needs no Sandsmith where it runs.
"""

from functools import cache
from importlib.resources import files


@cache
def source(module: str, package: str = __name__) -> str:
    """Return a module's text without importing it."""
    return (files(package) / f"{module}.py").read_text(encoding="utf-8")
