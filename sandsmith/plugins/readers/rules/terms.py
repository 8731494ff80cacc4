"""Builds derived columns: parts of dates, and arithmetic."""

from dataclasses import replace
from typing import Any

from sandsmith.core.reading import Derived
from sandsmith.plugins.readers.rules.items import MAX_CATEGORIES, Field, Item, Run
from sandsmith.plugins.readers.rules.names import Names

_OPERAND = "(COLUMN|NUMBER)"
_OPERATIONS = ("STAT", "COUNT", "TERM", "EXTREME", "SHARE", "COMMONEST", "BY")


def read_terms(run: Run, names: Names) -> None:
    run.rewrite("EXTREME COLUMN", _named_anyway)
    if not run.all("EXTREME", "COMMONEST", "ORDINAL"):
        run.rewrite("NUMBER COLUMN", _all_kinds)
    run.rewrite("COUNT COLUMN", lambda match: _tally(match, run))
    _read_periods(run, names)
    while _read_arithmetic(run):
        pass
    run.skip(lambda item: item.kind in ("OPEN", "CLOSE"))


def date_part(field: Field, part: str) -> Field:
    kind = "integer" if part in ("year", "hour") else "text"
    return Field(Derived(function=part, of=(field.term,)), kind, distinct=MAX_CATEGORIES)


def only_date(names: Names, run: Run) -> Field | None:
    """Return the date column that a question means without naming it, if that is clear."""
    dates = [field for field in names.fields if field.type == "date"]
    named = [field for field in dates if any(item.field == field for item in run)]
    choices = named or dates
    return choices[0] if len(choices) == 1 else None


def _named_anyway(match: Run) -> list[Item] | None:
    """Read "the youngest age"."""
    word, column = match
    return [replace(word, field=Field("")), column] if word.field == column.field else None


def _all_kinds(match: Run) -> Item | None:
    """Read "the four regions", where there are four."""
    number, column = match
    plural = column.text.endswith("s") and not column.field.tally and not column.lead
    return column if plural and number.value == column.field.distinct else None


def _tally(match: Run, run: Run) -> Item | None:
    """In "average number of children", nothing is counted: the column holds the numbers."""
    count, column = match
    others = [item for item in run if item.kind in _OPERATIONS]
    alone = not run.matches("BY COUNT") and all(
        item.kind == "BY" or item is count for item in others
    )
    if count.text.endswith("of") and column.field.tally and not alone:
        return column
    return None


def _read_periods(run: Run, names: Names) -> None:
    def of_column(match: Run) -> Item | None:
        column, period = match.one("COLUMN"), match.one("PERIOD")
        if column.field.type != "date":
            return None
        return replace(period, kind="COLUMN", field=date_part(column.field, period.value))

    def alone(match: Run) -> list[Item] | None:
        period, field = match[-1], only_date(names, run)
        if field is None:
            return None
        column = replace(period, kind="COLUMN", field=date_part(field, period.value))
        if period.text.endswith("ly") or period.text == "annual":
            return [replace(column, kind="ADVERB")]
        return [column]

    run.rewrite("PERIOD COLUMN | COLUMN PERIOD", of_column)
    run.rewrite("PERIOD", alone)


def _derived(function: str, *operands: Item) -> Item | None:
    columns = [item for item in operands if item.kind == "COLUMN"]
    dates = function == "-" and [item.field.type for item in columns] == ["date", "date"]
    if not columns or not (dates or all(item.field.measure for item in columns)):
        return None
    of: tuple[Any, ...] = tuple(i.field.term if i.kind == "COLUMN" else i.value for i in operands)
    if any(item.unit for item in operands):
        return None
    field = Field(Derived(function=function, of=of))
    return Item("COLUMN", " ".join(item.text for item in operands), field=field)


def _runs_higher(first: Field, second: Field) -> bool:
    ends = (first.minimum, first.maximum, second.minimum, second.maximum)
    if first.numeric != second.numeric or None in ends:
        return False
    return bool(first.minimum >= second.minimum and first.maximum >= second.maximum)


def _read_arithmetic(run: Run) -> bool:
    """Apply the tightest-binding rule that fits. Say whether one did."""

    def infix(match: Run) -> Item | None:
        return _derived(match[1].value, match[0], match[2])

    def power(match: Run) -> Item | None:
        return infix(match) if match[1].value == "**" else None

    def percentage(match: Run) -> Item | None:
        ratio = _derived("/", match[0], match[2]) if match[1].after("as") else None
        if ratio is None or not match[1].text.startswith("percent"):
            return ratio
        return _derived("*", ratio, Item("NUMBER", value=100))

    def combined(match: Run) -> Item | None:
        function = match.one("COMBINE").value
        first, second = match.all("COLUMN")
        if function == "-" and not _runs_higher(first.field, second.field):
            return None  # "the gap between low and high" is not meant to be negative
        return _derived(function, first, second)

    return any(
        run.rewrite(pattern, rule)
        for pattern, rule in (
            ("OPEN COLUMN CLOSE", lambda match: match[1]),
            ("FUNCTION COLUMN", lambda match: _derived(match[0].value, match[1])),
            ("COLUMN SQUARED", lambda match: _derived("**", match[0], Item("NUMBER", value=2))),
            (f"{_OPERAND} TIMES {_OPERAND}", power),
            (f"(?<!TIMES) {_OPERAND} TIMES {_OPERAND}", infix),
            (f"(?<!PLUS)(?<!TIMES) {_OPERAND} PLUS {_OPERAND} (?!TIMES)", infix),
            ("COLUMN SHARE COLUMN", percentage),
            ("COMBINE BETWEEN? COLUMN (TO|AND) COLUMN | COLUMN TO COLUMN COMBINE", combined),
        )
    )
