"""Code that travels to sandboxes as text, and the cutting and joining of that text.

`steps` and `runner` are never imported on the host. They use only the standard library and the
data stack, so that a tool needs no Sandsmith where it runs.
"""

import re
from functools import cache
from importlib.resources import files

_SLOW_IMPORTS = ("scipy.stats", "matplotlib.pyplot", "statsmodels.api", "seaborn", "sklearn")


@cache
def source(module: str, package: str = __name__) -> str:
    """Return a module's text without importing it."""
    return (files(package) / f"{module}.py").read_text(encoding="utf-8")


def preloads(code: str) -> tuple[str, ...]:
    """Return the slow imports that a sandbox should have made before it runs a tool."""
    packages = set(re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE))
    slow = (module for module in _SLOW_IMPORTS if module.partition(".")[0] in packages)
    return ("pandas", "pyarrow.csv", *slow)
