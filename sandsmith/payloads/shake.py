"""Joins modules' text into one file that holds only what is needed."""

import ast
import re
import sys
from collections.abc import Iterable
from functools import lru_cache

_SLOW_IMPORTS = ("scipy.stats", "matplotlib.pyplot", "statsmodels.api", "seaborn", "sklearn")


def shaken(sources: Iterable[str], user: str) -> str:
    """Return the imports and definitions that `user` needs, as they were written, and then it."""
    imports: dict[str, set[tuple[str, str]]] = {}
    definitions: dict[str, tuple[str, frozenset[str]]] = {}
    for source in sources:
        found_imports, found_definitions = _contents(source)
        for name, line in found_imports:
            imports.setdefault(name, set()).add(line)
        definitions.update(found_definitions)
    needed: set[str] = set()
    waiting = list(_names(ast.parse(user)))
    while waiting:
        if (name := waiting.pop()) not in needed:
            needed.add(name)
            waiting += definitions.get(name, ("", ()))[1]
    lines = sorted({line for name in needed for line in imports.get(name, ())})
    blocks = (
        "\n".join(text for module, text in lines if (module in sys.stdlib_module_names) == standard)
        for standard in (True, False)
    )
    kept = dict.fromkeys(text for name, (text, _) in definitions.items() if name in needed)
    return "\n\n\n".join(filter(None, ["\n\n".join(filter(None, blocks)), *kept, user]))


def preloads(code: str) -> tuple[str, ...]:
    """Return the slow imports that a sandbox should have made before it runs a tool."""
    packages = set(re.findall(r"^\s*(?:from|import) (\w+)", code, re.MULTILINE))
    slow = (module for module in _SLOW_IMPORTS if module.partition(".")[0] in packages)
    return ("pandas", "pyarrow.csv", *slow)


@lru_cache(maxsize=64)
def _contents(
    source: str,
) -> tuple[list[tuple[str, tuple[str, str]]], dict[str, tuple[str, frozenset[str]]]]:
    imports, definitions = [], {}
    lines = source.splitlines()
    for node in ast.parse(source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", None)
            for alias in node.names:
                package = (origin or alias.name).partition(".")[0]
                line = f"{f'from {origin} ' if origin else ''}import {ast.unparse(alias)}"
                if package not in ("sandsmith", "__future__"):
                    imports.append((alias.asname or alias.name.partition(".")[0], (package, line)))
            continue
        start = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        text = "\n".join(lines[start - 1 : node.end_lineno])
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            definitions[node.name] = (text, _names(node))
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                definitions.update(dict.fromkeys(_names(target), (text, _names(node))))
    return imports, definitions


def _names(node: ast.AST) -> frozenset[str]:
    """Return the names that some code may take from its module."""
    used = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return frozenset(used)
