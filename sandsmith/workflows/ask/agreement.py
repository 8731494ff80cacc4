"""Compares results that were written to one shape: field by field, and rows by their keys."""

import math
from collections.abc import Sequence
from typing import Any

from sandsmith.core.comparison import close, is_number
from sandsmith.registry import Field


def agree(first: dict[str, Any], second: dict[str, Any], fields: Sequence[Field]) -> bool:
    """Say whether every figure is in both results. With no `fields`, order counts everywhere."""
    shapes = {field.name: field for field in fields}
    return first.keys() == second.keys() and all(
        _equal(_arranged(first[name], shapes.get(name)), _arranged(second[name], shapes.get(name)))
        for name in first
    )


def groups(results: Sequence[dict[str, Any]], fields: Sequence[Field]) -> list[list[int]]:
    """Return the places of the results that agree with each other, the largest group first."""
    found: list[list[int]] = []
    for place, result in enumerate(results):
        alike = next((g for g in found if agree(results[g[0]], result, fields)), None)
        if alike is None:
            found.append([place])
        else:
            alike.append(place)
    return sorted(found, key=len, reverse=True)


def _arranged(value: Any, field: Field | None) -> Any:
    """Sort a list or table whose order is no part of the answer."""
    if field is None or field.ordered or not isinstance(value, list):
        return value
    if field.type != "table" or not all(isinstance(row, dict) for row in value):
        return sorted(value, key=_place)
    names = [*field.keys, *(column.name for column in field.columns)]
    return sorted(value, key=lambda row: [_place(row.get(name)) for name in names])


def _place(value: Any) -> tuple[float, str]:
    if isinstance(value, float) and not value.is_integer():
        return float(f"{value:.9g}"), ""
    return (value, "") if is_number(value) else (math.inf, repr(value))


def _equal(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_equal, first, second))
    if is_number(first) and is_number(second):
        return close(first, second)
    return type(first) is type(second) and bool(first == second)
