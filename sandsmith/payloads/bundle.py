"""Joins modules' text into one file, leaving out only what cannot change what the file does."""

import ast
import builtins
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

# A plugin may give its own module's text. What that does with these belongs to the host.
_HOST_NAMES = frozenset({"__file__", "__name__"})


@dataclass(frozen=True)
class _Statement:
    """A statement at the top of a module, or one name of an import.

    Attributes:
        binds: The module's names that it sets.
        uses: The names that it may take from the module.
        acts: Running it may do more than set its names, as `TABLE.update(...)` does.
        package: For an import, where it imports from.
    """

    text: str
    binds: frozenset[str]
    uses: frozenset[str] = frozenset()
    acts: bool = False
    package: str | None = None


def bundle(own: Iterable[str], user: str, foreign: str = "") -> str:
    """Return what `user` needs of some modules, as they were written, and then `user`.

    `own` modules are Sandsmith's, in which a statement only ever sets its names. Of a `foreign`
    module, every statement that may have another effect is kept too, in its place.
    """
    ours = [statement for text in own for statement in _statements(text)]
    theirs = _statements(foreign)
    acting = [statement for statement in theirs if statement.acts]
    needed = _closure([*ours, *theirs], _names(ast.parse(user)).union(*(s.uses for s in acting)))
    kept = [s for s in ours if s.binds & needed] + [s for s in theirs if s.acts or s.binds & needed]
    # Imports go to the top, unless their place among the other statements could matter.
    stay = {id(statement) for statement in theirs} if _imports_matter(theirs) else set()
    future = [s.text for s in kept if s.package == "__future__"]
    kept = [s for s in kept if s.package != "__future__"]
    imports = sorted({(s.package, s.text) for s in kept if s.package and id(s) not in stay})
    blocks = [
        "\n".join(future),
        "\n".join(text for package, text in imports if package in sys.stdlib_module_names),
        "\n".join(text for package, text in imports if package not in sys.stdlib_module_names),
    ]
    body = [s.text for s in kept if not s.package or id(s) in stay]
    return "\n\n\n".join(filter(None, ["\n\n".join(filter(None, blocks)), *body, user]))


def clashes(own: str, foreign: str) -> set[str]:
    """Return the names that `own` sets or takes from Python, and `foreign` sets otherwise."""
    ours, theirs = _statements(own), _statements(foreign)
    shared = {statement.text for statement in ours if statement.package}
    taken = {name for s in theirs if s.text not in shared for name in s.binds}
    from_python = {name for s in ours for name in s.uses if hasattr(builtins, name)}
    return taken & from_python.union(*(statement.binds for statement in ours))


def rename(own: str, names: Mapping[str, str]) -> str:
    """Return one of our modules with other names for its own, and for those of Python's.

    It is written to stand before the module that takes the old names, so there they are unspoilt.
    """
    tree = ast.parse(own)
    defined = {name for node in tree.body for name in _bound(node)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names.get(node.id, node.id)
        elif isinstance(node, ast.FunctionDef):
            node.name = names.get(node.name, node.name)
        elif isinstance(node, ast.alias) and (name := node.asname or node.name) in names:
            node.asname = names[name]
    kept = [f"{new} = {old}\n" for old, new in sorted(names.items()) if old not in defined]
    return "".join(kept) + ast.unparse(tree)


def _imports_matter(statements: Iterable[_Statement]) -> bool:
    seen: dict[str, str] = {}
    for statement in statements:
        if statement.acts and statement.package != "__future__":
            return True
        for name in statement.binds:
            if statement.package and seen.get(name, statement.text) != statement.text:
                return True
            seen[name] = statement.text
    return False


def _closure(statements: list[_Statement], wanted: frozenset[str]) -> set[str]:
    needed = set(wanted)
    while more := {name for s in statements if s.binds & needed for name in s.uses} - needed:
        needed |= more
    return needed


@lru_cache(maxsize=64)
def _statements(source: str) -> tuple[_Statement, ...]:
    """Return a module's statements, but for its docstring and those that need the host."""
    found: list[_Statement] = []
    host = set(_HOST_NAMES)
    tree, lines = ast.parse(source), source.replace("\r\n", "\n").split("\n")
    defined = {name for node in tree.body if not _is_import(node) for name in _bound(node)}
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for statement in _imports(node):
                if statement.package == "sandsmith":
                    host |= statement.binds - defined
                else:
                    found.append(statement)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue
        elif host & {part.id for part in _run_on_import(node) if isinstance(part, ast.Name)}:
            host |= _bound(node)
        else:
            shares_line = sum(n.lineno <= node.lineno <= _end(n) for n in tree.body) > 1
            shares_line |= sum(n.lineno == _end(node) for n in tree.body if n is not node) > 0
            start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
            text = ast.unparse(node) if shares_line else "\n".join(lines[start - 1 : _end(node)])
            found.append(_Statement(text, _bound(node), _names(node), _acts(node)))
    return tuple(found)


def _imports(node: ast.Import | ast.ImportFrom) -> Iterable[_Statement]:
    origin = getattr(node, "module", None)
    for alias in node.names:
        package = (origin or alias.name).partition(".")[0]
        text = f"import {ast.unparse(alias)}"
        yield _Statement(
            f"from {origin} {text}" if origin else text,
            frozenset({alias.asname or alias.name.partition(".")[0]}),
            acts=alias.name == "*" or package == "__future__",
            package=package,
        )


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _end(node: ast.stmt) -> int:
    return node.end_lineno or node.lineno


def _acts(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef | ast.ClassDef | ast.Assign | ast.AnnAssign):
        return True
    if getattr(node, "decorator_list", ()):
        return True
    return any(
        isinstance(part, ast.Call)
        or (isinstance(part, ast.Subscript | ast.Attribute) and isinstance(part.ctx, ast.Store))
        for part in _run_on_import(node)
    )


def _run_on_import(node: ast.AST) -> Iterable[ast.AST]:
    """Yield the parts of a statement that run with it, which the bodies of functions do not."""
    yield node
    children: Iterable[ast.AST] = ast.iter_child_nodes(node)
    if isinstance(node, ast.FunctionDef | ast.Lambda):
        children = [*getattr(node, "decorator_list", ()), *node.args.defaults]
    for child in children:
        yield from _run_on_import(child)


def _bound(node: ast.AST) -> frozenset[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return frozenset({node.name})
    if isinstance(node, ast.alias):
        return frozenset({node.asname or node.name.partition(".")[0]})
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        return frozenset({node.id})
    if isinstance(node, ast.Lambda | ast.comprehension):
        return frozenset()
    return frozenset().union(*map(_bound, ast.iter_child_nodes(node)))


def _names(node: ast.AST) -> frozenset[str]:
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))
