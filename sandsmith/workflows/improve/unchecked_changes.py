"""Finds the changes to a file that calling its entry point cannot show."""

import ast

from sandsmith.core.syntax import parse

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def unchecked_changes(old: str, new: str, entry: str, *, whole_file: bool) -> str | None:
    """Say what `new` changes that no comparison shows. `whole_file` is for a user's code."""
    try:
        before, after = _statements(old), _statements(new)
        kept = set(map(ast.dump, after))
        changed = [_label(node, entry) for node in before if ast.dump(node) not in kept]
    except (SyntaxError, RecursionError):
        return "The two files could not be read side by side."
    first, second = _parameters(before, entry), _parameters(after, entry)
    if first and second and not _takes_the_same(first, second):
        return f"It renames or drops a parameter of {entry}, which callers may use."
    if whole_file and (names := [*dict.fromkeys(filter(None, changed))]):
        return f"It also changes {', '.join(names[:5])}, and only {entry} is compared."
    return None


def _statements(code: str) -> list[ast.stmt]:
    """Return the top-level statements, without any docstring."""
    tree = parse(code)
    for node in ast.walk(tree):
        if isinstance(node, _DEFINITIONS) and ast.get_docstring(node) is not None:
            del node.body[0]
    return tree.body


def _label(node: ast.stmt, entry: str) -> str | None:
    """Name a top-level statement, unless only the entry point can depend on it."""
    if isinstance(node, _DEFINITIONS):
        return None if node.name == entry or node.name.startswith("_") else node.name
    if isinstance(node, ast.Import | ast.ImportFrom):
        return None
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return None
    if isinstance(node, ast.Assign | ast.AnnAssign):
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        if isinstance(target, ast.Name):
            return None if target.id.startswith("_") else target.id
    return f"the statement at line {node.lineno}"


def _parameters(body: list[ast.stmt], entry: str) -> ast.arguments | None:
    functions = (node for node in reversed(body) if isinstance(node, ast.FunctionDef))
    return next((node.args for node in functions if node.name == entry), None)


def _takes_the_same(old: ast.arguments, new: ast.arguments) -> bool:
    """A new version may take more, as long as every call of the old one still fits."""

    def places(given: ast.arguments) -> dict[str, int]:
        return {each.arg: n for n, each in enumerate(given.args, len(given.posonlyargs))}

    return (
        places(old).items() <= places(new).items()
        and {each.arg for each in old.kwonlyargs}
        <= {*places(new), *(a.arg for a in new.kwonlyargs)}
        and (old.vararg is None or new.vararg is not None)
        and (old.kwarg is None or new.kwarg is not None)
    )
