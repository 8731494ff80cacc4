"""Pairs statistics with the columns that they are of."""

from dataclasses import replace

from sandsmith.core.reading import Derived, Metric
from sandsmith.plugins.readers.rules.items import Field, Item, Run, Unreadable
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.tokens import singular

_ANY_TYPE = ("mode", "distinct", "count")
_ORDERED = ("min", "max", "median", "range")


def read_metrics(run: Run, names: Names) -> None:
    """Reduce statistics and counts to `METRIC` items, each holding a list of `Metric`."""
    run.rewrite("STAT COUNT", lambda match: match[1] if match[0].value == "sum" else None)
    run.rewrite("COUNT STAT", lambda match: match[0] if match[1].value == "sum" else None)
    run.rewrite("COUNT DISTINCT | DISTINCT COUNT", lambda _: Item("STAT", value="distinct"))
    run.rewrite("COUNT (AND (?=STAT))", lambda match: [_ROW_COUNT, match[1]])
    stats = "STAT (AND+ STAT)*"
    run.rewrite(f"{stats} (ROWS|CONDITION|LEVELS|GROUP)* COLUMN (AND+ COLUMN)*", _statistics)
    run.rewrite(f"COLUMN (CONDITION|LEVELS|GROUP|ROWS|AND)* {stats}", _statistics_after)
    run.rewrite("COUNT (CONDITION|LEVELS)* COLUMN?", lambda match: _count(match, names))
    run.rewrite("COLUMN METRIC", _count_after)
    _apply_modifier(run)
    _refuse_tests_of_groups(run)


def metric(*metrics: Metric) -> Item:
    return Item("METRIC", value=list(metrics))


_ROW_COUNT = metric(Metric(function="count"))


def _statistics(match: Run) -> list[Item] | None:
    columns = match.all("COLUMN")
    if match[0].value == "sum" and len(columns) > 1 and columns[0].after("of"):
        return None  # "the sum of gold and silver" may be one figure
    made = []
    for column in columns:
        for stat in match.all("STAT"):
            function, percent = stat.value if isinstance(stat.value, tuple) else (stat.value, None)
            field = column.field
            fits = field.measure or function in _ANY_TYPE
            if not (fits or (field.type == "date" and function in _ORDERED)):
                return None
            if function == "sum" and isinstance(field.term, Derived) and field.term.function == "/":
                return None  # it may be one total divided by another
            made.append(Metric(function=function, column=field.term, percent=percent))
    rest = match.all("ROWS", "CONDITION", "LEVELS", "GROUP")
    return [replace(metric(*made), field=field), *rest]


def _statistics_after(match: Run) -> list[Item] | None:
    """Read "price range" and "for age, the mean", but not "the age of the highest paid"."""
    word = match.all("STAT")[0]
    resumed = match[match.index(word) - 1].kind == "AND" or word.after("its their")
    return _statistics(match) if resumed or not word.lead else None


def _count(match: Run, names: Names) -> list[Item] | None:
    """Read "how many", which counts rows, or the kinds in a column of labels."""
    word, column, tests = match[0], match.first("COLUMN"), match.all("CONDITION", "LEVELS")
    if column is None:
        return [_ROW_COUNT, *tests]
    field = column.field
    if column.after("a an have has with"):
        return [metric(Metric(function="count", column=field.term)), *tests]
    plural = singular(column.text) != column.text or column.text == "species"
    if word.text not in ("how many", "number of"):  # "value counts of region"
        tabulated = field.categorical and not (field.unique or tests or plural)
        return [_ROW_COUNT, replace(column, kind="GROUP")] if tabulated else None
    # Where a label repeats only now and then, its rows may be what is counted.
    clear = field.unique or field.distinct * 2 <= names.table.rows
    if field.type == "text" and plural and clear and not (column.lead or field.yes_no):
        kinds = metric(Metric(function="distinct", column=field.term))
        return [replace(kinds, field=field), *tests]
    return None


def _refuse_tests_of_groups(run: Run) -> None:
    """Refuse "how many shops have sales over 50" or "only sell tea", if shops recur.

    Such a test may be of all of a shop's rows together, and a filter tests one row at a time.
    """
    for item in run.all("METRIC"):
        if item.field.unique or all(made.function != "distinct" for made in item.value):
            continue
        for test in run.all("CONDITION", "LEVELS"):
            amount = test.field.numeric and test.value.test not in ("==", "in")
            whole = test.value.negated or test.after("only just all both")
            if amount or whole or test.kind == "LEVELS":
                raise Unreadable


def _count_after(match: Run) -> list[Item] | None:
    """Read "region counts"."""
    column = match[0]
    plain = not match[1].lead and singular(column.text) == column.text
    if plain and match[1].value == _ROW_COUNT.value and column.field.categorical:
        return [match[1], replace(column, kind="GROUP")]
    return None


def _with_its_column(match: Run) -> list[Item] | None:
    word = match[0]
    if not word.field.term:
        return None
    return [replace(word, field=Field("")), Item("COLUMN", field=word.field)]


def _apply_modifier(run: Run) -> None:
    """Read "on average" and "in total", which may stand anywhere."""
    for word in run.all("MODIFIER"):
        made = [m for item in run.all("METRIC") for m in item.value]
        if not made:
            run.rewrite("EXTREME", _with_its_column)
            numbers = [item for item in run.all("COLUMN") if item.field.measure]
            if len(numbers) != 1:
                raise Unreadable
            field = numbers[0].field
            statistic = metric(Metric(function=word.value, column=field.term))
            run[run.index(numbers[0])] = replace(statistic, field=field)
        elif word.value == "mean" and not any(m.function == "mean" for m in made):
            raise Unreadable
        if word.value == "sum":
            if len({m.column for m in made}) > 1:
                raise Unreadable  # the columns are to be added first
            run[:] = [replace(i, kind="CONDITION") if i.kind == "LEVELS" else i for i in run]
    run.take("MODIFIER")
