"""The settings under `data`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import listed


class DataConfig(PluginOptions):
    """How data files are read, and what a model may see of them."""

    share_values: bool = True
    max_file_mb: PositiveInt = 500
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_tables: PositiveInt = 500
    view_seconds: PositiveFloat = 10
    # Each of these is worked out from the file unless it is set.
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: NonNegativeInt | None = None
    header_rows: NonNegativeInt | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: Annotated[
        tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...], BeforeValidator(listed)
    ] = ()
    skip_bad_rows: bool = False
