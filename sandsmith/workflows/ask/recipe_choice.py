"""Offers the recipes to a model, and checks a reading against its recipe and the table."""

import ast
from collections.abc import Iterator, Mapping
from typing import Any

from sandsmith.core.comparison import is_number
from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import (
    DATE_PARTS,
    FUNCTIONS,
    OPERATORS,
    STATISTICS,
    TESTS,
    TEXT_TESTS,
    Derived,
    Filter,
    Metric,
    Reading,
    as_list,
)
from sandsmith.core.recipe import Recipe
from sandsmith.core.syntax import parse
from sandsmith.workflows.ask.intent_reply import unknown_columns

# A recipe with a setting of one of these names takes that part of a reading.
_PARTS = ("metrics", "cases", "group_by", "sort", "limit")
_NUMERIC = ("integer", "number", "boolean")
_OF_ANY_TYPE = ("count", "distinct", "mode")
_OF_DATES = ("min", "max", "median", "mean", "range")
_ROLE_KINDS = {"number": "numbers", "category": "categories", "pair": "two groups", "any": "any"}


def offer(name: str, recipe: Recipe) -> str:
    """Describe a recipe in one line."""
    roles = [
        f"{role.name} ({'list, ' * role.many}{_ROLE_KINDS[role.kind]}"
        f"{', optional' * role.optional})"
        for role in recipe.roles
    ]
    defaults = _parameters(name, recipe)
    settings = []
    for setting in recipe.settings:
        choices = " or ".join(map(repr, dict.fromkeys(setting.choices.values())))
        if setting.name not in _PARTS:
            default = defaults.get(setting.name)
            hint = choices or ("optional" if default is None else f"default {default!r}")
            settings.append(f"{setting.name} ({hint})")
    parts = [setting.name for setting in recipe.settings if setting.name in _PARTS]
    lists = {
        "columns": roles,
        "takes": [part for part in parts if part != "group_by"],  # which every recipe has
        "settings": settings,
    }
    facts = [f"{label}: {', '.join(items)}" for label, items in lists.items() if items]
    return "; ".join([f"{name}: {recipe.summary or recipe.method}", *facts])


def completed(reading: Reading, recipe: Recipe) -> Reading:
    """Give each role that takes a list its list, where that was left out or given as one name."""
    columns = dict(reading.columns)
    for role in recipe.roles:
        held = columns.get(role.name, [])
        if role.many:
            columns[role.name] = as_list(held)
    return reading.model_copy(update={"columns": columns})


def reading_mistakes(
    reading: Reading, recipes: Mapping[str, Recipe], table: TableProfile
) -> list[str]:
    """Say what in a reading its recipe cannot do, or would silently leave out."""
    if reading.operation not in recipes:
        return [f"There is no recipe named {reading.operation!r}."]
    if unknown := list(unknown_columns(reading.column_names(), table)):
        return unknown
    recipe = recipes[reading.operation]
    try:
        found = [*_role_mistakes(reading, recipe, table), *_setting_mistakes(reading, recipe)]
        for term in reading.group_by:
            _type_of(term, table)
        for metric in reading.metrics:
            found += _metric_mistakes(metric, table)
        for test in (*reading.filters, *reading.cases):
            found += _test_mistakes(test, table)
    except _BadTerm as error:
        return [str(error)]
    return found


class _BadTerm(Exception):
    """A derived column cannot be computed."""


def _type_of(term: Any, table: TableProfile) -> str:
    """Return a column's type. A part of a date that is not a number is a `period`."""
    if not isinstance(term, Derived):
        return table.column(term).type if isinstance(term, str) else "number"
    given = [_type_of(operand, table) for operand in term.of]
    if term.function in DATE_PARTS and given == ["date"]:
        return "integer" if term.function in ("year", "hour") else "period"
    if term.function == "-" and given == ["date", "date"]:
        return "number"
    operands = 2 if term.function in OPERATORS else 1 if term.function in FUNCTIONS else 0
    if len(given) != operands or not set(given) <= set(_NUMERIC):
        raise _BadTerm(f"{term.function} cannot be applied to {', '.join(map(str, term.of))}.")
    return "number"


def _role_mistakes(reading: Reading, recipe: Recipe, table: TableProfile) -> Iterator[str]:
    for name in reading.columns.keys() - {role.name for role in recipe.roles}:
        yield f"{reading.operation} has no column called {name!r}."
    for role in recipe.roles:
        held = reading.columns.get(role.name, [])
        terms = as_list(held)
        if not terms and not role.optional:
            yield f"{reading.operation} needs the column {role.name!r}."
        if terms and isinstance(held, list) and not role.many:
            yield f"{role.name!r} is one column, not a list."
        for term in terms:
            if _type_of(term, table) not in _NUMERIC and role.kind == "number":
                yield f"{role.name!r} must hold numbers, and {term} does not."


def _setting_mistakes(reading: Reading, recipe: Recipe) -> Iterator[str]:
    name, declared = reading.operation, {setting.name: setting for setting in recipe.settings}
    for part in _PARTS:
        given = getattr(reading, part)
        if given and part not in declared and part != "group_by":
            yield f"{name} does not take {part}."
        if not given and part in declared and part in ("metrics", "cases"):
            yield f"{name} needs {part}."
    ranks_groups = "metrics" in declared or "cases" in declared
    if (reading.sort or reading.limit) and ranks_groups and not reading.group_by:
        yield f"{name} can sort and limit only groups."
    roles = {role.name for role in recipe.roles}
    if "order_by" in roles and bool(reading.sort) != ("order_by" in reading.columns):
        yield f"{name} takes sort and the column order_by together."
    defaults = _parameters(name, recipe)
    known = (declared.keys() | defaults.keys()) - roles - set(_PARTS)
    for key, value in reading.settings.items():
        choices = list(declared[key].choices.values()) if key in declared else []
        if key not in known or not key.isidentifier():
            yield f"{name} has no setting {key!r}."
        elif choices and value not in choices:
            yield f"The setting {key} cannot be {value!r}."
        elif not choices and not _is_like(defaults.get(key), value):
            yield f"The setting {key} takes a value such as {defaults[key]!r}, not {value!r}."
        elif key == "within" and value not in range(len(reading.group_by)):
            yield "within counts grouping columns, and must leave one to rank."


def _is_like(default: Any, value: Any) -> bool:
    if is_number(default):
        return is_number(value)
    return not isinstance(default, bool | str) or isinstance(value, type(default))


def _metric_mistakes(metric: Metric, table: TableProfile) -> Iterator[str]:
    if metric.function not in STATISTICS:
        yield f"There is no statistic named {metric.function!r}."
    elif (metric.function == "percentile") != (metric.percent is not None):
        yield "A percentile, and nothing else, has a percent."
    elif metric.column is None:
        if metric.function != "count":
            yield f"The statistic {metric.function} needs a column."
    elif (kind := _type_of(metric.column, table)) not in _NUMERIC:
        allowed = (*_OF_ANY_TYPE, *_OF_DATES) if kind == "date" else _OF_ANY_TYPE
        if metric.function not in allowed:
            yield f"{metric.column} holds {kind}, which has no {metric.function}."


def _test_mistakes(test: Filter, table: TableProfile) -> Iterator[str]:
    kind = _type_of(test.column, table)
    values = list(test.value) if isinstance(test.value, list | tuple) else [test.value]
    several = test.test in ("in", "between")
    if test.test not in TESTS:
        yield f"There is no test named {test.test!r}."
    elif test.other is not None:
        _type_of(test.other, table)
    elif test.test == "missing":
        return
    elif several != isinstance(test.value, list | tuple) or not values:
        yield f"The test {test.test!r} takes {'a list of values' if several else 'one value'}."
    elif test.test == "between" and len(values) != 2:
        yield "The test 'between' takes two values."
    elif test.test in TEXT_TESTS and kind != "text":
        yield f"The test {test.test!r} is for text, and {test.column} is not."
    elif not all(_is_of(kind, value) for value in values):
        yield f"{test.column} holds {kind} values, so it cannot be compared with {test.value!r}."


def _is_of(kind: str, value: Any) -> bool:
    if kind in _NUMERIC:
        return is_number(value) or isinstance(value, bool)
    return isinstance(value, str)


def _parameters(name: str, recipe: Recipe) -> dict[str, Any]:
    """Return the keywords of a recipe's function, each with its default if that is a literal."""
    function = next(
        (
            node
            for node in reversed(parse(recipe.code).body)
            if isinstance(node, ast.FunctionDef) and node.name == name
        ),
        None,
    )
    if function is None:
        return {}
    given = function.args
    defaults = [*[None] * (len(given.args) - len(given.defaults)), *given.defaults]
    pairs = zip([*given.args, *given.kwonlyargs], [*defaults, *given.kw_defaults], strict=True)
    found = {arg.arg: d.value if isinstance(d, ast.Constant) else None for arg, d in pairs}
    return dict(list(found.items())[1:])
