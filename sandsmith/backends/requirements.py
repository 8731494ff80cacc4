"""What goes into the images that Sandsmith builds."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"

_LIBRARIES = """
    numpy pandas scipy statsmodels matplotlib seaborn scikit-learn openpyxl python-calamine pyarrow
    hypothesis pytest
"""


def pinned_libraries(more: Iterable[str] = ()) -> list[str]:
    """Return requirements for the versions on this machine, so that results agree.

    They cover the data libraries and `more` distributions, leaving out any that is not installed.
    """
    pinned = []
    for name in dict.fromkeys([*_LIBRARIES.split(), *more]):
        with suppress(metadata.PackageNotFoundError):
            pinned.append(f"{name}=={metadata.version(name)}")
    return pinned
