"""Assembles the questions that name no method: totals, counts, shares, rankings and listings."""

from dataclasses import replace
from typing import Any

from sandsmith.core.reading import Metric, Reading
from sandsmith.plugins.readers.rules.conditions import filters_of
from sandsmith.plugins.readers.rules.items import Item, Run, Unreadable
from sandsmith.plugins.readers.rules.metrics import metric, read_metrics
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.ranking import as_statistics, read_ranking, take_shown
from sandsmith.plugins.readers.rules.shares import read_share

_SUMS = {"count", "sum"}
_COUNT = Metric(function="count")


def everyday_reading(given: Run, names: Names) -> Reading:
    """Return the reading that uses up every item, or raise `Unreadable`."""
    if any(item.after("when where") for item in given.all("EXTREME", "STAT", "COMMONEST")):
        raise Unreadable  # "show when the highest fee was" asks for a date
    if not given.all("LIMIT", "COMMONEST"):
        try:
            return _assemble(as_statistics(given), names)
        except Unreadable:
            pass
    return _assemble(Run(given), names)


def _assemble(run: Run, names: Names) -> Reading:
    if run.all("COLUMNS", "MISSING"):
        return _about_the_table(run)
    asks_which = bool(run.all("WHO"))
    listing = bool(run.take("LIST", "WHO"))
    fields: dict[str, Any] = {"operation": "aggregate", "settings": {}}
    if run.all("SHARE"):
        read_share(run, fields)
    if run.take("TABULATE") and not run.all("STAT"):
        run[:] = [replace(i, kind="GROUP") if _is_label(i) else i for i in run if i.kind != "COUNT"]
        run.skip(lambda item: item.kind == "VERSUS")
        run.append(metric(_COUNT))
    read_metrics(run, names)
    if run.all("EXTREME", "COMMONEST", "SORT", "LIMIT") or _names_a_winner(run):
        read_ranking(run, fields, names)
    elif not run.all("METRIC") and fields["operation"] == "aggregate":
        _without_statistic(run, fields, listing, names)
    elif asks_which:
        raise Unreadable  # a figure is no answer to "which" or "who"
    _check_one_subject(run)
    return finish(run, fields)


def finish(run: Run, fields: dict[str, Any]) -> Reading:
    """Take the filters, groups and metrics. Anything else that is left was not understood."""
    groups = [item.field.term for item in run.all("GROUP", "LEVELS")]
    named = len(groups) == 1 and run.all("LEVELS") and "sort" not in fields
    tests = [item for item in run.take("CONDITION", "LEVELS", "GROUP") if item.kind != "GROUP"]
    metrics = [made for item in run.take("METRIC") for made in item.value]
    if fields["operation"] in ("aggregate", "share") and len(groups) == 1:
        if [word.value for word in run.all("COMBINE")] == ["-"] and len(metrics) < 2:
            fields["settings"]["difference"] = bool(run.take("COMBINE"))
        if len(run.all("BETWEEN")) == 1:
            run.take("BETWEEN")
    if named and metrics and fields["operation"] == "aggregate" and not fields["settings"]:
        # "Sales in Leeds and York" may want each, or both together.
        fields["settings"] = {"together": True} if {m.function for m in metrics} <= _SUMS else {}
    if any(item.kind not in ("ROWS", "AND") for item in run):
        raise Unreadable
    return Reading(
        **fields,
        filters=filters_of(tests),
        group_by=tuple(dict.fromkeys(groups)),
        metrics=tuple(dict.fromkeys(metrics)),
    )


def _is_label(item: Item) -> bool:
    return item.kind == "COLUMN" and item.field.categorical


def _names_a_winner(run: Run) -> bool:
    """Say whether this is "which country has the maximum population"."""
    ends = [m.function in ("min", "max") for item in run.all("METRIC") for m in item.value]
    owned = any(item.after("has have had with") for item in run.all("METRIC"))
    return ends == [True] and owned


def _check_one_subject(run: Run) -> None:
    """Refuse "the average age of men and the top fare of women", which is two questions."""
    inner = "(CONDITION|LEVELS|GROUP) (ROWS|AND|CONDITION|LEVELS|GROUP)* METRIC"
    if run.matches(f"METRIC (ROWS|AND)* {inner}"):
        last = run.all("METRIC")[-1]
        if not last.after("their they") or run.matches(f"{inner} ROWS? (CONDITION|LEVELS|GROUP)"):
            raise Unreadable
    if run.matches("METRIC ROWS? METRIC"):
        raise Unreadable  # a statistic of a statistic


def _without_statistic(run: Run, fields: dict[str, Any], listing: bool, names: Names) -> None:
    """Read "trees by plot", "list the trees over 5" and "what is Peru's rank"."""
    if run.all("GROUP") and run.all("ROWS") and not run.all("COLUMN") and not listing:
        run.append(metric(_COUNT))
        return
    tests = run.all("CONDITION")
    if not tests or run.all("GROUP", "LEVELS"):
        raise Unreadable
    if any(item.field == test.field for item in run.all("COLUMN") for test in tests):
        raise Unreadable  # "which plot is older, north or south" offers a choice
    filters = [test.value for test in tests]
    one_row = any(
        test.value.test == "==" and not test.value.negated and names.identifies(test.field, filters)
        for test in tests
    )
    if one_row and run.all("COLUMN"):
        shown = [item.field.term for item in run.take("COLUMN")]
    elif listing or any(item.field.type == "text" for item in run.all("COLUMN")):
        shown = take_shown(run, names)
    else:
        raise Unreadable  # "revenue in the north" may be a total, a mean or a list
    fields.update(operation="rows", columns={"columns": shown})


def _about_the_table(run: Run) -> Reading:
    """Read questions about the table's columns, or its missing values."""
    if run.take("LIST", "WHO") and run.all("ROWS"):
        raise Unreadable  # the rows themselves are wanted
    missing = run.take("MISSING")
    whole = run.take("COLUMNS")
    run.take("COUNT")
    if run.all("CONDITION", "LEVELS", "GROUP") and not missing:
        raise Unreadable
    if not missing:
        return finish(run, {"operation": "shape"})
    run.take("SHARE")
    # Columns come back with the emptiest first.
    run.skip(lambda item: item.kind == "BY")
    run.skip(lambda item: item.kind in ("STAT", "MODIFIER") and item.value == "sum")
    run.skip(lambda item: item.kind == "EXTREME" and item.value == "descending" and not whole[1:])
    asked = run.take("COLUMN")
    if any(item.after("has have had") for item in missing) and asked:
        raise Unreadable  # in "which wards have missing values", the column is not what is missing
    terms = [item.field.term for item in asked]
    return finish(run, {"operation": "missing", "columns": {"columns": terms}})
