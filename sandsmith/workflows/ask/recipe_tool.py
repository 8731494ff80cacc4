"""Turns a reading and its recipe into a tool: a spec, and a readable, self-contained file."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from sandsmith.core.reading import (
    DATE_PARTS,
    Derived,
    Filter,
    Metric,
    Reading,
    Term,
    alternatives,
    in_words,
)
from sandsmith.core.recipe import Recipe
from sandsmith.payloads.bundle import bundle, clashes, rename
from sandsmith.payloads.calling import source
from sandsmith.registry import Parameter, ToolSpec
from sandsmith.registry.files import safe_name
from sandsmith.registry.records import Holds
from sandsmith.workflows.ask.job import fingerprint

_TEST_NAMES = {"==": "is", "<": "under", "<=": "up_to", ">": "over", ">=": "from"}
_COUNTS = ("count", "distinct")
_UNSPOKEN = ("within", "levels", "percent", "together", "last_only")
_TYPES: dict[type, Any] = {bool: "boolean", str: "string", list: "list"}


def compose(
    reading: Reading, recipe: Recipe, holds: Callable[[str], Holds]
) -> tuple[ToolSpec, str]:
    """Columns, values and numbers become parameters. All else is fixed in the code."""
    found = _Parameters(holds)
    shape = found.shape(reading, recipe)
    steps, renamed = _steps_beside(recipe.code)
    body = _Writer(shape, recipe, renamed).body()
    kinds = [(p.name, p.type, p.holds) for p in found.parameters]
    spec = ToolSpec(
        name=_name(reading),
        description=_description(shape, recipe),
        signature=fingerprint(bundle([steps], f"def run(df):\n{body}", recipe.code), kinds),
        operation=reading.operation,
        parameters=found.parameters,
        whole_table=_sees_whole_table(reading, recipe) or not reading.column_names(),
        order_matters=reading.limit is not None and reading.sort is None,
    )
    listed = "".join(f"    {p.name}={p.default!r},\n" for p in found.parameters)
    head = f"def run(\n    df,\n{listed}):" if listed else "def run(df):"
    # The runner looks for the counts of rows under `ROWS`, unless `run` says where they are.
    foot = f"\n\nrun.rows = {renamed['ROWS']}\n" if "ROWS" in renamed else ""
    return spec, bundle([steps], f"{head}\n{body}{foot}", recipe.code)


@cache
def _steps_beside(recipe_code: str) -> tuple[str, dict[str, str]]:
    """Return the steps' source, with other names for whatever a recipe's code also names."""
    steps = source("sandsmith.payloads.steps")
    taken = clashes(steps, recipe_code)
    if not taken:
        return steps, {}
    renamed = {name: f"step_{name}" for name in taken}
    return rename(steps, renamed), renamed


def _sees_whole_table(reading: Reading, recipe: Recipe) -> bool:
    """Say whether a recipe may look at columns that it is not given by name."""
    return not (recipe.drop_missing and (reading.role_terms() or reading.metrics or reading.cases))


class _Parameters:
    """Replaces each column and value of a reading with a `{placeholder}` for a parameter."""

    def __init__(self, holds: Callable[[str], Holds]) -> None:
        self.parameters: list[Parameter] = []
        self._holds = holds
        self._named: dict[str, list[Parameter]] = defaultdict(list)

    def shape(self, reading: Reading, recipe: Recipe) -> Reading:
        columns = {
            role.name: self._role(role.name, reading.columns[role.name], role.kind == "number")
            for role in recipe.roles
            if role.name in reading.columns
        }
        metrics = [self._metric(metric) for metric in reading.metrics]
        groups = [self._term("group_by", term, "any") for term in reading.group_by]
        settings = {
            name: value
            if name == "within" or isinstance(value, str | bool)
            else self._value(name, value)
            for name, value in sorted(reading.settings.items())
        }
        changes = {
            "columns": columns,
            "metrics": metrics,
            "group_by": groups,
            "filters": [self._filter("filter", test) for test in reading.filters],
            "cases": [self._filter("case", test) for test in reading.cases],
            "limit": reading.limit and self._add("limit", "integer", reading.limit),
            "decimals": None
            if reading.decimals is None
            else self._add("decimals", "integer", reading.decimals),
            "settings": settings,
        }
        return reading.model_copy(update=changes)

    def _add(self, name: str, kind: Any, default: Any, holds: Holds = "any") -> str:
        siblings = self._named[name]
        same = (p for p in siblings if kind == "column" and p.default == default)
        if (parameter := next(same, None)) is None:
            numbered = f"{name}_{len(siblings) + 1}" if siblings else name
            parameter = Parameter(name=numbered, type=kind, default=default, holds=holds)
            siblings.append(parameter)
            self.parameters.append(parameter)
        elif parameter.holds == "any":
            parameter.holds = holds
        return f"{{{parameter.name}}}"

    def _value(self, name: str, value: Any) -> str:
        return self._add(name, _TYPES.get(type(value), "number"), value)

    def _term(self, name: str, term: Any, holds: Holds | None = None) -> Any:
        if isinstance(term, Derived):
            return term.model_copy(update={"of": [self._term(name, part) for part in term.of]})
        if isinstance(term, str):
            return self._add(name, "column", term, holds or self._holds(term))
        return self._value("number", term)

    def _role(self, name: str, held: Term | list[Term], numeric: bool) -> Any:
        holds: Holds = "number" if numeric else "any"
        if not isinstance(held, list):
            return self._term(name, held, holds)
        if held and all(isinstance(term, str) for term in held):
            return self._add(name, "columns", held, holds)
        return [self._term(name, term, holds) for term in held]

    def _metric(self, metric: Metric) -> Metric:
        if metric.column is None:
            return metric
        anything = metric.function in (*_COUNTS, "mode")
        column = self._term("column", metric.column, "any" if anything else None)
        percent = None if metric.percent is None else self._value("percentile", metric.percent)
        return metric.model_copy(update={"column": column, "percent": percent})

    def _filter(self, prefix: str, test: Filter) -> Filter:
        holds: Holds | None = "any" if test.test == "missing" else None
        changes = {"column": self._term(f"{prefix}_column", test.column, holds)}
        if test.other is not None:
            changes["other"] = self._term(f"{prefix}_column", test.other)
        elif test.test == "between":
            ends = zip(("low", "high"), test.value, strict=True)
            changes["value"] = [self._value(f"{prefix}_{end}", value) for end, value in ends]
        elif test.test != "missing":
            changes["value"] = self._value(f"{prefix}_value", test.value)
        return test.model_copy(update=changes)


class _Writer:
    """Writes the body of `run` for a reading whose columns and values are placeholders."""

    def __init__(self, shape: Reading, recipe: Recipe, renamed: Mapping[str, str]) -> None:
        self._renamed = renamed
        self._shape = shape
        self._recipe = recipe
        self._lines: list[str] = []
        self._derived: dict[str, str] = {}

    def body(self) -> str:
        shape, takes = self._shape, {setting.name for setting in self._recipe.settings}
        given = {name: self._code(held) for name, held in shape.columns.items()}
        given |= {name: self._code(value) for name, value in shape.settings.items()}
        passing, cases = self._test(shape.filters), self._test(shape.cases)
        metrics = [[m.function, m.column, m.percent] for m in shape.metrics]
        offered = {
            "metrics": [tuple(part for part in metric if part is not None) for metric in metrics],
            "group_by": shape.group_by,
            "sort": shape.sort,
            "limit": shape.limit,
        }
        given |= {
            key: self._code(value) for key, value in offered.items() if value and key in takes
        }
        groups = self._code(shape.group_by)
        if passing:
            self._lines.append(f"df = {self._step('keep')}(df, {passing})")
        if needed := self._needed():
            measured = len(needed) > len(shape.group_by) > 0
            grouping = f", groups={len(shape.group_by)}" * measured
            self._lines.append(
                f"df = {self._step('complete')}(df, [{', '.join(needed)}]{grouping})"
            )
        if spared := [code for code in self._measured() if code not in needed]:
            self._lines.append(f"{self._step('count_gaps')}(df, [{', '.join(spared)}])")
        if cases:
            given["cases"] = cases
        arguments, table = [f"{key}={code}" for key, code in given.items()], "df"
        if self._derived and _sees_whole_table(shape, self._recipe):
            wanted = dict.fromkeys(re.findall(r"\bderived_\d+", " ".join(arguments)))
            table = f"{self._step('own_columns')}({', '.join(['df', *wanted])})"
        call = f"{shape.operation}({', '.join([table, *arguments])})"
        if shape.group_by and "group_by" not in takes:
            call = f"{self._step('per_group')}(df, {groups}, lambda df: {call})"
        if shape.decimals is not None:
            call = f"{self._step('rounded')}({call}, decimals)"
        return "".join(f"    {line}\n" for line in (*self._lines, f"return {call}"))

    def _step(self, name: str) -> str:
        return self._renamed.get(name, name)

    def _measured(self) -> list[str]:
        """Return code for the columns from whose values the result is computed."""
        shape = self._shape
        found = [self._code(metric.column) for metric in shape.metrics if metric.column]
        if shape.operation not in ("rows", "missing"):
            many = (role.name for role in self._recipe.roles if role.many)
            found += [f"*{self._code(shape.columns[n])}" for n in many if shape.columns.get(n)]
        return list(dict.fromkeys(found))

    def _needed(self) -> list[str]:
        """Return code for the columns in which a row must have values to be used."""
        shape = self._shape
        needed = [self._code(term) for term in shape.group_by]
        measured = {self._code(metric.column) for metric in shape.metrics}
        # A group with no values still has a count, of zero.
        counts = shape.group_by and all(m.function in _COUNTS for m in shape.metrics)
        if len(measured) == 1 and shape.metrics[0].column and not counts:
            needed += measured
        for role in self._recipe.roles:
            single = not role.many and role.name in shape.columns
            if single or (self._recipe.drop_missing and shape.columns.get(role.name)):
                needed.append("*" * role.many + self._code(shape.columns[role.name]))
        return (
            needed
            if self._recipe.drop_missing or shape.operation == "rows"
            else needed[: len(shape.group_by)]
        )

    def _code(self, value: Any) -> str:
        if isinstance(value, Derived):
            step = "date_part" if value.function in DATE_PARTS else "derive"
            operands = ", ".join(map(self._code, value.of))
            call = f"{self._step(step)}(df, {value.function!r}, {operands})"
            if call not in self._derived:
                self._derived[call] = f"derived_{len(self._derived) + 1}"
                self._lines.append(f"{self._derived[call]} = {call}")
            return self._derived[call]
        if isinstance(value, list | tuple):
            inner = ", ".join(map(self._code, value))
            return (
                f"[{inner}]" if isinstance(value, list) else f"({inner}{',' * (len(value) == 1)})"
            )
        placeholder = isinstance(value, str) and value[:1] == "{" and value[1:-1].isidentifier()
        return value[1:-1] if placeholder else repr(value)

    def _test(self, filters: tuple[Filter, ...]) -> str:
        def one(test: Filter) -> str:
            parts = ["df", self._code(test.column), repr(test.test)]
            if test.test != "missing":
                parts.append(
                    f"df[{self._code(test.other)}]" if test.other else self._code(test.value)
                )
            return f"{self._step('where')}({', '.join(parts + ['negated=True'] * test.negated)})"

        groups = [" | ".join(map(one, tests)) for tests in alternatives(filters)]
        return " & ".join(f"({group})" if " | " in group else group for group in groups)


def _name(reading: Reading) -> str:
    """Name a tool after the question that it was made for, as in `mean_height_by_plot`."""
    words: list[object] = [] if reading.operation == "aggregate" else [reading.operation]
    if reading.sort:
        ends = ("top", "bottom") if reading.limit else ("falling", "rising")
        words.insert(0, ends[reading.sort == "ascending"])
    for metric in reading.metrics:
        words += [metric.function, metric.column or "rows"]
    words += [*reading.role_terms(), *(test.column for test in reading.cases)]
    words += [value for value in reading.settings.values() if isinstance(value, str)]
    if reading.group_by:
        words += ["by", *reading.group_by]
    for n, test in enumerate(reading.filters[:2]):
        joiner = "or" if test.either else "and" if n else "where"
        words += [joiner, test.column, "not" * test.negated, _TEST_NAMES.get(test.test, test.test)]
    return safe_name(" ".join(map(str, words)), "tool", 56)


def _description(shape: Reading, recipe: Recipe) -> str:
    def listed(terms: Any) -> str:
        return ", ".join(map(str, terms)) if isinstance(terms, list | tuple) else str(terms)

    filled = {role.name: "all columns" if role.many else "rows" for role in recipe.roles}
    filled |= {name: listed(held) for name, held in shape.columns.items() if held}
    filled |= {"metrics": " and ".join(map(str, shape.metrics)), "cases": in_words(shape.cases)}
    text = recipe.method.format_map(defaultdict(str, filled))
    named = {k: v for k, v in shape.settings.items() if k not in _UNSPOKEN}
    if named:
        text += f" ({', '.join(k if v is True else f'{k}: {v}' for k, v in named.items())})"
    if shape.group_by:
        text += f" by {listed(shape.group_by)}"
    if shape.filters:
        text += f", for the rows where {in_words(shape.filters)}"
    if shape.sort or shape.limit:
        end = {"descending": "highest", "ascending": "lowest", None: "first"}[shape.sort]
        by = f" in {shape.columns['order_by']}" if "order_by" in shape.columns else ""
        kept = (
            f"place {shape.limit} from the"
            if shape.settings.get("last_only")
            else f"the {shape.limit}"
        )
        text += f", keeping {kept} {end}{by}" if shape.limit else f", {end}{by} first"
        within = shape.settings.get("within", len(shape.group_by) * (shape.operation == "rows"))
        if within:
            text += f" for each {listed(shape.group_by[:within])}"
    if shape.decimals is not None:
        text += f", rounded to {shape.decimals} decimals"
    return text[0].upper() + text[1:]
