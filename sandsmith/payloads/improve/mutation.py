"""Makes new calls from known ones, with gaps, boundary values and other categories."""

from __future__ import annotations

import contextlib
import copy
import inspect
import math
import random
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

from sandsmith.payloads.improve.constants import Constants
from sandsmith.payloads.improve.table_changes import cells_of, changed_table
from sandsmith.payloads.improve.values import Call, arguments_of, is_table
from sandsmith.payloads.improve.workers import MODULE

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PERIODS = (1, 7, 31, 366)  # days


class Mutator:
    """Changes values and keeps their types. It makes the same calls on every run.

    With `nan`, a float may become NaN.
    """

    def __init__(self, function: Any, constants: Constants, *, nan: bool = False) -> None:
        self._nan = nan
        self.random = random.Random(0)
        self._parameters = inspect.signature(function)
        self._constants = constants
        self._numbers: list[Any] = []
        self._texts: list[str] = []
        self._nearby: list[Any] = []

    def changed_call(self, call: Call) -> Call:
        bound = self._parameters.bind(*call[0], **call[1])
        parameters = self._parameters.parameters
        defaults = {name: p.default for name, p in parameters.items() if p.default is not p.empty}
        values = {**defaults, **bound.arguments}
        self._learn(arguments_of(call) + list(defaults.values()))
        # Changing a choice from a fixed list would only make the call invalid.
        names = [name for name in values if "Literal" not in str(parameters[name].annotation)]
        certain = self.random.choice(names) if names else None
        for name in names:
            if name == certain or self.random.random() < (0.7 if is_table(values[name]) else 0.1):
                bound.arguments[name] = self._argument(values[name], parameters[name])
        return bound.args, bound.kwargs

    def _learn(self, arguments: list[Any]) -> None:
        """An argument such as a threshold is a boundary for the data, just as a constant is."""
        columns = {str(name) for value in arguments for name in getattr(value, "columns", ())}
        numbers = [value for value in arguments if type(value) in (int, float)]
        self._numbers = [*self._constants.integers, *self._constants.floats, *numbers, *numbers, 0]
        texts = [*self._constants.texts, *(value for value in arguments if type(value) is str)]
        self._texts = [text for text in texts if text not in columns] or ["other"]
        self._nearby = [*_scalars(arguments, depth=4)]

    def _argument(self, value: Any, parameter: inspect.Parameter) -> Any:
        if value is None:  # an option that was left out takes a value of its hinted type
            hinted = re.findall(r"\w+", str(parameter.annotation))
            known = [*self._nearby, *self._numbers, *self._texts, 1.0, True]
            options = [each for each in known if type(each).__name__ in hinted]
            chosen = self.random.choice(options or [None])
            return [chosen] if options and "list" in hinted else chosen
        changed = self.changed(value)
        # A count or a size that is positive in the tests was never meant to be negative.
        return abs(changed) if type(value) is int and value > 0 else changed

    def changed(self, value: Any) -> Any:
        """Return something like `value`, which is left as it is."""
        if isinstance(value, bool):
            return not value
        if type(value) in (int, float, Decimal):
            return self._number(value)
        if type(value) is str:
            return self._text(value)
        if isinstance(value, date):
            return self._moment(value)
        if is_table(value):
            return changed_table(value, self.changed, self.random)
        if type(value) in (list, set):
            items = self._items(value if isinstance(value, list) else sorted(value, key=repr))
            return type(value)(items)
        if type(value) is tuple and value:
            place = self.random.randrange(len(value))
            return (*value[:place], self.changed(value[place]), *value[place + 1 :])
        if isinstance(value, dict) and value:
            return self._mapping(value)
        if type(value).__module__ == MODULE and _is_record(value):
            twin, name = copy.copy(value), self.random.choice(list(vars(value)))
            vars(twin)[name] = self.changed(vars(value)[name])
            return twin
        return value

    def _number(self, value: Any) -> Any:
        choose = self.random.choice
        others = [each for each in self._nearby if type(each) is type(value)] or [value]
        boundary = choose(self._numbers)
        options = [boundary, boundary, boundary, boundary + choose((-1, 1)), choose(others)]
        options += [value + choose((-1, 1)), value * choose((-1, 2, 10))]
        if type(value) is not int:
            options += [boundary + choose((-0.5, 0.5)), boundary + self.random.uniform(-1, 1)]
            options += [float(value) * self.random.uniform(0, 2)]
        if type(value) is float and self._nan:
            options += [math.nan] * len(options)
        chosen = choose(options)
        return Decimal(str(chosen)) if type(value) is Decimal else type(value)(chosen)

    def _text(self, value: str) -> str:
        choose = self.random.choice
        if day := _date_in(value):
            return f"{self._moment(day).isoformat()}{value[10:]}"
        others = [each for each in self._nearby if type(each) is str] or [value]
        constant = choose(self._texts)
        base = choose([value, constant])
        place = self.random.randrange(len(base) + 1)
        near_misses = [base.upper(), base.lower(), base.title(), f" {base} ", f"{base}x", ""]
        near_misses += [f"{base[:place]}x{base[place + 1 :]}", base[:place]]
        near_misses += [f"{value[:place]}{constant}{value[place:]}", f"{value} {value}"]
        return choose(
            [constant, constant, choose(others), "other", *self.random.sample(near_misses, 2)]
        )

    def _moment(self, value: Any) -> Any:
        """Move a date to, or a whole period from, one that the code or the call has."""
        choose = self.random.choice
        days = [_date_in(each) for each in (*self._texts, *self._nearby)]
        own = date(value.year, value.month, value.day)
        anchor = choose([own, *filter(None, days)])
        periods = [int(n) for n in self._numbers if 1 < n < 4000] or _PERIODS
        period = choose([0, choose(periods), choose(periods), choose(_PERIODS)])
        shift = anchor - own + timedelta(days=choose((-1, 1)) * period + choose((-1, 0, 0, 1)))
        if isinstance(value, datetime) and self.random.random() < 0.2:
            shift += timedelta(hours=self.random.randrange(24))
        with contextlib.suppress(OverflowError, ValueError):
            return value + shift
        return value

    def _items(self, items: list[Any]) -> list[Any]:
        if items and self.random.random() < 0.5:
            items = self.random.choices(items, k=self.random.choice((0, 1, 2, 3, 5, 8)))
        return [self.changed(item) if self.random.random() < 0.4 else item for item in items[:50]]

    def _mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        twin, key = copy.copy(mapping), self.random.choice(list(mapping))
        chance = self.random.random()
        if chance < 0.15:
            del twin[key]
        elif chance < 0.3:
            twin[self.changed(key)] = mapping[key]
        else:
            twin[key] = self.changed(mapping[key])
        return twin


def _is_record(value: Any) -> bool:
    """An enum's member is its own copy, and must not be changed."""
    return bool(getattr(value, "__dict__", None)) and copy.copy(value) is not value


def _date_in(value: Any) -> date | None:
    """Return the day of a date, or of a text that begins with one."""
    if isinstance(value, str | date) and (found := _DATE.match(str(value))):
        with contextlib.suppress(ValueError):
            return date.fromisoformat(found[0])
    return None


def _scalars(value: Any, depth: int) -> Iterator[Any]:
    if is_table(value):
        yield from cells_of(value)
    elif isinstance(value, dict | list | tuple) and depth:
        for item in list(value.values() if isinstance(value, dict) else value)[:30]:
            yield from _scalars(item, depth - 1)
    else:
        yield value
