"""Lays one set of settings over another."""

import re
from collections.abc import Iterable, Mapping
from typing import Any


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """Return `base` with `over` laid on top, section by section."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def canonical(name: str) -> str:
    """Spell a name as installers do, for which `My_Plugin` and `my-plugin` are one."""
    return re.sub(r"[-_.]+", "-", name).lower()


def respelled(values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return `values` with each key that is another spelling of one of `names` put right."""
    right = set(names)
    by_spelling = {canonical(str(name)): name for name in right - values.keys()}
    return {
        key if key in right else by_spelling.get(canonical(str(key)), key): value
        for key, value in values.items()
    }
