"""Collects the constants in some code, since that is where its edge cases are."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Iterator
from typing import Any

_LONGEST_TEXT = 40


class Constants:
    """The integers, floats and short texts that are written in some sources, each in order."""

    def __init__(self, *sources: str) -> None:
        found = [value for source in sources for value in _literals(ast.parse(source))]
        self.integers = sorted({v for v in found if type(v) is int and abs(v) < 2**70})
        self.floats = sorted({v for v in found if type(v) is float and abs(v) < 1e15})
        self.texts = sorted({v for v in found if type(v) is str and 0 < len(v) <= _LONGEST_TEXT})


def _literals(tree: ast.AST) -> Iterator[Any]:
    docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and node not in docstrings:
            yield node.value
        elif isinstance(node, ast.UnaryOp | ast.BinOp) and (number := _worked_out(node)):
            yield number
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("query", "eval"):
            with contextlib.suppress(SyntaxError, ValueError, IndexError):  # pandas' own language
                expression = str(ast.literal_eval(node.args[0]))
                yield from _literals(ast.parse(expression.replace("@", "")))


def _worked_out(node: ast.UnaryOp | ast.BinOp) -> float | None:
    """Return the value of a negative number or of a power, such as `-5` or `2**31`."""
    if isinstance(node, ast.UnaryOp):
        value = getattr(node.operand, "value", None)
        return -value if isinstance(node.op, ast.USub) and isinstance(value, int | float) else None
    base, power = (getattr(side, "value", None) for side in (node.left, node.right))
    if isinstance(node.op, ast.Pow) and type(base) is int and type(power) is int and power <= 64:
        return int(base**power)
    return None
