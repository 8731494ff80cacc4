"""Suites that prove a plugin keeps its contract. Inherit one and supply its fixture."""

from typing import TYPE_CHECKING

from sandsmith._lazy import lazy_exports

if TYPE_CHECKING:
    from sandsmith.conformance_tests._public import *  # noqa: F403
else:
    __getattr__, __dir__ = lazy_exports(__name__)
