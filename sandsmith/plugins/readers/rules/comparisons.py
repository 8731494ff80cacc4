"""Reads tests of numbers and dates: "over 50", "between 2019 and 2021", "3 children or more"."""

from dataclasses import replace
from typing import Any

from sandsmith.core.reading import Derived, Filter
from sandsmith.plugins.readers.rules.items import Field, Item, Run
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.quantities import in_units_of
from sandsmith.plugins.readers.rules.terms import date_part, only_date

_AMOUNT = "(NUMBER|WHEN)"
_LIST = "(NUMBER|ORDINAL|WHEN) ((AND|OR|VERSUS)+ (NUMBER|ORDINAL|WHEN))*"
_AGE_WORDS = ("over", "under", "above", "below", "between", "at least", "at most")
_BEING = {"is", "are", "were", "was", "who", "that"}
_EQUATING = {"is", "of", "was", "are", "were", "in", "on", "value", "that", "("}
_WEIGHTS = (("weight",), ("mass",), ("body", "weight"), ("body", "mass"))
_DATE_WORDS = ("after", "before", "since", "later", "earlier", "prior", "onward", "start", "end of")


def condition(field: Field, test: str, value: Any = None, **more: Any) -> Item:
    return Item(
        "CONDITION", field=field, value=Filter(column=field.term, test=test, value=value, **more)
    )


def negated(item: Item) -> Item:
    return replace(item, value=item.value.model_copy(update={"negated": not item.value.negated}))


def among(field: Field, values: list[Any], run: Run) -> Item:
    """Return a test for any of some values. Values that are joined by "and" are to be compared."""
    values = list(dict.fromkeys(values))
    test = condition(field, "in", values) if len(values) > 1 else condition(field, "==", values[0])
    joiners = run.all("AND", "OR", "VERSUS")
    compared = len(values) > 1 and joiners and joiners[-1].kind != "OR"
    return replace(test, kind="LEVELS") if compared else test


def read_comparisons(run: Run, names: Names) -> None:
    _Comparisons(run, names).read()


class _Comparisons:
    def __init__(self, run: Run, names: Names) -> None:
        self._run = run
        self._names = names

    def read(self) -> None:
        run = self._run
        run.rewrite("EXTREME NUMBER | ORDINAL NUMBER", _leading_limit)
        run.rewrite("ORDINAL (EXTREME|COMMONEST)", _place)
        run.rewrite("(COMPARE|BETWEEN) COLUMN NUMBER", _compare_first)
        run.rewrite(f"BETWEEN {_AMOUNT} (AND|TO) {_AMOUNT} | {_AMOUNT} TO {_AMOUNT}", _span)
        run.rewrite(f"COMPARE {_AMOUNT} | {_AMOUNT} ONWARD", _bound)
        run.rewrite(f"{_AMOUNT} COLUMN ONWARD", lambda m: [_bound(Run(m[::2])), m[1]])
        run.rewrite("SIGN", lambda m: _bound(Run([replace(m[0], kind="COMPARE"), _ZERO])))
        run.rewrite("WEIGH BOUND", self._weight)
        run.rewrite("NOT? BOUND COLUMN", self._before_column)
        run.rewrite("(?<!STAT) COLUMN NOT? BOUND", self._after_column)
        run.rewrite("COLUMN NOT? COMPARE STAT COLUMN? | COMPARE STAT COLUMN", _against_statistic)
        run.rewrite("COLUMN NOT? COMPARE COLUMN", _against_column)
        run.rewrite(f"{_LIST} COLUMN", lambda m: self._equals_before(m) if m[0].lead else None)
        run.rewrite(f"(?<!STAT) COLUMN NOT? {_LIST}", self._equals_after)
        run.rewrite(f"{_LIST} COLUMN", self._equals_before)
        run.rewrite("NOT? BOUND COLUMN (?!AND COLUMN|VALUE)", self._in_column)
        run.rewrite("(ROWS|VALUE|FLAG) NOT? BOUND", self._age)
        while run.rewrite("CONDITION (AND|OR) NOT? BOUND", _same_column):
            pass
        while run.rewrite("NOT? BOUND", self._implied_column):
            run.rewrite("CONDITION (AND|OR) NOT? BOUND", _same_column)
        run.rewrite(_LIST, self._implied_dates)
        run.rewrite("CALENDAR ((AND|OR|VERSUS)+ CALENDAR)*", self._calendar)
        if run.all("EXTREME", "COMMONEST"):
            run.rewrite("NUMBER (?=ROWS|COLUMN|EXTREME|COMMONEST|VALUE|FLAG|CONDITION)", _limit)

    def _before_column(self, match: Run) -> Item | None:
        """Read "more than 2 children", but leave "fare over 50 age under 30" alone."""
        bound, column = match[-2:]
        if column.lead or bound.field.term or self._is_dated(bound, column.field):
            return None
        return _bounded(column.field, match)

    def _in_column(self, match: Run) -> Item | None:
        """Read "above 90 in math"."""
        bound, column = match[-2:]
        fits = column.lead in (("in",), ("on",)) and not bound.field.term
        if not fits or self._is_dated(bound, column.field):
            return None
        return _bounded(column.field, match)

    def _after_column(self, match: Run) -> Item | None:
        bound = match[-1]
        field = match[0].field
        if (bound.field.term and bound.field != field) or self._is_dated(bound, field):
            return None
        made = _bounded(field, match)
        if made is None:
            return None
        predicate = match[1].after("is are was were") and not match[1].after("that which")
        return replace(made, predicate=predicate)

    def _is_dated(self, bound: Item, field: Field) -> bool:
        """Say whether "sales after 2020" tests the date, and not the column beside it."""
        if field.type == "date" or _holds_years(field):
            return False
        test, amounts = bound.value
        span_of_years = test == "between" and all(map(_is_year, amounts))
        return span_of_years or any(word in bound.text for word in _DATE_WORDS)

    def _weight(self, match: Run) -> Item | None:
        """Read "weigh over 500 g", where just one column is a weight or mass in that unit."""
        unit = match[1].value[1][-1].unit
        fields = [
            field
            for field in self._names.fields
            if field.unit == unit and field.bare_words in _WEIGHTS
        ]
        return _bounded(fields[0], match) if len(fields) == 1 else None

    def _age(self, match: Run) -> list[Item] | None:
        """Read "women over 60"."""
        subject, bound = match[0], match[-1]
        amounts = bound.value[1]
        plausible = all(item.text.isdigit() and item.value <= 120 for item in amounts)
        worded = bound.text.startswith(_AGE_WORDS) and set(match[1].lead) <= _BEING
        person = subject.kind != "VALUE" or subject.field.is_sex
        if not (self._names.rows_are_people and person and plausible and worded):
            return None
        made = _bounded(self._names.named("age")[0], match)
        return [subject, replace(made, lead=match[1].lead)] if made else None

    def _implied_column(self, match: Run) -> Item | None:
        bound = match[-1]
        amounts = bound.value[1]
        if bound.field.term:
            return _bounded(bound.field, match)
        if all(item.kind == "WHEN" for item in amounts):
            return _bounded(only_date(self._names, self._run), match)
        if all(map(_is_year, amounts)) and self._is_dated(bound, Field("")):
            return _bounded(self._time(), match)
        return None

    def _time(self) -> Field | None:
        """Return the column that a bare year refers to."""
        years = [field for field in self._names.fields if _holds_years(field)]
        date = only_date(self._names, self._run)
        if not years or any(item.field == date for item in self._run):
            return date
        dated = any(field.type == "date" for field in self._names.fields)
        return years[0] if years == self._names.named("year") and not dated else None

    def _equals_after(self, match: Run) -> Item | None:
        first = match.all("NUMBER", "ORDINAL", "WHEN")[0]
        if not _EQUATING.issuperset(first.lead):
            return None
        held = first.value in match[0].field.values and len(match.all("NUMBER")) > 1
        if first.after("in on") and match[0].field.type != "date" and not held:
            return None
        field = match[0].field
        dated = field.type == "date" or _holds_years(field)
        if _is_year(first) and not dated and not first.after("is was"):
            return None
        return _equality(field, match)

    def _equals_before(self, match: Run) -> Item | None:
        column = match[-1]
        plural_label = not column.field.tally and column.text.endswith("s")
        ranked = plural_label and self._run.all("EXTREME", "COMMONEST") and not match.all("ORDINAL")
        if column.lead or ranked or (_is_year(match[0]) and not _is_year(column.field.maximum)):
            return None
        return _equality(column.field, match)

    def _implied_dates(self, match: Run) -> Item | None:
        amounts = match.all("NUMBER", "ORDINAL", "WHEN")
        if all(item.kind == "WHEN" for item in amounts):
            field = only_date(self._names, self._run)
        else:
            field = self._time() if all(map(_is_year, amounts)) else None
        return _equality(field, match) if field else None

    def _calendar(self, match: Run) -> Item | None:
        named = match.all("CALENDAR")
        part, field = named[0].value[0], only_date(self._names, self._run)
        if field is None or any(item.value[0] != part for item in named):
            return None
        if len(named) > 1 and any(len(item.value[1]) > 1 for item in named):
            return None
        return among(date_part(field, part), [v for item in named for v in item.value[1]], match)


_ZERO = Item("NUMBER", "0", 0)


def _holds_years(field: Field) -> bool:
    return field.numeric and "year" in str(field.term).lower() and _is_year(field.maximum)


def _is_year(given: Any) -> bool:
    if isinstance(given, Item):
        return given.text.isdigit() and not given.unit and _is_year(given.value)
    return isinstance(given, int | float) and 1800 <= given <= 2100


def _limit(match: Run) -> Item | None:
    number = match.one("NUMBER")
    whole = isinstance(number.value, int) and number.value > 0 and number.unit != "%"
    return replace(number, kind="LIMIT") if whole and not number.unit else None


def _leading_limit(match: Run) -> list[Item] | None:
    """Read "top 5" and "first 5"."""
    word, limit = match[0], _limit(match)
    if limit is None or limit.lead or (word.kind == "ORDINAL" and word.text != "first"):
        return None
    return [limit, word] if word.kind == "EXTREME" else [replace(limit, text="first")]


def _place(match: Run) -> list[Item] | None:
    """Read "the third largest"."""
    ordinal, word = match
    whole = isinstance(ordinal.value, int) and ordinal.value > 0
    return [replace(ordinal, kind="LIMIT", text="place"), word] if whole and not word.lead else None


def _compare_first(match: Run) -> list[Item] | None:
    """Read "over the age of 60" and "between latitude 30 and 35"."""
    word, column, number = match
    span = word.kind == "BETWEEN" and not (column.field.categorical or number.lead)
    return [column, word, number] if span or (number.lead == ("of",) and column.lead) else None


def _span(match: Run) -> Item:
    return Item("BOUND", "between", ("between", match.all("NUMBER", "WHEN")))


def _bound(match: Run) -> Item:
    word = match.one("COMPARE", "ONWARD")
    return replace(word, kind="BOUND", value=(word.value, match.all("NUMBER", "WHEN")))


def _amounts(field: Field, items: list[Item]) -> list[Any] | None:
    if field.type == "date":
        fits = all(item.kind == "WHEN" or _is_year(item) for item in items)
        return [str(item.value) for item in items] if fits else None
    if not field.numeric or any(item.kind == "WHEN" for item in items):
        return None
    if _is_year(field.maximum) != all(map(_is_year, items)) and "year" in str(field.term).lower():
        return None
    return [in_units_of(field, item) for item in items]


def _signed(made: Item, match: Run) -> Item:
    return negated(made) if match.first("NOT") else made


def _bounded(field: Field | None, match: Run) -> Item | None:
    test, items = match.one("BOUND").value
    if field is None or (values := _amounts(field, items)) is None:
        return None
    value = sorted(values) if test == "between" else values[0]
    made = condition(field, test.replace("!=", "=="), value)
    return _signed(negated(made) if test == "!=" else made, match)


def _equality(field: Field, match: Run) -> Item | None:
    items = match.all("NUMBER", "ORDINAL", "WHEN")
    if match.all("ORDINAL") and not (field.categorical and field.numeric):
        return None
    if field.type == "date" and len(items) > 1 and all(map(_is_year, items)):
        field = date_part(field, "year")
    values = _amounts(field, items)
    if values and field.numeric and field.values and not set(values) <= set(field.values):
        return None
    return _signed(among(field, values, match), match) if values else None


def _same_column(match: Run) -> list[Item] | None:
    """Read the second half of "over 25 but under 30"."""
    earlier, bound = match[0], match[-1]
    if earlier.value.test not in ("<", "<=", ">", ">=", "between"):
        return None
    if bound.field.term and bound.field != earlier.field:
        return None
    made = _bounded(earlier.field, match)
    return [earlier, match[1], made] if made else None


def _against_column(match: Run) -> Item | None:
    left, right, test = match[0].field, match[-1].field, match.one("COMPARE").value
    if (left.numeric, left.type == "date") != (right.numeric, right.type == "date"):
        return None
    if left.type == "text" and test not in ("==", "!="):
        return None
    made = condition(left, test.replace("!=", "=="), other=right.term)
    return _signed(negated(made) if test == "!=" else made, match)


def _against_statistic(match: Run) -> Item | None:
    """Read "above the average", which is that of the whole table."""
    fields = {item.field for item in match.all("COLUMN")}
    function, test = match.one("STAT").value, match.one("COMPARE").value
    field = fields.pop()
    if fields or function not in ("mean", "median") or not field.numeric or test == "!=":
        return None
    whole = Derived(function=f"overall_{function}", of=(field.term,))
    return _signed(condition(field, test, other=whole), match)
