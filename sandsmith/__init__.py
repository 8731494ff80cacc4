"""A language model writes code, validators check it, and a sandbox runs it."""

from typing import TYPE_CHECKING

from sandsmith._lazy import lazy_exports

if TYPE_CHECKING:
    from sandsmith._public import *  # noqa: F403
else:
    __getattr__, __dir__ = lazy_exports(__name__)
