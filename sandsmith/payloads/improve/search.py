"""Looks for the smallest input on which two versions differ."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import random
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from sandsmith.payloads.improve.comparison import Comparison
from sandsmith.payloads.improve.mutation import Mutator
from sandsmith.payloads.improve.table_changes import resampled, with_rows
from sandsmith.payloads.improve.values import Call, arguments_of, is_table

if TYPE_CHECKING:
    from sandsmith.payloads.improve.generated_inputs import Inputs

TABLE_SECONDS = 2.0  # of processor time, for a call with tables
_MOST_SKIPS = 3
_MOST_SHRINKS = 100
_COLLECTION_SIZES = (150, 1500)
_TABLE_SIZES = (300, 3000)


class _Differs(Exception):
    pass


def try_generated(comparison: Comparison, inputs: Inputs, examples: int, seconds: float) -> None:
    """Try generated calls, from small to large, until the versions differ or the time is up."""
    from sandsmith.payloads.improve.generated_inputs import REACHES, Enough

    skips, deadline = 0, 0.0
    from_tests = comparison.smallest

    def probe(call: Call) -> None:
        nonlocal deadline
        # The clock starts here, since on a busy machine hypothesis can take all of it to start.
        deadline = deadline or time.monotonic() + seconds / len(REACHES)
        shrinking = comparison.smallest is not from_tests
        if time.monotonic() > deadline or (comparison.skipped >= skips and not shrinking):
            raise Enough
        if comparison.differs(call, valid=not inputs.guessed):
            raise _Differs

    for reach in REACHES:
        skips, deadline = comparison.skipped + _MOST_SKIPS, 0.0
        with contextlib.suppress(_Differs):
            inputs.search(reach, max(1, examples // len(REACHES)), probe)
        if comparison.smallest:
            break


def try_changed(
    comparison: Comparison, mutator: Mutator, samples: Sequence[Call], examples: int, seconds: float
) -> None:
    """Try changed copies of the samples, and of every call that reached a new branch."""
    deadline, skips = time.monotonic() + seconds, comparison.skipped + 2 * _MOST_SKIPS
    for _ in range(examples):
        known = [*samples, *comparison.novel]
        if not known or time.monotonic() > deadline or comparison.skipped >= skips:
            return
        try:
            call = mutator.changed_call(mutator.random.choice(known))
        except (TypeError, ValueError, ArithmeticError):  # the change does not suit the type
            continue
        if comparison.differs(call, _seconds_for(call), valid=False, exact=False):
            shrink(comparison, call, exact=False)
            return


def shrink(comparison: Comparison, call: Call, *, exact: bool) -> None:
    """Drop rows and items from a call on which the versions differ, while they still do."""
    smaller = _smaller_calls(call)
    for _ in range(_MOST_SHRINKS):
        if (candidate := next(smaller, None)) is None:
            return
        if comparison.differs(candidate, _seconds_for(call), valid=False, exact=exact):
            smaller = _smaller_calls(candidate)


def _smaller_calls(call: Call) -> Iterator[Call]:
    for place, value in enumerate(arguments_of(call)):
        size = len(value) if is_table(value) or type(value) is list else 0
        width = size // 2
        while width:
            for start in range(0, size, width):
                rows = [*range(start), *range(start + width, size)]
                fewer = with_rows(value, rows) if is_table(value) else [value[n] for n in rows]
                yield _replaced(call, place, fewer)
            width //= 2


def try_large_tables(comparison: Comparison, sample: Call) -> None:
    """Enlarge a call's longest table, since on a few rows pandas' overhead hides the real cost."""
    arguments = arguments_of(sample)
    lengths = [len(value) if is_table(value) else -1 for value in arguments]
    place = lengths.index(max(lengths))
    for size in _TABLE_SIZES:
        call = _replaced(sample, place, resampled(arguments[place], size, random.Random(size)))
        known = comparison.smallest is not None
        if comparison.differs(call, TABLE_SECONDS, valid=False, exact=False) and not known:
            shrink(comparison, call, exact=False)


def try_large_collections(comparison: Comparison) -> None:
    """These are tried even after a difference, since the timing needs large calls."""
    pool = [pickle.loads(packed) for packed in comparison.timed]
    for size, distinct in itertools.product(_COLLECTION_SIZES, (False, True)):
        known, call = comparison.smallest is not None, _enlarged(pool, size, distinct)
        if call and comparison.differs(call, valid=False) and not known:
            fine = 0
            while size - fine > 1:
                middle = (size + fine) // 2
                call = _enlarged(pool, middle, distinct)
                differs = call is not None and comparison.differs(call, valid=False)
                fine, size = (fine, middle) if differs else (middle, size)


def _enlarged(calls: Sequence[Call], size: int, distinct: bool) -> Call | None:
    """Join the collections of many small calls into one call that shows how the code scales.

    Repeats let searches end early. With `distinct`, lists of numbers and words have none, and an
    argument that might be searched for is their last item.
    """
    if not calls:
        return None
    args, grew, ends = list(calls[-1][0]), False, {}
    for place, value in enumerate(args):
        kind = type(value)
        if kind not in (list, str, set, dict):
            continue
        same = [c[0][place] for c in calls if place < len(c[0]) and type(c[0][place]) is kind]
        items: list[Any] = [i for each in same for i in (each.items() if kind is dict else each)]
        if not items:
            continue
        if not distinct:
            items = (items * (size // len(items) + 1))[:size]
        elif kind in (list, set) and (inner := type(items[0])) in (int, float, str):
            items = list(map(inner, random.Random(place).sample(range(1, size + 1), size)))
            ends[inner] = items[-1]
        else:
            continue
        args[place], grew = "".join(items) if kind is str else kind(items), True
    return (tuple(ends.get(type(arg), arg) for arg in args), calls[-1][1]) if grew else None


def has_tables(call: Call) -> bool:
    return any(map(is_table, arguments_of(call)))


def _seconds_for(call: Call) -> float | None:
    return TABLE_SECONDS if has_tables(call) else None


def _replaced(call: Call, place: int, value: Any) -> Call:
    arguments = arguments_of(call)
    arguments[place] = value
    count = len(call[0])
    return tuple(arguments[:count]), dict(zip(call[1], arguments[count:], strict=True))
