"""Operations on a column of cells, as Arrow holds it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.tables.loader.layouts import Cells
from sandsmith.tables.loader.texts import PADDING, tidy_text

TEXT_TYPE = pa.large_string()
DATE_TYPE = pa.timestamp("us")


def text_cells(texts: Iterable[str | None]) -> Cells:
    return pa.chunked_array([pa.array([text or None for text in texts], TEXT_TYPE)])


def is_among(cells: Cells, words: Iterable[str]) -> Cells:
    return pc.is_in(cells, pa.array(list(words), TEXT_TYPE))


def without(cells: Cells, words: Iterable[str]) -> Cells:
    return pc.if_else(is_among(cells, words), pa.scalar(None, TEXT_TYPE), cells)


def mapped(cells: Cells, old: Any, new: Any) -> Cells:
    return pc.take(new, pc.index_in(cells, old))


def tidy_cells(cells: Cells) -> Cells:
    """Apply `tidy_text` to every cell, and make the empty ones null."""
    # As signed bytes, white space and all that is not ASCII come before "!".
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    lowest = min((np.frombuffer(b, np.int8).min() for b in buffers if b), default=ord("!"))
    if lowest > ord(" "):
        return cells
    if lowest < 0:
        cells.validate(full=True)  # the CSV reader leaves the check for UTF-8 until here
        old = pc.unique(cells.filter(pc.invert(pc.string_is_ascii(cells)))).to_pylist()
        if changed := {text: new for text in old if (new := tidy_text(text)) != text}:
            cells = replaced(cells, changed)
    cells = pc.ascii_trim(cells, PADDING.encode("ascii", "ignore").decode())
    return without(cells, [""]) if pc.min(pc.binary_length(cells)).as_py() == 0 else cells


def as_series(cells: Cells) -> "pd.Series[Any]":
    """Hand typed cells to pandas, in the types that pandas code expects."""
    kinds: dict[Any, Any] = {TEXT_TYPE: pd.StringDtype("pyarrow", np.nan)}
    if cells.null_count and pa.types.is_boolean(cells.type):
        kinds[cells.type] = pd.BooleanDtype()
    elif cells.null_count and cells.type == pa.int64() and not is_exact(cells):
        kinds[cells.type] = pd.Int64Dtype()
    series: pd.Series[Any] = cells.to_pandas(
        pa.system_memory_pool(), types_mapper=kinds.get, use_threads=False
    )
    # Arrow lends its memory read-only, and users' code assigns to cells.
    lent = isinstance(series.dtype, np.dtype) and cells.num_chunks == 1 and not cells.null_count
    return series.copy() if lent else series


def is_exact(numbers: Cells) -> bool:
    """Say whether numbers are small enough for a float to hold every whole digit."""
    return all(abs(bound or 0) < 2**53 for bound in pc.min_max(numbers).as_py().values())


def replaced(cells: Cells, changes: Mapping[str, str | None]) -> Cells:
    old, new = (pa.array(list(side), TEXT_TYPE) for side in (changes, changes.values()))
    return pc.if_else(pc.is_in(cells, old), mapped(cells, old, new), cells)


def distinct_texts(cells: Cells) -> list[str]:
    return list(pc.unique(cells).drop_null().to_pylist())


def has_byte(cells: Cells, character: str) -> bool:
    """Say quickly whether any text may hold an ASCII character."""
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    return any((np.frombuffer(b, np.uint8) == ord(character)).any() for b in buffers if b)
