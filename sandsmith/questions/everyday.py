"""Assembles the questions that name no method: totals, counts, shares, rankings and listings."""

from dataclasses import replace
from typing import Any

from sandsmith.questions.conditions import filters_of
from sandsmith.questions.intent import Intent, Metric, Term
from sandsmith.questions.items import Item, Run, Unreadable
from sandsmith.questions.lexicon import LEXICON
from sandsmith.questions.metrics import metric, read_metrics
from sandsmith.questions.ranking import as_statistics, read_ranking
from sandsmith.questions.shares import read_share

_SUMS = {"count", "sum"}
_COUNT = Metric(function="count")


def everyday_intent(given: Run) -> Intent:
    """Return the intent that uses up every item, or raise `Unreadable`."""
    if not given.all("LIMIT", "COMMONEST"):
        try:
            return _assemble(as_statistics(given))
        except Unreadable:
            pass
    return _assemble(Run(given))


def _assemble(run: Run) -> Intent:
    listing = bool(run.take("LIST", "WHO"))
    if run.all("COLUMNS") or run.all("MISSING"):
        return _about_the_table(run)
    fields: dict[str, Any] = {"operation": "aggregate", "settings": {}}
    if run.all("SHARE"):
        read_share(run, fields)
    if run.take("TABULATE") and not run.all("STAT"):
        run[:] = [replace(i, kind="GROUP") if _is_label(i) else i for i in run if i.kind != "COUNT"]
        run.skip(lambda item: item.kind == "VERSUS")
        run.extend([] if run.all("COLUMN") else [metric(_COUNT)])
    read_metrics(run)
    if run.all("EXTREME", "COMMONEST", "SORT", "LIMIT") or _names_a_winner(run):
        read_ranking(run, fields)
    elif not run.all("METRIC") and fields["operation"] == "aggregate":
        _without_statistic(run, fields, listing)
    _check_one_subject(run)
    return finish(run, fields)


def finish(run: Run, fields: dict[str, Any]) -> Intent:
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
    return Intent(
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
    return ends == [True] and bool(run.all("COLUMN"))


def _check_one_subject(run: Run) -> None:
    """Refuse "the average age of men and the top fare of women", which is two questions."""
    inner = "(CONDITION|LEVELS|GROUP) (ROWS|AND|CONDITION|LEVELS|GROUP)* METRIC"
    if run.matches(f"METRIC (ROWS|AND)* {inner}"):
        last = run.all("METRIC")[-1]
        if not last.after("their they") or run.matches(f"{inner} ROWS? (CONDITION|LEVELS|GROUP)"):
            raise Unreadable
    if run.matches("METRIC ROWS? METRIC"):
        raise Unreadable  # a statistic of a statistic


def _without_statistic(run: Run, fields: dict[str, Any], listing: bool) -> None:
    distinct = bool(run.take("DISTINCT"))
    columns = run.take("COLUMN")
    terms: list[Term] = [item.field.term for item in columns]
    grouped, tested = run.all("GROUP", "LEVELS"), run.all("CONDITION")
    numbers = bool(columns) and all(item.field.numeric for item in columns)
    kinds = len(columns) == 1 and _is_label(columns[0]) and not columns[0].field.unique
    if (distinct and len(columns) == 1) or (kinds and not (numbers and tested)):
        run.extend([replace(columns[0], kind="GROUP"), metric(_COUNT)])
        return
    # "Total bill by day" names the column `total_bill`, and its statistic as well.
    stated = any(
        LEXICON.get(item.field.words[:1], ("",))[0] == "STAT" and item.cost == 0 for item in columns
    )
    if distinct or (stated and not listing):
        raise Unreadable
    additive = numbers and all(item.field.additive or item.value == "tally" for item in columns)
    if additive and (grouped or not listing):
        run.append(metric(*(Metric(function="sum", column=term) for term in terms)))
    elif grouped and numbers and run.all("COMBINE"):
        run.append(metric(*(Metric(function="mean", column=term) for term in terms)))
    elif grouped and numbers:
        fields.update(operation="summary", columns={"columns": terms})
    elif grouped and not columns:
        run.append(metric(_COUNT))
    elif not grouped and (tested or listing) and (columns or listing or _asks_if_any(run)):
        fields.update(operation="rows", columns={"columns": terms})
    else:
        raise Unreadable


def _asks_if_any(run: Run) -> bool:
    return any(item.after("any") or item.text in ("anyone", "anybody") for item in run)


def _about_the_table(run: Run) -> Intent:
    missing = run.take("MISSING")
    whole = run.take("COLUMNS")
    run.take("COUNT", "SHARE" if missing else "COUNT")
    if not missing:
        if run.all("CONDITION", "LEVELS", "GROUP"):
            raise Unreadable
        return finish(run, {"operation": "shape"})
    # Columns come back with the emptiest first.
    run.skip(lambda item: (item.kind, item.value) in (("BY", None), ("STAT", "sum")))
    run.skip(lambda item: item.kind == "MODIFIER" and item.value == "sum")
    run.skip(lambda item: item.kind == "EXTREME" and item.value == "descending" and not whole[1:])
    terms = [item.field.term for item in run.take("COLUMN")]
    return finish(run, {"operation": "missing", "columns": {"columns": terms}})
