"""What can be told from a program's text, without running it."""

import ast
from collections.abc import Iterable

from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.core.syntax import parsed


def nodes_of(code: str) -> list[ast.AST]:
    """Return every node in code, or none if it is not valid Python."""
    return [node for statement in _statements(code) for node in ast.walk(statement)]


def columns_named(code: str, tables: Iterable[TableProfile]) -> list[ColumnProfile]:
    """Return the columns that code names in quotes, or as `df.name`."""
    nodes = nodes_of(code)
    named = {node.value for node in nodes if isinstance(node, ast.Constant)}
    named |= {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "df"
    }
    return [column for table in tables for column in table.columns if column.name in named]


def summary(code: str) -> str:
    """Return what a program says that it computes: its docstring, or else its first statement."""
    functions = (node for node in _statements(code) if isinstance(node, ast.FunctionDef))
    if (run := next((node for node in functions if node.name == "run"), None)) is None:
        return "no valid function"
    if said := ast.get_docstring(run):
        return " ".join(said.split())
    return ast.unparse(getattr(run.body[0], "value", None) or run.body[0])


def same_program(first: str, second: str) -> bool:
    """Say whether two programs differ only in docstrings, layout and their variables' names."""
    return _essence(first) == _essence(second)


def ingredients(code: str, tables: Iterable[TableProfile]) -> frozenset[object]:
    """Return the columns, values and numbers in code. 0 is left out, as in `.sum() > 0`."""
    written = {
        node.value for node in nodes_of(code) if isinstance(node, ast.Constant) and node.value
    }
    return frozenset({*written, *(column.name for column in columns_named(code, tables))})


def _essence(code: str) -> str:
    tree = ast.Module(_statements(code), [])
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    own = list(dict.fromkeys(name.id for name in names if isinstance(name.ctx, ast.Store)))
    for name in names:
        if name.id in own:
            name.id = f"variable {own.index(name.id)}"
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.dump(tree)


def _statements(code: str) -> list[ast.stmt]:
    tree = parsed(code)
    return tree.body if tree else []
