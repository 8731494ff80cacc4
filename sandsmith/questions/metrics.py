"""Pairs statistics with the columns that they are of."""

from dataclasses import replace

from sandsmith.questions.intent import Metric
from sandsmith.questions.items import Field, Item, Run, Unreadable
from sandsmith.questions.tokens import singular

_ANY_TYPE = ("mode", "distinct", "count")
_ORDERED = ("min", "max", "median", "range")


def read_metrics(run: Run) -> None:
    """Reduce statistics and counts to `METRIC` items, each holding a list of `Metric`."""
    run.rewrite("STAT COUNT", lambda match: match[1] if match[0].value == "sum" else None)
    run.rewrite("COUNT STAT", lambda match: match[0] if match[1].value == "sum" else None)
    run.rewrite("COUNT DISTINCT | DISTINCT COUNT", lambda _: Item("STAT", value="distinct"))
    run.rewrite("COUNT (AND (?=STAT))", lambda match: [_ROW_COUNT, match[1]])
    stats = "STAT (AND+ STAT)*"
    run.rewrite(f"{stats} (ROWS|CONDITION|LEVELS|GROUP)* COLUMN (AND+ COLUMN)*", _statistics)
    run.rewrite(f"COLUMN (CONDITION|LEVELS|GROUP|ROWS|AND)* {stats}", _statistics_after)
    run.rewrite("COUNT (CONDITION|LEVELS)* COLUMN?", _count)
    run.rewrite("COLUMN METRIC", _count_after)
    _apply_modifier(run)
    known = {metric.function for item in run.all("METRIC") for metric in item.value}
    run.skip(lambda item: item.kind == "STAT" and item.value in known and item.after("that its"))
    run.skip(lambda item: item.kind == "STAT" and item.value == "sum" and "count" in known)


def metric(*metrics: Metric) -> Item:
    return Item("METRIC", value=list(metrics))


_ROW_COUNT = metric(Metric(function="count"))


def _statistics(match: Run) -> list[Item] | None:
    made = []
    for column in match.all("COLUMN"):
        for stat in match.all("STAT"):
            function, percent = stat.value if isinstance(stat.value, tuple) else (stat.value, None)
            field = column.field
            fits = field.measure or function in _ANY_TYPE
            if not (fits or (field.type == "date" and function in _ORDERED)):
                return None
            made.append(Metric(function=function, column=field.term, percent=percent))
    rest = match.all("ROWS", "CONDITION", "LEVELS", "GROUP")
    return [replace(metric(*made), field=field), *rest]


def _statistics_after(match: Run) -> list[Item] | None:
    """Read "price range" and "for age, the mean", but not "the age of the highest paid"."""
    word = match.all("STAT")[0]
    resumed = match[match.index(word) - 1].kind == "AND" or word.after("its their")
    return _statistics(match) if resumed or not word.lead else None


def _count(match: Run) -> list[Item] | None:
    """ "How many" counts rows, the kinds in a column of labels, or the total of a tally."""
    column, tests = match.first("COLUMN"), match.all("CONDITION", "LEVELS")
    if column is None:
        return [_ROW_COUNT, *tests]
    field = column.field
    if not match[0].text.endswith(("of", "many")) or "count" in match[0].text:
        if field.categorical and not field.unique and not tests:  # "value counts of region"
            return [_ROW_COUNT, replace(column, kind="GROUP")]
        function = "count"
    elif column.after("a an have has with"):
        function = "count"
    elif column.lead and not column.after("of") and column.text != "sold":
        return None
    elif field.tally:
        function = "sum"
    elif field.type == "text" or field.categorical or field.type == "date":
        function = "distinct"
    else:
        return None
    return [metric(Metric(function=function, column=field.term)), *tests]


def _count_after(match: Run) -> list[Item] | None:
    """Read "region counts"."""
    column = match[0]
    plain = not match[1].lead and singular(column.text) == column.text
    if plain and match[1].value == _ROW_COUNT.value and column.field.categorical:
        return [match[1], replace(column, kind="GROUP")]
    return None


def _with_its_column(match: Run) -> list[Item] | None:
    word = match[0]
    return (
        [replace(word, field=Field("")), Item("COLUMN", field=word.field)]
        if word.field.term
        else None
    )


def _apply_modifier(run: Run) -> None:
    """Read "on average" and "in total", which may stand anywhere."""
    for word in run.all("MODIFIER"):
        made = [m for item in run.all("METRIC") for m in item.value]
        if word.value == "mean" and any(m.function == "sum" for m in made):
            # "How many children do they have on average?"
            means = [m.model_copy(update={"function": "mean"}) for m in made]
            run.rewrite("METRIC", lambda _, means=means: metric(*means))  # type: ignore[misc]
        elif not made:
            run.rewrite("EXTREME", _with_its_column)
            numbers = [item for item in run.all("COLUMN") if item.field.measure]
            if not numbers:
                raise Unreadable
            run[run.index(numbers[-1])] = metric(
                Metric(function=word.value, column=numbers[-1].field.term)
            )
        elif word.value == "mean" and not any(m.function == "mean" for m in made):
            raise Unreadable
        if word.text in ("combined", "together", "altogether", "in total"):
            if len({m.column for m in made}) > 1:
                raise Unreadable  # the columns are to be added first
            run[:] = [replace(i, kind="CONDITION") if i.kind == "LEVELS" else i for i in run]
    run.take("MODIFIER")
