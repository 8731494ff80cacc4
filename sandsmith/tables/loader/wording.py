"""Wording that messages share. It imports only the standard library."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def examples_of(values: Sequence[object], most: int = 3) -> str:
    """Quote the first few values, each cut short."""
    shown = [repr(f"{v[:40]}..." if isinstance(v, str) and v[40:] else v) for v in values[:most]]
    return ", ".join(shown) + (f" and {len(values) - most:,} more" if len(values) > most else "")
