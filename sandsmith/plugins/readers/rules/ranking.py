"""Reads superlatives and orderings: of a column's values, of rows, or of groups."""

from dataclasses import replace
from typing import Any

from sandsmith.core.reading import Metric, Term
from sandsmith.plugins.readers.rules.items import MAX_CATEGORIES, Item, Run, Unreadable
from sandsmith.plugins.readers.rules.metrics import metric
from sandsmith.plugins.readers.rules.names import Names

_ENDS = {"descending": "max", "ascending": "min"}


def as_statistics(given: Run) -> Run:
    """Read "the highest fare" as a maximum, where the question asks for no row or group."""
    run = Run(given)
    extremes = run.all("EXTREME")
    about_a_row = (
        run.matches("(?<!METRIC) ROWS (CONDITION|AND)* EXTREME")
        or any(map(_describes_a_row, zip(run, run[1:], run[2:], strict=False)))
        or any(item.field.term or item.after("has have had with") for item in extremes)
    )
    if extremes and (run.all("WHO") or about_a_row):
        raise Unreadable
    if any(word.text in ("most", "fewest", "top", "bottom") for word in extremes):
        raise Unreadable
    columns = [item.field for item in run.all("COLUMN")]
    if extremes and any(field.standing for field in columns):
        raise Unreadable
    if extremes and run.all("GROUP") and any(field.additive for field in columns):
        raise Unreadable  # "the highest revenue by region" may be the highest of the totals
    run.rewrite("EXTREME", lambda match: Item("STAT", match[0].text, _ENDS[match[0].value]))
    return run


def _describes_a_row(items: tuple[Item, ...]) -> bool:
    """Say whether this is "the highest fee visit"."""
    return [item.kind for item in items] == ["EXTREME", "COLUMN", "ROWS"] and not items[2].lead


def take_shown(run: Run, names: Names) -> list[Term]:
    """Take the columns to show for some rows. It must be rows that the question is about.

    They are in "the ward of the oldest patient", and in "which city" if each city has one row.
    """
    filters = [item.value for item in run.all("CONDITION")]
    columns, nouns = run.all("COLUMN"), run.all("ROWS")
    if not columns:
        about_rows = bool(nouns) or names.rows_are_people
    elif nouns and run.index(nouns[0]) > run.index(columns[-1]):
        about_rows = run[run.index(columns[-1]) + 1].after("of for")
    else:
        about_rows = False
    if not (about_rows or any(_names_rows(item, filters, names) for item in columns)):
        raise Unreadable
    return [item.field.term for item in run.take("COLUMN")]


def _names_rows(column: Item, filters: list[Any], names: Names) -> bool:
    return column.field.type != "number" and names.identifies(column.field, filters)


def read_ranking(run: Run, fields: dict[str, Any], names: Names) -> None:
    _drop_repeated_words(run)
    words = run.all("EXTREME", "COMMONEST", "SORT")
    limits = run.take("LIMIT")
    if len(limits) > 1 or len(words) > 1 or (limits and words and limits[0].text == "first"):
        raise Unreadable
    limit = limits[0].value if limits else None
    if limits and limits[0].text == "place":
        if run.all("GROUP") and not run.all("METRIC"):
            raise Unreadable
        fields["settings"]["last_only"] = True
    if not words and limits:  # "the first five rows"
        if run.all("METRIC", "GROUP", "LEVELS"):
            raise Unreadable
        fields.update(operation="rows", columns={"columns": take_shown(run, names)}, limit=limit)
        return
    word = words[0] if words else _from_metric(run)
    if limit is None and word.kind != "SORT":
        limit = 1
    fields.update(sort=word.value or "ascending", limit=limit)
    at = run.index(word)
    more = word.field.term or Run(run[at + 1 :]).all("METRIC", "COLUMN", "ROWS", "GROUP")
    if more and word.kind != "SORT" and Run(run[:at]).all("METRIC"):
        raise Unreadable  # a statistic of the winners is a second step
    counted = word.kind == "COMMONEST" or _counts_rows(run, at)
    measure = None if counted or run.all("METRIC") else _take_measure(run, at)
    if measure:
        _rank_rows(run, fields, word, measure, names)
    else:
        _rank_groups(run, fields, word, counted)
    run[:] = [item for item in run if item is not word and item.kind != "BY"]


def _drop_repeated_words(run: Run) -> None:
    """Leave one word of "top 5 oldest", or of "sorted by age in descending order"."""
    if len(run.all("EXTREME", "COMMONEST")) > 1:
        run.skip(lambda item: item.kind == "EXTREME" and item.text == "top")
    words = run.all("EXTREME", "COMMONEST", "SORT")
    directions = {w.value for w in words if w.value and not w.text.startswith("rank")}
    if len(words) > 1 and len(directions) == 1 and len(run.all("EXTREME", "COMMONEST")) < 2:
        chosen = run.first("EXTREME", "COMMONEST") or words[0]
        kept = replace(chosen, value=directions.pop())
        run[run.index(chosen)] = kept
        run[:] = [item for item in run if item is kept or item.kind != "SORT"]


def _from_metric(run: Run) -> Item:
    item = run.one("METRIC")
    end = item.value[0]
    word = Item("EXTREME", value="descending" if end.function == "max" else "ascending")
    at = run.index(item)
    run[at : at + 1] = [word, Item("COLUMN", field=item.field)]
    return word


def _counts_rows(run: Run, at: int) -> bool:
    """Say whether this is "the most orders" or "the fewest women"."""
    following = run[at + 1 : at + 2]
    counted = any(item.kind in ("ROWS", "CONDITION") and not item.lead for item in following)
    return run[at].text in ("most", "fewest", "least") and counted


def _take_measure(run: Run, at: int) -> Item:
    """Take the column whose values are ranked: the one after "by", or after the superlative."""
    word = run[at]
    if word.field.term:
        return Item("COLUMN", field=word.field)
    by = [item for item in run.all("GROUP") if item.text == "by"]
    following = [item for item in run[at + 1 : at + 2] if item.kind == "COLUMN" and not item.lead]
    ordered = [
        item
        for item in (*by, *following)
        if item.field.measure or item.field.type == "date" or word.text.startswith("sort")
    ]
    if len(ordered) != 1:
        raise Unreadable
    run.remove(ordered[0])
    return ordered[0]


def _rank_rows(run: Run, fields: dict[str, Any], word: Item, measure: Item, names: Names) -> None:
    field = measure.field
    if field.standing or (run.all("GROUP", "LEVELS") and (word.kind == "SORT" or field.additive)):
        raise Unreadable
    if any(item.field == field for item in run.all("CONDITION")) or run.all("LEVELS"):
        raise Unreadable
    several = (fields["limit"] or 0) > 1
    if several and not run.all("COLUMN", "ROWS"):
        # "The five highest fees" are five values, and a tie would make them six.
        if not field.unique:
            raise Unreadable
        shown = [field.term]
    else:
        tied = not field.unique and fields["settings"].get("last_only")
        if tied or (several and field.distinct * 2 < names.table.rows):
            raise Unreadable
        shown = take_shown(run, names)
    if shown and field.term not in shown:
        shown.append(field.term)
    fields.update(operation="rows", columns={"columns": shown, "order_by": field.term})


def _rank_groups(run: Run, fields: dict[str, Any], word: Item, counted: bool) -> None:
    if counted and run.all("METRIC"):
        raise Unreadable
    if counted:
        run.append(metric(Metric(function="count")))
    metrics = [made for item in run.all("METRIC") for made in item.value]
    if len(metrics) > 1 and word.kind != "SORT":
        raise Unreadable
    if any(item.field.standing for item in run.all("METRIC")):
        raise Unreadable
    labels = run.take("COLUMN")
    if len(labels) > 1 or any(label.field.unique for label in labels):
        raise Unreadable
    for label in labels:
        many = label.field.distinct > MAX_CATEGORIES
        if many and counted and word.value == "ascending":
            raise Unreadable  # most of its values may tie as the rarest
        if many and label.field.type == "number" and word.kind != "COMMONEST":
            raise Unreadable
    if labels and (outer := run.all("GROUP")):
        if "last_only" in fields["settings"]:
            raise Unreadable
        fields["settings"]["within"] = len(outer)
    elif not labels and word.kind != "SORT" and run.all("GROUP") and counted:
        raise Unreadable
    run.extend(replace(label, kind="GROUP") for label in labels)
    if not run.all("GROUP", "LEVELS"):
        raise Unreadable
