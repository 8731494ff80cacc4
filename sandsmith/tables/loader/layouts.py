"""The types that pass between the sniffer and the loader's modules."""

from typing import Any

# How one table is stored in a file, as JSON data.
Layout = dict[str, Any]
# A pyarrow.ChunkedArray, which has no type stubs.
Cells = Any

LAYOUT_VERSION = 1


class Reading:
    """What a column's distinct texts mean. `values` lacks those that could not be read."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values
        self.notes: list[str] = []
        self.problem = ""
        self.cleanable = False  # the problem can be seen in the cells, and needs no decision
