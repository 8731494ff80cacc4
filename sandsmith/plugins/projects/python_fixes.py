"""The `python` kind's mechanical fixes, from the logs of ruff and pytest."""

import ast
import re
import sys

from sandsmith.core.syntax import parsed

_UNUSED = re.compile(r"^(\S+):(\d{1,6}):\d+: F401 (?:\[\*\] )?`([\w.]+)` imported but", re.M)
_UNDEFINED = re.compile(r"^(\S+):\d+:\d+: F821 Undefined name `(\w+)`", re.M)
_NOT_FOUND = re.compile(r"ModuleNotFoundError: No module named '(\w+)'")
_HOMES = {
    **dict.fromkeys(("Any", "Dict", "List", "Literal", "Optional", "Tuple", "Union"), "typing"),
    **dict.fromkeys(("Callable", "Iterable", "Iterator", "Mapping", "Sequence"), "collections.abc"),
    **dict.fromkeys(("Counter", "defaultdict", "deque"), "collections"),
    "dataclass": "dataclasses",
    "Decimal": "decimal",
    "Path": "pathlib",
    "Enum": "enum",
}
# Any other missing module may be one that the model forgot to write. A stranger could own its name.
_SAME_NAME = "click httpx hypothesis jinja2 numpy pandas pydantic requests rich scipy typer"
_PACKAGES = {name: name for name in _SAME_NAME.split()} | {
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    "yaml": "pyyaml",
}


def missing(log: str) -> list[str]:
    """Return the well-known packages that could not be imported."""
    return sorted({_PACKAGES[name] for name in _NOT_FOUND.findall(log) if name in _PACKAGES})


def mend_imports(files: dict[str, str], log: str) -> list[str]:
    notes = []
    unused = {(path, int(line), name) for path, line, name in _UNUSED.findall(log)}
    for path, line, name in sorted(unused, reverse=True):
        if path in files and (text := _without(files[path], line, name)) is not None:
            files[path] = text
            notes.append(f"{path}: removed the unused import {name}")
    for path, name in sorted(set(_UNDEFINED.findall(log))):
        if path in files and (text := _with(files[path], name)) is not None:
            files[path] = text
            notes.append(f"{path}: imported {name}")
    return notes


def _statements(text: str) -> list[ast.stmt]:
    tree = parsed(text)
    return tree.body if tree else []


def _without(text: str, line: int, name: str) -> str | None:
    """Drop a name from the top-level import on this line."""
    lines, body = text.split("\n"), _statements(text)
    here = [node for node in body if node.lineno <= line <= (node.end_lineno or 0)]
    if len(here) != 1 or not isinstance(node := here[0], ast.Import | ast.ImportFrom):
        return None
    bare = name if isinstance(node, ast.Import) else name.rpartition(".")[2]
    if len(kept := [alias for alias in node.names if alias.name != bare]) != len(node.names) - 1:
        return None
    node.names = kept
    lines[node.lineno - 1 : node.end_lineno] = [ast.unparse(node)] if kept else []
    return "\n".join(lines)


def _with(text: str, name: str) -> str | None:
    body = _statements(text)
    nodes = (node for statement in body for node in ast.walk(statement))
    owners = {n.value.id for n in nodes if isinstance(n, ast.Attribute) and hasattr(n.value, "id")}
    if body and name in _HOMES:
        statement = f"from {_HOMES[name]} import {name}"
    elif name in owners and name in {*sys.stdlib_module_names, "pytest"} - {"datetime"}:
        statement = f"import {name}"
    else:
        return None
    opening = [node for node in body if getattr(node, "module", "") == "__future__"]
    if not opening and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant):
        opening = body[:1]
    lines = text.split("\n")
    lines.insert(opening[-1].end_lineno or 0 if opening else 0, statement)
    return "\n".join(lines)
