"""The validator that checks where a tool's result comes from."""

import ast
import copy
import re
from collections.abc import Iterator
from typing import Any

from sandsmith.core.comparison import is_number, leaves, same
from sandsmith.core.syntax import parse, parsed
from sandsmith.core.validator import Finding, Trial
from sandsmith.plugins.validators.trials import TrialValidator

_HALVES = ("df = df.iloc[::2].reset_index(drop=True)", "df = df.iloc[1::2].reset_index(drop=True)")
_MOST_SUSPECTS = 4
_NUDGE = 0.37109375  # exact in binary, and no usual constant


class Grounding(TrialValidator):
    """The result is computed from the table, and by each of the tool's parameters.

    That a result does not move when the data do proves nothing: a yes or a count of zero often
    should not. So that is at most a warning.
    """

    async def judge(self, code: str, trial: Trial, value: Any) -> list[Finding]:
        if (tree := parsed(code)) is None:
            return []
        if await _is_unmoved(code, trial, value, "df = None"):
            message = "The result was the same with no table at all. Compute it from df."
            return [Finding(rule="ignores-table", message=message)]
        findings = list(_unused_values(tree, trial))
        live = _without_unused_results(tree)
        if unread := _unread_parameters(live, trial):
            # A statement whose result is unused may still do something, so see if it mattered.
            same_code = ast.dump(live) == ast.dump(tree)
            if same_code or await _is_unmoved(ast.unparse(live), trial, value, ""):
                message = f"The result never uses the parameter {', '.join(unread)}. Use it."
                findings.append(Finding(rule="ignores-parameter", message=message))
        for name in _unmentioned_columns(tree, trial)[:_MOST_SUSPECTS]:
            if await _is_unmoved(code, trial, value, f"df = df.drop(columns=[{name!r}])"):
                message = f"The result was the same without the column {name!r}."
                findings.append(Finding(rule="ignores-column", message=message, severity="warning"))
        for figure in _typed_figures(tree, trial, value)[:_MOST_SUSPECTS]:
            if await _is_invented(code, trial, figure):
                message = (
                    f"The figure {figure} in the result is written in the code: it changed with "
                    "the code, and not with the table. Compute it from df."
                )
                findings.append(Finding(rule="invented-figure", message=message))
        return findings


async def _is_unmoved(code: str, trial: Trial, value: Any, change: str) -> bool:
    outcome = await trial.run(code, change)
    return outcome.result.status == "ok" and same(value, outcome.value)


def _constants(tree: ast.AST) -> list[ast.Constant]:
    """Return the literals that take part in a calculation, which docstrings do not."""
    idle = {id(node.value) for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    return [n for n in ast.walk(tree) if isinstance(n, ast.Constant) and id(n) not in idle]


def _texts(tree: ast.AST) -> str:
    return "\n".join(node.value for node in _constants(tree) if isinstance(node.value, str))


def _names_read(tree: ast.AST) -> set[str]:
    read = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)}
    return read | set(re.findall(r"@(\w+)", _texts(tree)))  # as in df.query("age > @limit")


def _unread_parameters(tree: ast.Module, trial: Trial) -> list[str]:
    if any(isinstance(node, ast.arguments) and node.kwarg for node in ast.walk(tree)):
        return []
    return [name for name in trial.parameters if name not in _names_read(tree)]


def _without_unused_results(tree: ast.Module) -> ast.Module:
    """Return code without the assignments that nothing reads, such as of a forgotten filter."""
    live = copy.deepcopy(tree)
    while True:
        read = _names_read(live)
        unused = [
            node
            for node in ast.walk(live)
            if (isinstance(node, ast.Assign) and _is_unread(node.targets, read))
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Subscript))
            if not isinstance(node.value, ast.Constant)
        ]
        if not unused:
            return live
        for node in unused:
            node.value = ast.Constant(None)


def _is_unread(targets: list[ast.expr], read: set[str]) -> bool:
    return all(isinstance(target, ast.Name) and target.id not in read for target in targets)


def _unused_values(tree: ast.Module, trial: Trial) -> Iterator[Finding]:
    passed, written = list(leaves(dict(trial.parameters))), _texts(tree).casefold()
    for value in trial.values:
        if isinstance(value, str) and value not in passed and value.casefold() not in written:
            message = f"The question names the value {value!r}, and the code does not."
            yield Finding(rule="ignores-value", message=message, severity="warning")


def _unmentioned_columns(tree: ast.Module, trial: Trial) -> list[str]:
    attributes = {node.attr for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    named = [*attributes, *leaves(dict(trial.parameters)), *(n.value for n in _constants(tree))]
    return [name for name in trial.columns if name not in named]


def _typed_figures(tree: ast.Module, trial: Trial, value: Any) -> list[float]:
    """Return the result's figures that are also in the code, and were not given to it.

    0 and 1 are left out: right code counts with them, and returns them for nothing found.
    """
    in_question = map(float, re.findall(r"\d+(?:\.\d+)?", trial.question))
    given = {0, 1, *in_question, *filter(is_number, leaves(dict(trial.parameters)))}
    # In `100 * share`, the result may rightly be 100.
    operands = {
        id(operand)
        for node in ast.walk(tree)
        if isinstance(node, ast.BinOp) and _names_read(node)
        for operand in (node.left, node.right)
    }
    literals = (node.value for node in _constants(tree) if id(node) not in operands)
    written = set(filter(is_number, literals)) - given
    return sorted(written & {abs(leaf) for leaf in leaves(value) if is_number(leaf)})


async def _is_invented(code: str, trial: Trial, figure: float) -> bool:
    """Say whether a figure follows its literal when that is changed, and outlasts the data."""
    tree = parse(code)
    for node in _constants(tree):
        if is_number(node.value) and node.value == figure:
            node.value = figure + _NUDGE
    if not await _gives(ast.unparse(tree), trial, "", figure + _NUDGE):
        return False
    # A literal may be a label, such as the lower bound of the commonest bin. Then it is chosen by
    # the data, and is not the same for every table.
    for change in (*_HALVES, "df = df.iloc[:1]", "df = df.iloc[-1:]"):
        if not await _gives(code, trial, change, figure):
            return False
    return True


async def _gives(code: str, trial: Trial, change: str, figure: float) -> bool:
    outcome = await trial.run(code, change)
    return figure in (abs(leaf) for leaf in leaves(outcome.value) if is_number(leaf))
