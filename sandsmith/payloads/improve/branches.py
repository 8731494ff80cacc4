"""Measures branch coverage, by adding a marker to each branch of the code.

Code for pandas and NumPy decides with masks, so a mask counts as a branch too: it must be true for
some row, and false for some row.
"""

from __future__ import annotations

import ast
from collections.abc import Set
from types import ModuleType
from typing import Any, NamedTuple

from sandsmith.payloads.improve.workers import MODULE, run_module

_taken: set[int] = set()
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def taken_since_asked(entry: str = "") -> frozenset[int]:
    """Return the branches that this process has taken, and forget them."""
    found = frozenset(_taken)
    _taken.clear()
    return found


def _watch_result(first: int, value: Any) -> Any:
    """Mark the branches of an expression, numbered from `first` as `_result_marked` lists them."""
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    if kind == "b" and getattr(value, "ndim", 0) > 0:
        _taken.add(first)
        if value.any():
            _taken.add(first + 1)
        if not value.all():
            _taken.add(first + 2)
    elif kind and hasattr(value, "iloc") and len(value):
        _taken.add(first + 3)
        if value.notna().any():
            _taken.add(first + 4)
    return value


class Branch(NamedTuple):
    """One way that the code can go.

    Attributes:
        complaint: What to say if it was never taken. Without one, it need not be.
        within: It must be taken only if this other branch was, such as the start of its function.
        excuse: It need not be taken if the other version has a branch with the same excuse.
    """

    line: int
    complaint: str
    within: int | None = None
    excuse: str | None = None


class Branches(ast.NodeTransformer):
    """The branches in the functions of one version.

    Attributes:
        taken: The numbers of the branches that compared calls have taken.
    """

    def __init__(self, code: str, *, masks: bool) -> None:
        tree = ast.parse(code)
        self._code, self._masks = code, masks
        self._used = {getattr(n, "id", None) or getattr(n, "attr", None) for n in ast.walk(tree)}
        self._branches: list[Branch] = []
        self._function: int | None = None
        self._elifs: set[ast.AST] = set()
        self._tree: ast.Module = ast.fix_missing_locations(self.visit(tree))
        self.taken: set[int] = set()

    def load(self) -> ModuleType:
        """Run the code with its markers."""
        markers = {"__take__": _taken.add, "__watch__": _watch_result}
        return run_module(MODULE, self._code, markers, self._tree)

    def due(self, other: Branches) -> dict[int, Branch]:
        """Return the branches that a fair comparison with the other version has to take."""
        excuses = {branch.excuse for branch in other._branches if branch.excuse}
        return {
            number: branch
            for number, branch in enumerate(self._branches)
            if branch.complaint and branch.excuse not in excuses
            if branch.within is None or branch.within in self.taken
        }

    def add(self, taken: Set[int]) -> bool:
        """Count some branches as taken, and say whether any is new."""
        before = len(self.taken)
        self.taken |= taken
        return len(self.taken) > before

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, _Function):
            return self._function_marked(node)
        if self._function is None:
            return self.generic_visit(node)
        if isinstance(node, ast.If) and len(node.orelse) == 1:
            self._elifs.add(node.orelse[0])
        # A check that both versions make, and that only raises, guards against bad input.
        body = getattr(node, "body", None)
        guard = (
            ast.dump(node) if isinstance(body, list) and isinstance(body[-1], ast.Raise) else None
        )
        self.generic_visit(node)
        if isinstance(node, ast.If | ast.IfExp):
            # The last `elif` of a chain often lists the only case that is left.
            last = isinstance(node, ast.If) and node in self._elifs and not node.orelse
            node.test = self._condition_marked(node.test, guard, may_always_hold=last)
        elif isinstance(node, ast.comprehension):
            node.ifs = [self._condition_marked(test) for test in node.ifs]
        elif isinstance(node, ast.For | ast.While | ast.ExceptHandler | ast.match_case):
            line = node.pattern.lineno if isinstance(node, ast.match_case) else node.lineno
            branch = Branch(line, "the block was never entered", self._function, guard)
            node.body.insert(0, ast.Expr(_take(self._new(branch))))
        elif self._masks and isinstance(node, ast.Compare | ast.Call):
            return self._result_marked(node)
        return node

    def _function_marked(self, node: _Function) -> ast.AST:
        """A function must run if something names it, unless the other version has it unchanged."""
        complaint = f"{node.name} was never called" if node.name in self._used else ""
        outer = self._function
        self._function = self._new(Branch(node.lineno, complaint, outer, ast.dump(node)))
        body = [self.visit(statement) for statement in node.body]
        body.insert(0 if ast.get_docstring(node) is None else 1, ast.Expr(_take(self._function)))
        node.body, self._function = body, outer
        return node

    def _condition_marked(
        self, test: ast.expr, guard: str | None = None, *, may_always_hold: bool = False
    ) -> ast.expr:
        if isinstance(test, ast.Constant):
            return test
        text, within = self._text(test), self._function
        true = self._new(Branch(test.lineno, f"{text} was never true", within, guard))
        complaint = "" if may_always_hold else f"{text} was never false"
        false = self._new(Branch(test.lineno, complaint, within))
        # A marker returns None, so this has the truth of `test`.
        return ast.IfExp(test, ast.UnaryOp(ast.Not(), _take(true)), _take(false))

    def _result_marked(self, node: ast.Compare | ast.Call) -> ast.expr:
        """Only running an expression shows whether it gives a mask, another column, or neither."""
        if isinstance(node, ast.Call) and not getattr(node.func, "attr", "").islower():
            return node  # only methods work on data, and a constructor may make a constant
        text, line = self._text(node), node.lineno
        is_mask = self._new(Branch(line, ""))
        self._new(Branch(line, f"{text} was true for no row", is_mask))
        self._new(Branch(line, f"{text} was false for no row", is_mask))
        is_column = self._new(Branch(line, ""))
        self._new(Branch(line, f"{text} gave only missing values", is_column))
        watched = ast.Call(ast.Name("__watch__", ast.Load()), [ast.Constant(is_mask), node], [])
        return ast.copy_location(watched, node)

    def _new(self, branch: Branch) -> int:
        self._branches.append(branch)
        return len(self._branches) - 1

    def _text(self, node: ast.expr) -> str:
        text = " ".join((ast.get_source_segment(self._code, node) or "").split())
        return f"`{text}`" if len(text) <= 80 else f"`...{text[-77:]}`"


def _take(number: int) -> ast.expr:
    return ast.Call(ast.Name("__take__", ast.Load()), [ast.Constant(number)], [])
