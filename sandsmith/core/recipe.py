"""The recipe contract: vetted code for one operation, and the words that ask for it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Role:
    """An argument of a recipe that names a column, or with `many` a list of columns.

    Attributes:
        kind: A `category` has few distinct values, and a `pair` has exactly two.
        optional: The question may leave it out. The argument is then `None` or an empty list.
    """

    name: str
    kind: Literal["number", "category", "pair", "any"] = "number"
    many: bool = False
    optional: bool = False


@dataclass(frozen=True)
class Setting:
    """Any other argument of a recipe. One that the question leaves out is not passed.

    Attributes:
        choices: Phrases, each with the value that it selects.
        near: Phrases beside which a number in the question is the value.
    """

    name: str
    choices: Mapping[str, Any] = field(default_factory=dict)
    near: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Computes one operation. Filters, derived columns and grouping are added around it.

    A model chooses a recipe by its `summary`, `method`, roles and settings. The phrases, in lower
    case, are for the `rules` reader, which proposes a recipe only if it accounts for every word.

    Attributes:
        code: Source that defines a function with the recipe's name. That takes a DataFrame, then
            its roles and settings as keywords, and returns a dict. It raises `ValueError` when
            the data allow no answer, and calls `warnings.warn` to tell the user something.
        method: What is computed, as a noun phrase with a `{placeholder}` for each role.
        phrases: Any one of these asks for the recipe.
        hints: These ask for it only where no recipe is named and the columns fit.
        words: Other phrases that it covers, such as the names of figures that it returns.
        drop_missing: Rows that lack a value in a role's column are dropped first, and counted.
        summary: What it returns, for a model. By default it is the summary of its `Factory`.
    """

    code: str
    method: str
    phrases: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    roles: tuple[Role, ...] = ()
    settings: tuple[Setting, ...] = ()
    drop_missing: bool = True
    summary: str = ""
