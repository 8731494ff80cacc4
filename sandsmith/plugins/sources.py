"""The built-in data sources: files, and data frames."""

import os
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError
from sandsmith.core.source import DataSource


class Files(DataSource):
    """A path on this machine."""

    def accepts(self, data: object) -> bool:
        return isinstance(data, str | os.PathLike) and os.path.lexists(os.path.expanduser(data))

    def fetch(self, data: Any, folder: Path) -> dict[str, Path]:
        path = Path(os.fsdecode(data)).expanduser()
        return {Path(path.name.removesuffix(".gz")).stem: path}


class Frames(DataSource):
    """A pandas DataFrame or Series, or any object that offers a table through Arrow."""

    def accepts(self, data: object) -> bool:
        return hasattr(data, "__arrow_c_stream__") or hasattr(data, "__arrow_c_array__")

    def fetch(self, data: Any, folder: Path) -> dict[str, Path]:
        import pandas as pd
        import pyarrow as pa
        from pyarrow import parquet

        path = folder / "table.parquet"
        try:
            is_pandas = isinstance(data, pd.DataFrame | pd.Series)
            parquet.write_table(
                _from_pandas(pd.DataFrame(data)) if is_pandas else pa.table(data), path
            )
        except (pa.ArrowException, TypeError) as error:
            raise InputError(f"This {type(data).__name__} is not a table: {error}") from error
        return {"table": path}


def _from_pandas(frame: Any) -> Any:
    """An index that labels the rows becomes columns. One that only numbers them is left out."""
    import pyarrow as pa

    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        frame = frame.reset_index(allow_duplicates=True)
    levels = (name if isinstance(name, tuple) else (name,) for name in frame.columns)
    names = [" ".join(map(str, parts)).strip() for parts in levels]
    return pa.table([_cells(column) for _, column in frame.items()], names=names)


def _cells(column: Any) -> Any:
    """Values that Parquet has no type for, or of mixed types, are kept as text, as in a CSV."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(column.astype(object).tolist())
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    try:
        if not isinstance(column.dtype, pd.IntervalDtype):
            return pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array(
        column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True
    )
