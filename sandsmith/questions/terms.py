"""Builds derived columns: parts of dates, and arithmetic."""

from dataclasses import replace
from typing import Any

from sandsmith.questions.intent import Derived
from sandsmith.questions.items import MAX_CATEGORIES, Field, Item, Run
from sandsmith.questions.lexicon import LEXICON
from sandsmith.questions.names import Names
from sandsmith.questions.tokens import words

_OPERAND = "(COLUMN|NUMBER)"
_OPERATIONS = ("STAT", "COUNT", "TERM", "EXTREME", "SHARE", "COMMONEST", "BY")
_DEFINING = "is as being defined"


def read_terms(run: Run, names: Names) -> None:
    run.rewrite("COLUMN BESIDE | BESIDE COLUMN", _beside)
    run.rewrite("VALUE BESIDE", lambda match: None if match[1].lead else match[0])
    run.rewrite("EXTREME COLUMN", _named_anyway)
    run.rewrite("NUMBER COLUMN", _all_kinds)
    _merge_repeats(run)
    run.rewrite("COUNT COLUMN", lambda match: _tally(match, run))
    _read_periods(run, names)
    while _read_arithmetic(run):
        pass
    _read_definitions(run)
    run.skip(lambda item: item.kind in ("OPEN", "CLOSE"))
    _merge_repeats(run)


def date_part(field: Field, part: str) -> Field:
    kind = "integer" if part in ("year", "hour") else "text"
    return Field(Derived(function=part, of=(field.term,)), kind, distinct=MAX_CATEGORIES)


def only_date(names: Names, run: Run) -> Field | None:
    """Return the date column that a question means without naming it, if that is clear."""
    dates = [field for field in names.fields if field.type == "date"]
    named = [field for field in dates if any(item.field == field for item in run)]
    return choices[0] if len(choices := named or dates) == 1 else None


def _named_anyway(match: Run) -> list[Item] | None:
    """Read "the youngest age"."""
    word, column = match
    return [replace(word, field=Field("")), column] if word.field == column.field else None


def _all_kinds(match: Run) -> Item | None:
    """Read "the four regions", where there are four."""
    number, column = match
    plural = column.text.endswith("s") and not column.field.tally and not column.lead
    return column if plural and number.value == column.field.distinct else None


def _beside(match: Run) -> Item | None:
    column, word = match.one("COLUMN"), match.one("BESIDE")
    if word.text.startswith(("score", "rating", "figure", "amount")) and not column.field.measure:
        return None
    if word.text.startswith(("group", "categor")) and not column.field.categorical:
        return None  # nothing says what the groups of "age group" are
    return column if set(match[1].lead) <= {"of"} else None


def _merge_repeats(run: Run) -> None:
    """Read "mpg (miles per gallon)" and "paid a fare" as one mention."""

    def same(match: Run) -> Item | None:
        first, second = match.all("COLUMN")
        if first.field != second.field or len(match) == 3:
            return None
        return min(first, second, key=lambda item: item.cost)

    run.rewrite("COLUMN OPEN? COLUMN CLOSE?", same)
    run.rewrite("COLUMN COLUMN", same)


def _tally(match: Run, run: Run) -> Item | None:
    """In "average number of children", nothing is counted: the column holds the numbers."""
    count, column = match
    others = [item for item in run if item.kind in _OPERATIONS]
    alone = not run.matches("BY COUNT") and all(
        item.kind == "BY" or item is count for item in others
    )
    if count.text.endswith("of") and column.field.tally and not alone:
        return replace(column, value="tally")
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
        if period.text.endswith("ly") or period.text in ("annual", "over time"):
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


def _read_arithmetic(run: Run) -> bool:
    """Apply the tightest-binding rule that fits. Say whether one did."""

    def infix(match: Run) -> Item | None:
        return _derived(match[1].value, match[0], match[2])

    def power(match: Run) -> Item | None:
        return infix(match) if match[1].value == "**" else None

    def brackets(match: Run) -> Item | None:
        before = run[: next(n for n, item in enumerate(run) if item is match[0])]
        return None if before and before[-1].kind == "UNKNOWN" else match[1]

    def per(match: Run) -> Item | None:
        divisor = match[2].field
        amount = (divisor.tally and divisor.additive) or not divisor.categorical
        amount |= divisor.tally and LEXICON.get(words(match[2].text)[:1], ("",))[0] == "PERIOD"
        period = LEXICON.get(divisor.words[-1:], ("",))[0] == "PERIOD" and not divisor.tally
        ratio = match[1].text == "per" and amount and not period
        return _derived("/", match[0], match[2]) if ratio else None

    def percentage(match: Run) -> Item | None:
        ratio = _derived("/", match[0], match[2]) if match[1].after("as") else None
        if ratio is None or not match[1].text.startswith("percent"):
            return ratio
        return _derived("*", ratio, Item("NUMBER", value=100))

    def combined(match: Run) -> Item | None:
        return _derived(match.one("COMBINE").value, *match.all("COLUMN"))

    return any(
        run.rewrite(pattern, rule)
        for pattern, rule in (
            ("OPEN COLUMN CLOSE", brackets),
            ("FUNCTION COLUMN", lambda match: _derived(match[0].value, match[1])),
            ("COLUMN SQUARED", lambda match: _derived("**", match[0], Item("NUMBER", value=2))),
            (f"{_OPERAND} TIMES {_OPERAND}", power),
            (f"(?<!TIMES) {_OPERAND} TIMES {_OPERAND}", infix),
            ("COLUMN BY COLUMN", per),
            (f"(?<!PLUS)(?<!TIMES) {_OPERAND} PLUS {_OPERAND} (?!TIMES)", infix),
            ("COLUMN SHARE COLUMN", percentage),
            ("COMBINE BETWEEN? COLUMN (TO|AND) COLUMN | COLUMN TO COLUMN COMBINE", combined),
        )
    )


def _read_definitions(run: Run) -> None:
    """Read "revenue (price * units)" and "where revenue is price times units"."""
    defined: dict[str, Item] = {}

    def define(match: Run) -> Item | list[Item] | None:
        name, column = match[0], match.one("COLUMN")
        sign = match.first("COMPARE")
        stated = column.after(_DEFINING) or (sign is not None and sign.value == "==")
        derived = isinstance(column.field.term, Derived)
        if not (derived and stated) and not match.first("OPEN"):
            return None
        defined[name.text] = column
        repeated = sum(item.kind == "UNKNOWN" and item.text == name.text for item in run) > 1
        return [] if repeated and not match.first("OPEN") else column

    def use(match: Run) -> Item | None:
        return defined.get(match[0].text)

    run.rewrite("UNKNOWN (OPEN COLUMN CLOSE | AND? COMPARE? COLUMN)", define)
    run.rewrite("UNKNOWN", use)
