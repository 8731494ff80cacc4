"""Reads untrusted text as Python, without running it."""

import ast
import warnings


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
