"""The loader as one self-contained text."""

from functools import cache
from importlib.resources import files


@cache
def loader_source() -> str:
    """Return source that defines `load_table`, `column_type` and `TableError`."""
    return (files("sandsmith.tables.loader") / "load.py").read_text(encoding="utf-8")
