"""Splits "what percentage of women survived" into the rows in question and the rows counted."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from sandsmith.core.reading import Metric
from sandsmith.plugins.readers.rules.conditions import filters_of
from sandsmith.plugins.readers.rules.items import Item, Run, Unreadable
from sandsmith.plugins.readers.rules.metrics import metric

_VERBS = "is are was were has have had do does did came come comes live lives being"
_RELATIVES = "who that which whose"
_PLACES = "in among amongst for within during at on from"


def read_share(run: Run, fields: dict[str, Any]) -> None:
    word = run.one("SHARE")
    at = run.index(word)
    before, after = run[:at], Run(run[at + 1 :])
    if before and before[-1].kind == "CONDITION" and not word.lead:  # "survival rate"
        cases = [before[-1]]
    elif word.text.startswith("rate"):
        raise Unreadable
    else:
        cases = _cases(after.all("CONDITION"), _joined(after))
    weight = _weight(after)
    run[:] = [item for item in run if not any(item is taken for taken in (*cases, *weight))]
    terms = [item.field.term for item in weight if item.kind == "COLUMN"]
    if cases:
        fields.update(operation="share", cases=filters_of(cases))
        fields["columns"] = {"weight": terms[0]} if terms else {}
        run.rewrite("SHARE", lambda _: metric())
        return
    # With nothing to count, it is each group's part of the whole.
    if not run.all("GROUP", "LEVELS", "COLUMN"):
        raise Unreadable
    run.rewrite("COLUMN", lambda m: replace(m[0], kind="GROUP") if m[0].field.categorical else None)
    if (group := run.one("GROUP", "LEVELS")).kind == "LEVELS" and not _whole(group):
        raise Unreadable
    part = Metric(function="sum", column=terms[0]) if terms else Metric(function="count")
    run.rewrite("SHARE", lambda _: metric(part))
    fields["settings"]["percent"] = True


def _whole(levels: Item) -> bool:
    return len(levels.value.value) == levels.field.distinct


def _joined(run: Run) -> list[Item]:
    """Return the conditions that "and" or "or" ties to the one before."""
    return [
        item
        for previous, item in pairwise(run)
        if item.kind == "CONDITION"
        and (item.value.either or (previous.kind == "AND" and previous.text != ","))
    ]


def _cases(tests: list[Item], joined: list[Item]) -> list[Item]:
    if len(tests) < 2:
        return tests
    free = [n for n, test in enumerate(tests) if test not in joined]
    main = [
        n
        for n in free
        if (tests[n].predicate or tests[n].after(_VERBS)) and not tests[n].after(_RELATIVES)
    ]
    verbs = [n for n in free if n and tests[n].field.yes_no and tests[n].text.endswith(("ed", "e"))]
    verbs = [n for n in verbs if not _is_place(tests[n])]
    starts = main or verbs[-1:]
    start = starts[0] if starts else 0
    end = next((n for n in free if n > start and _is_place(tests[n])), len(tests))
    if start == 0 and not main and len(free) > 1 and not tests[free[1]].after("among amongst"):
        raise Unreadable  # "the percentage of women over 50" may be of women or of everyone
    return tests[start:end]


def _is_place(test: Item) -> bool:
    return test.after(_PLACES) and not test.after(f"{_VERBS} {_RELATIVES}")


def _weight(run: Run) -> list[Item]:
    """Return the items of "total sales" in "what share of total sales"."""
    taken = run[:2] if run and (run[0].kind, run[0].value) == ("STAT", "sum") else run[:1]
    column = taken[-1] if taken else None
    if column is None or column.kind != "COLUMN" or not taken[0].after("of"):
        return taken[:1] if len(taken) == 2 else []
    field = column.field
    return taken if field.measure and (field.additive or len(taken) == 2) else []
