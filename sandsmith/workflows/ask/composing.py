"""Turns an intent and its recipe into a tool: a spec, and a readable, self-contained file."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sandsmith.core.recipe import Recipe
from sandsmith.payloads import source
from sandsmith.payloads.shake import shaken
from sandsmith.questions.intent import Derived, Filter, Intent, Metric, Term, alternatives, in_words
from sandsmith.registry import Parameter, ToolSpec
from sandsmith.registry.files import safe_name
from sandsmith.registry.records import Holds
from sandsmith.workflows.ask.job import fingerprint

_DATE_PARTS = ("year", "quarter", "month", "week", "day", "hour", "weekday", "month_name")
_TEST_NAMES = {"==": "is", "<": "under", "<=": "up_to", ">": "over", ">=": "from"}
_COUNTS = ("count", "distinct")
_UNSPOKEN = ("within", "levels", "percent", "together", "last_only")
_TYPES: dict[type, Any] = {bool: "boolean", str: "string", list: "list"}


def compose(intent: Intent, recipe: Recipe, holds: Callable[[str], Holds]) -> tuple[ToolSpec, str]:
    """Columns, values and numbers become parameters. All else is fixed in the code."""
    lifter = _Lifter(holds)
    shape = lifter.shape(intent, recipe)
    body = _Writer(shape, recipe).body()
    sources = [source("steps"), recipe.code]
    kinds = [(p.name, p.type, p.holds) for p in lifter.parameters]
    spec = ToolSpec(
        name=_name(shape),
        description=_description(shape, recipe),
        signature=fingerprint(shaken(sources, f"def run(df):\n{body}"), kinds),
        operation=intent.operation,
        parameters=lifter.parameters,
        whole_table=_sees_whole_table(intent, recipe) or not intent.column_names(),
        order_matters=intent.limit is not None and intent.sort is None,
    )
    listed = "".join(f"    {p.name}={p.default!r},\n" for p in lifter.parameters)
    head = f"def run(\n    df,\n{listed}):" if listed else "def run(df):"
    return spec, shaken(sources, f"{head}\n{body}")


def _sees_whole_table(intent: Intent, recipe: Recipe) -> bool:
    """Say whether a recipe may look at columns that it is not given by name."""
    return not (recipe.drop_missing and (intent.role_terms() or intent.metrics or intent.cases))


class _Lifter:
    """Replaces each column and value of an intent with a `{placeholder}` for a parameter."""

    def __init__(self, holds: Callable[[str], Holds]) -> None:
        self.parameters: list[Parameter] = []
        self._holds = holds
        self._named: dict[str, list[Parameter]] = defaultdict(list)

    def shape(self, intent: Intent, recipe: Recipe) -> Intent:
        columns = {
            role.name: self._role(role.name, intent.columns[role.name], role.kind == "number")
            for role in recipe.roles
            if role.name in intent.columns
        }
        metrics = [self._metric(metric) for metric in intent.metrics]
        groups = [self._term("group_by", term, "any") for term in intent.group_by]
        settings = {
            name: value
            if name == "within" or isinstance(value, str | bool)
            else self._value(name, value)
            for name, value in sorted(intent.settings.items())
        }
        changes = {
            "columns": columns,
            "metrics": metrics,
            "group_by": groups,
            "filters": [self._filter("filter", test) for test in intent.filters],
            "cases": [self._filter("case", test) for test in intent.cases],
            "limit": intent.limit and self._add("limit", "integer", intent.limit),
            "decimals": None
            if intent.decimals is None
            else self._add("decimals", "integer", intent.decimals),
            "settings": settings,
        }
        return intent.model_copy(update=changes)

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
    """Writes the body of `run` for an intent whose columns and values are placeholders."""

    def __init__(self, shape: Intent, recipe: Recipe) -> None:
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
            self._lines.append(f"df = keep(df, {passing})")
        if needed := self._needed():
            measured = len(needed) > len(shape.group_by) > 0
            grouping = f", groups={len(shape.group_by)}" * measured
            self._lines.append(f"df = complete(df, [{', '.join(needed)}]{grouping})")
        if spared := [code for code in self._measured() if code not in needed]:
            self._lines.append(f"count_gaps(df, [{', '.join(spared)}])")
        if cases:
            given["cases"] = cases
        arguments, table = [f"{key}={code}" for key, code in given.items()], "df"
        if self._derived and _sees_whole_table(shape, self._recipe):
            wanted = dict.fromkeys(re.findall(r"\bderived_\d+", " ".join(arguments)))
            table = f"own_columns({', '.join(['df', *wanted])})"
        call = f"{shape.operation}({', '.join([table, *arguments])})"
        if shape.group_by and "group_by" not in takes:
            call = f"per_group(df, {groups}, lambda df: {call})"
        if shape.decimals is not None:
            call = f"rounded({call}, decimals)"
        return "".join(f"    {line}\n" for line in (*self._lines, f"return {call}"))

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
            step = "date_part" if value.function in _DATE_PARTS else "derive"
            call = f"{step}(df, {value.function!r}, {', '.join(map(self._code, value.of))})"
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
            return f"where({', '.join(parts + ['negated=True'] * test.negated)})"

        groups = [" | ".join(map(one, tests)) for tests in alternatives(filters)]
        return " & ".join(f"({group})" if " | " in group else group for group in groups)


def _name(shape: Intent) -> str:
    functions = "_".join(dict.fromkeys(metric.function for metric in shape.metrics))
    words = [functions if shape.operation == "aggregate" else shape.operation]
    words += [
        value for value in shape.settings.values() if isinstance(value, str) and "{" not in value
    ]
    if shape.sort:
        ends = ("top", "bottom") if shape.limit else ("falling", "rising")
        words.insert(0, ends[shape.sort == "ascending"])
    if shape.group_by:
        last = shape.group_by[-1]
        words.append(f"by {last.function if isinstance(last, Derived) else 'group'}")
    for n, test in enumerate(shape.filters[:2]):
        joiner = "or" if test.either else "and" if n else "where"
        words.append(f"{joiner} {'not' * test.negated} {_TEST_NAMES.get(test.test, test.test)}")
    return safe_name(" ".join(words), "tool")


def _description(shape: Intent, recipe: Recipe) -> str:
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
            if "last_only" in shape.settings
            else f"the {shape.limit}"
        )
        text += f", keeping {kept} {end}{by}" if shape.limit else f", {end}{by} first"
        within = shape.settings.get("within", len(shape.group_by) * (shape.operation == "rows"))
        if within:
            text += f" for each {listed(shape.group_by[:within])}"
    if shape.decimals is not None:
        text += f", rounded to {shape.decimals} decimals"
    return text[0].upper() + text[1:]
