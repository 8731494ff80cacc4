"""What a table holds, in brief. Readers are given this, and prompts are written from it."""

from typing import Literal

from pydantic import BaseModel


class ColumnProfile(BaseModel):
    """One column.

    Attributes:
        values: Its commonest values, commonest first. Numbers are listed only if they are few.
        unusual: A text of each form that the column holds, such as "12 (est.)" among "12".
            For dates, examples of how the file writes them, unless that is year first.
        holds_lists: Its cells are lists, such as "[red, blue]" or "red; blue".
        items: The commonest items of those lists, where it is clear how the cells split.
        separator: What separates those items, inside any brackets.
        description: What the file's header says of it below its name, such as a survey's question.
        order: Which way its values run from the first row to the last, if they are sorted.
        problem: Why its cells could not all be read as numbers or dates, and the fix.
        cleanable: The problem is stray cells or mixed units, which code can deal with. Any
            other problem, such as dates that could be read in two ways, is the user's to decide.
    """

    name: str
    type: Literal["integer", "number", "boolean", "date", "text"]
    missing: int
    distinct: int
    values: list[str | int | float | bool] = []
    minimum: int | float | str | None = None
    maximum: int | float | str | None = None
    unusual: list[str] = []
    holds_lists: bool = False
    order: Literal["ascending", "descending"] | None = None
    problem: str | None = None
    cleanable: bool = False
    items: list[str] = []
    separator: str = ""
    description: str = ""


class TableProfile(BaseModel):
    """A whole table.

    Attributes:
        name: Its file's name, without the extension.
        repeated_rows: How many rows are exact copies of an earlier one.
    """

    name: str = ""
    rows: int
    columns: list[ColumnProfile]
    repeated_rows: int = 0
    warnings: list[str] = []

    def column(self, name: str) -> ColumnProfile:
        return next(column for column in self.columns if column.name == name)

    def identifies_rows(self, column: ColumnProfile) -> bool:
        """Say whether a column has another value in every row, exact copies of rows aside."""
        return not column.missing and column.distinct == self.rows - self.repeated_rows
