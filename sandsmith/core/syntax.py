"""Reads untrusted text as Python, without running it."""

import ast
import warnings
from collections.abc import Iterator


def parse(code: str) -> ast.Module:
    """Return the tree of code that Python would compile. Any other text raises `SyntaxError`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
            compile(tree, "<unknown>", "exec", dont_inherit=True)  # finds what parsing does not
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "nested too deep") from None
    return tree


def parsed(code: str) -> ast.Module | None:
    """Return the tree of valid code, or `None` for any other text."""
    try:
        return parse(code)
    except SyntaxError:
        return None


def imported_modules(code: str) -> Iterator[tuple[int, str]]:
    """Yield the line and dotted name of each absolute import. Invalid code has none."""
    tree = parsed(code)
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, f"{node.module}.{alias.name}") for alias in node.names)
