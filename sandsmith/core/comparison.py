"""Compares results, which are JSON data."""

import math
from collections.abc import Iterator
from typing import Any, TypeGuard


def is_number(value: Any) -> TypeGuard[int | float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def close(first: float, second: float) -> bool:
    """Say whether two numbers differ by no more than the order of arithmetic could explain."""
    whole = [n for n in (first, second) if isinstance(n, int) or (n.is_integer() and abs(n) < 1e15)]
    if len(whole) == 2:
        return first == second
    return math.isclose(first, second, rel_tol=1e-7, abs_tol=1e-12)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def same(first: Any, second: Any) -> bool:
    """Say whether two results hold the same things. The order of lists is ignored."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(first[k], second[k]) for k in first)
    if isinstance(first, list) and isinstance(second, list):
        pairs = zip(sorted(first, key=_place), sorted(second, key=_place), strict=False)
        return len(first) == len(second) and all(same(*pair) for pair in pairs)
    return close(first, second) if is_number(first) and is_number(second) else first == second


def _place(value: Any) -> list[str]:
    return [f"{leaf:.6g}" if isinstance(leaf, float) else str(leaf) for leaf in leaves(value)]
