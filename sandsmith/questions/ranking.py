"""Reads superlatives and orderings: of a column's values, of rows, or of groups."""

from dataclasses import replace
from typing import Any

from sandsmith.questions.intent import Metric
from sandsmith.questions.items import Item, Run, Unreadable
from sandsmith.questions.metrics import metric
from sandsmith.questions.tokens import singular

_ENDS = {"descending": "max", "ascending": "min"}


def as_statistics(given: Run) -> Run:
    """Read "the highest fare" as a maximum, where the question asks for no row or group."""
    run = Run(given)
    extremes = run.all("EXTREME")
    about_a_row = (
        run.matches("(?<!METRIC) ROWS (CONDITION|AND)* EXTREME")
        or any(map(_describes_a_row, zip(run, run[1:], run[2:], strict=False)))
        or any(item.field.term for item in extremes)
    )
    if extremes and (run.all("WHO") or (about_a_row and len(extremes) < 2)):
        raise Unreadable

    def statistic(match: Run) -> list[Item] | None:
        word = match[0]
        if word.text in ("most", "fewest", "top", "bottom"):
            return None
        implied = [Item("COLUMN", field=word.field)] if word.field.term else []
        return [Item("STAT", word.text, _ENDS[word.value]), *implied]

    run.rewrite("EXTREME", statistic)
    if run.all("EXTREME"):
        raise Unreadable
    return run


def _describes_a_row(items: tuple[Item, ...]) -> bool:
    """Say whether this is "the highest rated film"."""
    return [item.kind for item in items] == ["EXTREME", "COLUMN", "ROWS"] and not items[2].lead


def read_ranking(run: Run, fields: dict[str, Any]) -> None:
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
        if run.all("METRIC"):
            raise Unreadable
        terms = [item.field.term for item in run.take("COLUMN")]
        fields.update(operation="rows", columns={"columns": terms}, limit=limit)
        return
    word = words[0] if words else _from_metric(run)
    fields.update(
        sort=word.value or "ascending", limit=limit or ((word.kind != "SORT" or None) and 1)
    )
    at = run.index(word)
    more = word.field.term or Run(run[at + 1 :]).all("METRIC", "COLUMN", "ROWS", "GROUP")
    if more and word.kind != "SORT" and Run(run[:at]).all("METRIC"):
        raise Unreadable  # a statistic of the winners is a second step
    measure = _measure(run, at) if word.kind != "COMMONEST" and not run.all("METRIC") else None
    counted = _counts_rows(run, run.index(word))
    run[:] = [item for item in run if item is not word and item.kind != "BY"]
    if measure is None or _sums(run, measure, word):
        _rank_groups(run, fields, word, measure, counted)
    else:
        run.take("COLUMN")  # whole rows come back
        if run.all("GROUP") and word.kind == "SORT":
            raise Unreadable
        fields.update(operation="rows", columns={"columns": [], "order_by": measure.field.term})


def _drop_repeated_words(run: Run) -> None:
    """Leave one word of "top 5 oldest", or of "sorted by age in descending order"."""
    if len(run.all("EXTREME", "COMMONEST")) > 1:
        run.skip(lambda item: item.kind == "EXTREME" and item.text == "top")
    words = run.all("EXTREME", "COMMONEST", "SORT")
    directions = {w.value for w in words if w.value and not w.text.startswith("rank")}
    if len(words) > 1 and len(directions) == 1 and len(run.all("EXTREME", "COMMONEST")) < 2:
        kept = run.first("EXTREME", "COMMONEST") or words[0]
        run[run.index(kept)] = kept = replace(kept, value=directions.pop())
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
    counted = [
        item.kind in ("ROWS", "CONDITION") and not item.lead for item in run[at + 1 : at + 2]
    ]
    return run[at].text in ("most", "fewest", "least") and any(counted)


def _measure(run: Run, at: int) -> Item | None:
    """Take the column whose values are ranked, if there is one."""
    word = run[at]
    if word.field.term:
        return Item("COLUMN", field=word.field)

    def ordered(item: Item) -> bool:
        return item.field.measure or item.field.type == "date" or word.kind == "SORT"

    later = [item for item in Run(run[at + 1 :]).all("COLUMN") if ordered(item)]
    by = [item for item in run.all("GROUP") if item.text == "by" and ordered(item)]
    by = [item for item in by if not (later and item.field.categorical)]
    earlier = [item for item in Run(run[:at]).all("COLUMN") if item.field.measure]
    if _counts_rows(run, at):
        return None
    # In "the height of the largest tree", it is not the height that is said to be largest.
    of_another = run[at + 1 :] and run[at + 1].kind in ("ROWS", "CONDITION") and word.after("of")
    if of_another or (len(run.all("COLUMN")) < 2 and earlier and earlier[0].field.categorical):
        earlier = []
    found = by[-1:] or (later if len(later) == 1 else []) or (earlier[-1:] if not later else [])
    if not found and later:
        raise Unreadable
    run[:] = [
        i for i in run if not any(i is m or (i.kind, i.field) == ("COLUMN", m.field) for m in found)
    ]
    return found[0] if found else None


def _sums(run: Run, measure: Item, word: Item) -> bool:
    """Say whether "which region has the highest sales" is about each region's total."""
    labels = [item.field for item in run.all("COLUMN", "LEVELS")]
    plural = measure.field.tally or singular(measure.text) != measure.text
    amount = measure.field.additive or (plural and word.text in ("most", "fewest"))
    return amount and len(labels) == 1 and labels[0].categorical and not labels[0].unique


def _rank_groups(
    run: Run, fields: dict[str, Any], word: Item, measure: Item | None, counted: bool
) -> None:
    if measure:
        run.append(metric(Metric(function="sum", column=measure.field.term)))
    elif not run.all("METRIC"):
        sized = word.text in ("largest", "biggest", "smallest", "top") and run.all("COLUMN")
        counts = word.kind == "COMMONEST" or sized or counted
        if not counts:
            raise Unreadable
        run.append(metric(Metric(function="count")))
    measured = [made.column for item in run.all("METRIC") for made in item.value]
    labels = [item for item in run.take("COLUMN") if item.field.term not in measured]
    amounts = any(item.field.type == "number" and not item.field.categorical for item in labels)
    if amounts and word.kind != "COMMONEST":
        raise Unreadable
    if len([m for item in run.all("METRIC") for m in item.value]) > 1 and word.kind != "SORT":
        raise Unreadable
    if labels and (outer := run.all("GROUP")):
        if "last_only" in fields["settings"]:
            raise Unreadable
        fields["settings"]["within"] = len(outer)
    run.extend(replace(label, kind="GROUP") for label in labels)
    if not run.all("GROUP", "LEVELS"):
        raise Unreadable
