"""Tidies a model's code, and turns the columns and values in it into parameters."""

import ast
import re
from collections.abc import Callable
from typing import Any

from sandsmith.questions.tokens import word_set
from sandsmith.registry import Parameter, ToolSpec
from sandsmith.registry.records import Holds

ENTRY_POINT = "run"
_PLAIN_NUMBERS = (0, 1, 100)
# In code, one of these may be an instruction to pandas as well as a name in the table.
_PANDAS_WORDS = word_set(
    "count size sum mean median min max std var first last average all any index columns "
    "left right both inner outer"
)


def without_example(code: str) -> str:
    """Remove the example calls that models put around a function."""
    try:
        tree = ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return code
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    if not functions:
        return code
    own = {arg.arg for function in functions for arg in function.args.args}
    used = {n.id for f in functions for n in ast.walk(f) if isinstance(n, ast.Name)} - own

    def needed(node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Name))
            return node.lineno < functions[-1].lineno and any(n.id in used for n in stored)
        return isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    if all(map(needed, tree.body)):
        return code
    tree.body = list(filter(needed, tree.body))
    return ast.unparse(tree) + "\n"


def lift(
    code: str, spec: ToolSpec, columns: set[str], holds: Callable[[str], Holds]
) -> tuple[str, ToolSpec]:
    """Make a parameter of each slot of the question whose every use in the code is plain to see.

    Another question may then reuse the tool only if it differs in those slots alone.
    """
    tree = ast.parse(code)
    run = next(n for n in tree.body if isinstance(n, ast.FunctionDef) and n.name == ENTRY_POINT)
    given = [value for value, _ in spec.slots]
    taken = {getattr(n, "id", None) or getattr(n, "arg", None) for n in ast.walk(tree)}
    parameters: list[Parameter] = []
    for value in dict.fromkeys(given) if _takes_only_table(run) else ():
        if not _can_lift(value, tree, run, given):
            continue
        if isinstance(value, str) and value not in columns and _tests_others(tree, given, columns):
            continue
        kind: Any = "column" if value in columns else _KINDS[type(value)]
        stem = "value" if kind == "string" else "column" if kind == "column" else "number"
        name = next(n for n in (stem, *(f"{stem}_{i}" for i in range(2, 99))) if n not in taken)
        taken.add(name)
        run.body = [_Replacer(value, name).visit(statement) for statement in run.body]
        needs: Holds = holds(value) if kind == "column" else "any"
        parameters.append(Parameter(name=name, type=kind, default=value, holds=needs))
    run.args.args += [ast.arg(parameter.name) for parameter in parameters]
    run.args.defaults += [ast.Constant(parameter.default) for parameter in parameters]
    names = {parameter.default: parameter.name for parameter in parameters}
    changes = {
        "parameters": parameters,
        "slots": [(value, names.get(value)) for value in given],
        "columns": {name: holds(name) for name in sorted(columns & _mentions(tree) - set(names))},
        "description": _with_placeholders(spec.description, names),
    }
    lifted = ast.unparse(ast.fix_missing_locations(tree)) + "\n" if parameters else code
    return lifted, spec.model_copy(update=changes)


_KINDS = {str: "string", int: "integer", float: "number", bool: "boolean"}


def _takes_only_table(run: ast.FunctionDef) -> bool:
    given = run.args
    return len(given.args) == 1 and not (given.kwonlyargs or given.vararg or given.kwarg)


def _constants(tree: ast.AST) -> list[Any]:
    return [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)]


def _mentions(tree: ast.AST) -> set[str]:
    """Return the texts by which code takes things from `df`, which may be columns."""
    created = {
        node.slice.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
        if isinstance(node.slice, ast.Constant)
    }
    keys = {
        k.value
        for n in ast.walk(tree)
        if isinstance(n, ast.Dict)
        for k in n.keys
        if isinstance(k, ast.Constant)
    }
    return {text for text in _constants(tree) if isinstance(text, str)} - keys - created


def _tests_others(tree: ast.Module, given: list[Any], columns: set[str]) -> bool:
    """Say whether code picks by a text that the question lacks, as it might for "the rest"."""
    picked: list[ast.AST] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare | ast.List | ast.Set):
            picked.append(node)
        elif isinstance(node, ast.Subscript):
            picked.append(node.slice)
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("eq", "ne", "get"):
            picked += node.args
    texts = {text for node in picked for text in _constants(node) if isinstance(text, str)}
    return bool(texts & _mentions(tree) - columns - _PANDAS_WORDS - set(given))


def _can_lift(value: Any, tree: ast.Module, run: ast.FunctionDef, given: list[Any]) -> bool:
    inside = [constant for constant in _constants(run) if type(constant) is type(value)]
    if not inside.count(value) or _constants(tree).count(value) != inside.count(value):
        return False
    if not isinstance(value, str):
        # Any other number might have been worked out from this one, as 0.9 from 90 or 4 from 5.
        numbers = [n for n in _constants(tree) if isinstance(n, int | float)]
        foreign = any(n not in given and n not in _PLAIN_NUMBERS for n in numbers)
        in_text = any(str(value) in text for text in _constants(tree) if isinstance(text, str))
        once = numbers.count(value) == given.count(value) == 1
        return once and not (foreign or in_text or abs(value) <= 2 or value in _PLAIN_NUMBERS)
    if value in _PANDAS_WORDS:
        return False
    keys = [key for node in ast.walk(run) if isinstance(node, ast.Dict) for key in node.keys]
    for node in ast.walk(tree):
        if value in (getattr(node, "attr", None), isinstance(node, ast.keyword) and node.arg):
            return False
        text = node.value if isinstance(node, ast.Constant) else None
        within = isinstance(text, str) and text != value and _word(value).search(text)
        if within and node not in keys and not _is_docstring(node, run):
            return False  # as in a query or a formula
    return True


def _is_docstring(node: ast.AST, run: ast.FunctionDef) -> bool:
    return isinstance(run.body[0], ast.Expr) and run.body[0].value is node


def _word(value: Any) -> re.Pattern[str]:
    text = re.escape(str(value))
    if not isinstance(value, str):
        text = rf"(?<!\d\.){text}(?!\.\d)"  # 5 is not in 2.5
    return re.compile(rf"(?<![^\W_]){text}(?![^\W_])", re.IGNORECASE)


class _Replacer(ast.NodeTransformer):
    """Puts a parameter where its value was. Result keys that held the value follow it."""

    def __init__(self, value: Any, name: str) -> None:
        self._value = value
        self._name = name

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        same = type(node.value) is type(self._value) and node.value == self._value
        return ast.Name(self._name, ast.Load()) if same else node

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                self.generic_visit(part)
        return node

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        self.generic_visit(node)
        node.keys = [
            self._key(key) if key and isinstance(self._value, str) else key for key in node.keys
        ]
        return node

    def _key(self, key: ast.expr) -> ast.expr:
        parts: list[ast.expr] = []
        for part in key.values if isinstance(key, ast.JoinedStr) else [key]:
            if not (isinstance(part, ast.Constant) and isinstance(part.value, str)):
                parts.append(part)
                continue
            for n, text in enumerate(_word(self._value).split(part.value)):
                parts += [ast.FormattedValue(ast.Name(self._name, ast.Load()), -1)] * bool(n)
                parts += [ast.Constant(text)] * bool(text)
        changed = len(parts) > 1 or (parts and isinstance(parts[0], ast.FormattedValue))
        return ast.JoinedStr(parts) if changed else key


def _with_placeholders(description: str, names: dict[Any, str]) -> str:
    for value, name in names.items():
        if not _word(value).search(description):
            description += f" ({name} = {{{name}}})"
        description = _word(value).sub(f"{{{name}}}", description)
    return description
