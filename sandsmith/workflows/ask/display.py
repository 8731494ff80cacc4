"""Lays a result out as tables, and spells their cells. Only here is a number rounded."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sandsmith.core.comparison import is_number

MOST_SHOWN = 50
_MOST_DECIMALS = 8


@dataclass(frozen=True)
class Grid:
    """One table of a result, under its field's name."""

    title: str
    header: list[str]
    rows: list[list[Any]]

    def spelled(self, most: int | None = None) -> list[tuple[str, ...]]:
        """Return the first rows as text, with one number format in each column."""
        columns = zip(*self.rows[:most], strict=True)
        return list(zip(*map(_spelled_column, columns), strict=True))

    def numeric(self) -> list[bool]:
        return [any(is_number(row[n]) for row in self.rows) for n in range(len(self.header))]


def single_values(result: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in result.items() if not isinstance(value, list | dict)}


def grids(result: Mapping[str, Any]) -> list[Grid]:
    """Return a table for each field that holds several values."""
    return [_grid(name, value) for name, value in result.items() if isinstance(value, list | dict)]


def main_grid(result: Mapping[str, Any]) -> Grid:
    """Return a result's first table, or else its single values as one row."""
    return next(iter(grids(result)), Grid("", list(result), [list(result.values())]))


def _grid(name: str, value: list[Any] | dict[str, Any]) -> Grid:
    if isinstance(value, dict):
        parts = ((k, v if isinstance(v, dict) else {"value": v}) for k, v in value.items())
        label = "label" if name in ("value", "answer") else name
        records = [{label + "_" * (label in part): key, **part} for key, part in parts]
    else:
        records = [item if isinstance(item, dict) else {name: item} for item in value]
    header = list(dict.fromkeys(key for record in records for key in record)) or [name]
    return Grid(name, header, [[record.get(key) for key in header] for record in records])


def spelled(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.2f}" if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list):
        return ", ".join(map(spelled, value))
    if isinstance(value, dict):
        return ", ".join(f"{key}: {spelled(item)}" for key, item in value.items())
    return "" if value is None else str(value)


def _spelled_column(values: Sequence[Any]) -> list[str]:
    """Whole numbers are left as they are, since they may be years or identifiers."""
    numbers = [value for value in values if is_number(value)]
    if all(isinstance(number, int) for number in numbers):
        return [spelled(value) for value in values]
    form = _number_format(numbers)
    return [format(value, form) if is_number(value) else spelled(value) for value in values]


def _number_format(numbers: Sequence[float]) -> str:
    """Show six digits of the largest number and two of the smallest, without idle zeros."""
    sizes = [math.floor(math.log10(abs(number))) for number in numbers if number] or [0]
    decimals = max(2, 5 - max(sizes), 1 - min(sizes))
    if decimals > _MOST_DECIMALS or max(sizes) >= 15:
        return ".3e"
    while decimals and all(f"{number:.{decimals}f}".endswith("0") for number in numbers):
        decimals -= 1
    return f",.{decimals}f" if max(sizes) >= 4 else f".{decimals}f"
