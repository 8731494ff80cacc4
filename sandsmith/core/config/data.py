"""The settings under `data`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import listed


class DataConfig(PluginOptions):
    """How data files are read, and what a model may see of them.

    The keys from `sheet` to `date_order` are worked out from each file unless they are set.

    Attributes:
        share_values: Whether prompts may hold some values of a table's cells.
        max_file_mb: The largest file to read, in megabytes. It also applies once it is unpacked.
        max_rows: The most rows that a table may have.
        max_columns: The most columns that a table may have.
        max_tables: The most sheets, tables or members that one file may have.
        view_seconds: The processor time that reading one view of a SQLite file may take.
        sheet: The one sheet, SQLite table, member of a zip or list in a JSON object to read.
        encoding: The encoding of a text file, as Python names it, such as `cp1250`.
        delimiter: The character that separates columns, or `tab` or `space`.
        skip_rows: How many lines are above the header.
        header_rows: How many rows the header has, or 0 if there is none.
        footer_rows: How many filled rows at the bottom are not data. With 0, notes, totals and
            balances are all kept.
        decimal: The decimal mark in a number such as 1,234.
        date_order: How to read a date such as 01/02/2024.
        types: Whether to read a column as `text` or as a `number`, by the column's name.
        missing: More texts that mean a missing value, such as `-999`.
        skip_bad_rows: Whether to leave out rows with too many cells, instead of stopping.
    """

    share_values: bool = True
    max_file_mb: PositiveInt = 500
    max_rows: PositiveInt = 5_000_000
    max_columns: PositiveInt = 2_000
    max_tables: PositiveInt = 500
    view_seconds: PositiveFloat = 10
    sheet: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    skip_rows: NonNegativeInt | None = None
    header_rows: NonNegativeInt | None = None
    footer_rows: NonNegativeInt | None = None
    decimal: Literal["point", "comma"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    types: dict[str, Literal["text", "number"]] = Field(default_factory=dict)
    missing: Annotated[
        tuple[Annotated[str, Field(coerce_numbers_to_str=True)], ...], BeforeValidator(listed)
    ] = ()
    skip_bad_rows: bool = False
