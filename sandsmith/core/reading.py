"""A reading: what a question asks for, as a recipe and its arguments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

STATISTICS = (
    *("count", "distinct", "sum", "mean", "median", "mode", "min", "max", "range", "percentile"),
    *("std", "var", "sem", "iqr", "skewness", "kurtosis"),
)
TEXT_TESTS = ("containing", "starting with", "ending with")
TESTS = ("==", "<", "<=", ">", ">=", "between", "in", "missing", *TEXT_TESTS)
OPERATORS = ("+", "-", "*", "/", "**")
FUNCTIONS = ("log", "log10", "sqrt", "abs", "overall_mean", "overall_median")
DATE_PARTS = ("year", "quarter", "month", "week", "day", "hour", "weekday", "month_name")


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Derived(_Frozen):
    """A column computed by one of `OPERATORS`, `FUNCTIONS` or `DATE_PARTS`.

    `of` holds the operands: columns' names, numbers, or other derived columns.
    """

    function: str
    of: tuple[str | int | float | Derived, ...]

    def __str__(self) -> str:
        if len(self.of) == 1:
            return f"{self.function}({self.of[0]})"
        return f"({f' {self.function} '.join(map(str, self.of))})"


Term = str | Derived


class Filter(_Frozen):
    """One of `TESTS`, which rows must pass. With `either`, passing it or the one before is enough.

    The column is compared with `other` if that is given, and else with `value`. A date is text
    that names a day, month, quarter or year.
    """

    column: Term
    test: str
    value: Any = None
    other: Term | None = None
    negated: bool = False
    either: bool = False

    def __str__(self) -> str:
        if self.test == "between":
            target = "{!r} and {!r}".format(*self.value)
        else:
            target = "" if self.test == "missing" else str(self.other or repr(self.value))
        test = {"==": ""}.get(self.test, self.test)
        verb = "is not" if self.negated else "is"
        return " ".join(filter(None, [str(self.column), verb, test, target]))


class Metric(_Frozen):
    """One of `STATISTICS` of a column, or with no column, the count of rows."""

    function: str
    column: Term | None = None
    percent: int | float | None = None

    def __str__(self) -> str:
        if self.column is None:
            return "number of rows"
        names = {
            "percentile": f"percentile {self.percent}",
            "distinct": "number of distinct values",
            "count": "number of values",
            "std": "sample standard deviation",
            "var": "sample variance",
            "sem": "standard error of the mean",
            "iqr": "interquartile range",
            "min": "minimum",
            "max": "maximum",
        }
        return f"{names.get(self.function, self.function)} of {self.column}"


class Reading(_Frozen):
    """One reading of a question.

    Attributes:
        operation: A recipe's name.
        columns: The columns in each of the recipe's roles.
        cases: For a share, the rows counted among those that pass `filters`.
        settings: The values of the recipe's settings.
    """

    operation: str
    columns: dict[str, Term | list[Term]] = {}
    metrics: tuple[Metric, ...] = ()
    filters: tuple[Filter, ...] = ()
    cases: tuple[Filter, ...] = ()
    group_by: tuple[Term, ...] = ()
    sort: Literal["ascending", "descending"] | None = None
    limit: int | None = None
    decimals: int | None = None
    settings: dict[str, Any] = {}

    def role_terms(self) -> list[Term]:
        return [term for held in self.columns.values() for term in as_list(held)]

    def column_names(self) -> list[str]:
        """Return every column of the table that this reads."""
        tests = (*self.filters, *self.cases)
        terms = [
            *self.role_terms(),
            *(metric.column for metric in self.metrics),
            *self.group_by,
            *(term for test in tests for term in (test.column, test.other)),
        ]
        return list(dict.fromkeys(name for term in terms for name in _names(term)))

    def outline(self) -> dict[str, Any]:
        """Return the fields that are set, in the short form that a model reads and writes."""
        fields = {
            "operation": self.operation,
            "columns": [str(term) for term in self.role_terms()],
            "metrics": [str(metric) for metric in self.metrics],
            "filters": in_words(self.filters),
            "cases": in_words(self.cases),
            "group_by": [str(term) for term in self.group_by],
            "sort": self.sort,
            "limit": self.limit,
            "decimals": self.decimals,
            **self.settings,
        }
        return {key: value for key, value in fields.items() if value not in (None, "", [])}


def as_list(held: Term | list[Term]) -> list[Term]:
    """Return the columns in a role, whether it holds one or several."""
    return held if isinstance(held, list) else [held]


def alternatives(filters: tuple[Filter, ...]) -> list[list[Filter]]:
    """Split filters into lists, in each of which a row must pass at least one."""
    lists: list[list[Filter]] = []
    for test in filters:
        if test.either and lists:
            lists[-1].append(test)
        else:
            lists.append([test])
    return lists


def in_words(filters: tuple[Filter, ...]) -> str:
    parts = (
        str(tests[0]) if len(tests) == 1 else f"({' or '.join(map(str, tests))})"
        for tests in alternatives(filters)
    )
    return " and ".join(parts)


def _names(term: object) -> Iterator[str]:
    if isinstance(term, str):
        yield term
    elif isinstance(term, Derived):
        for operand in term.of:
            yield from _names(operand)
