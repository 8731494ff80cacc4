"""Joins modules' text into one file, leaving out only what cannot change what the file does."""

import ast
import builtins
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sandsmith.core.syntax import parse


@dataclass(frozen=True)
class _Statement:
    """A statement at the top of a module, or one name of an import.

    Attributes:
        binds: The module's names that it sets.
        uses: The names that it may take from the module.
        acts: Running it may do more than set its names, as `TABLE.update(...)` does.
        defines: It is a function, a class, or an assignment to plain names.
        for_host: It needs Sandsmith, or its own file. A plugin may give its whole module's text.
        package: For an import, where it imports from.
    """

    text: str
    binds: frozenset[str]
    uses: frozenset[str] = frozenset()
    acts: bool = False
    defines: bool = False
    for_host: bool = False
    package: str | None = None


def bundle(own: Iterable[str], user: str, foreign: str = "") -> str:
    """Return what `user` needs of some modules, as they were written, and then `user`.

    `own` modules are Sandsmith's, in which a statement only ever sets its names. Of a `foreign`
    module, every statement that may change what is needed is kept too, in its place.
    """
    ours = [statement for text in own for statement in _statements(text)]
    theirs = _statements(foreign)
    needed = _closure([*ours, *theirs], _names(parse(user)))
    acting: list[_Statement] = []
    while more := [s for s in theirs if s not in acting and _may_change(s, needed, theirs)]:
        acting += more
        needed = _closure([*ours, *theirs], frozenset(needed).union(*(s.uses for s in more)))
    foreign_kept = [s for s in theirs if s in acting or s.binds & needed]
    kept = [s for s in ours if s.binds & needed] + foreign_kept
    # Imports go to the top, unless their place among the other statements could matter.
    stay = {id(statement) for statement in theirs} if _imports_matter(foreign_kept) else set()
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
    tree = parse(own)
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


def _may_change(statement: _Statement, needed: set[str], module: Sequence[_Statement]) -> bool:
    """Say whether running a statement could alter something of its module's that is needed."""
    if not statement.acts or statement.for_host:
        return False
    if statement.package:
        return True
    reached = _closure(list(module), statement.uses) & needed
    # A definition such as `EDGES = np.arange(9)` only uses the libraries that it names.
    at_stake = (s for s in module if not (statement.defines and s.package))
    return any(s.binds & reached for s in at_stake)


def _imports_matter(statements: Iterable[_Statement]) -> bool:
    seen: dict[str, str] = {}
    for statement in statements:
        if statement.acts and not statement.defines and statement.package != "__future__":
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
    """Return a module's statements, but for its docstring and its imports of Sandsmith."""
    found: list[_Statement] = []
    host = {"__file__"}
    tree, lines = parse(source), source.replace("\r\n", "\n").split("\n")
    defined = {name for node in tree.body if not _is_import(node) for name in _bound(node)}
    for node in tree.body:
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            continue
        if isinstance(node, ast.Import | ast.ImportFrom):
            for statement in _imports(node):
                if statement.package == "sandsmith":
                    host |= statement.binds - defined
                else:
                    found.append(statement)
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            for_host = _is_for_host(node, host)
            host |= _bound(node) if for_host else set()
            neighbours = (other for other in tree.body if other is not node)
            if any(n.lineno <= _end(node) and node.lineno <= _end(n) for n in neighbours):
                text = ast.unparse(node)  # it shares a line
            else:
                start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                text = "\n".join(lines[start - 1 : _end(node)])
            defines = _is_definition(node)
            acts = not defines or any(map(_is_call, _run_on_import(node)))
            found.append(_Statement(text, _bound(node), _names(node), acts, defines, for_host))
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


def _is_definition(node: ast.stmt) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        stored = (n for n in ast.walk(node) if isinstance(getattr(n, "ctx", None), ast.Store))
        return not any(isinstance(target, ast.Subscript | ast.Attribute) for target in stored)
    return isinstance(node, ast.FunctionDef | ast.ClassDef)


def _is_call(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) or bool(getattr(node, "decorator_list", ()))


def _is_for_host(node: ast.stmt, host_names: set[str]) -> bool:
    if isinstance(node, ast.If) and "__name__" in _names(node.test):
        return True
    return any(
        isinstance(part, ast.Name) and part.id in host_names for part in _run_on_import(node)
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
