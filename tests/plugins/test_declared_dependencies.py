"""A library that the package imports is declared, even if another one happens to bring it."""

import ast
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    del extras["dev"]
    declared = {
        canonicalize_name(Requirement(line).name)
        for group in (project["dependencies"], *extras.values())
        for line in group
    }
    files = (ROOT / "sandsmith").rglob("*.py")
    imported = {module.partition(".")[0] for file in files for module in imports(file)}
    providers = metadata.packages_distributions()
    undeclared = {
        module: providers[module]
        for module in (imported & providers.keys()) - sys.stdlib_module_names - {"sandsmith"}
        if not declared & set(map(canonicalize_name, providers[module]))
    }
    assert {"pandas", "anyio", "langsmith"} <= imported
    assert not undeclared
