"""Our own code that runs in sandboxes, as ordinary modules, and `calling`, which sends it there.

These modules use only the standard library, the data stack and light modules of ours, so that a
sandbox needs no Sandsmith installed.
"""

import re

_SLOW_IMPORTS = ("scipy.stats", "matplotlib.pyplot", "statsmodels.api", "seaborn", "sklearn")


def preloads(code: str) -> tuple[str, ...]:
    """Return the slow imports that a sandbox should have made before it runs a tool."""
    packages = set(re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE))
    slow = (module for module in _SLOW_IMPORTS if module.partition(".")[0] in packages)
    return ("pandas", "pyarrow.csv", *slow)
