"""The contracts that plugins implement, with their results and errors."""

from typing import TYPE_CHECKING

from sandsmith._lazy import lazy_exports

if TYPE_CHECKING:
    from sandsmith.core._public import *  # noqa: F403
else:
    __getattr__, __dir__ = lazy_exports(__name__)
