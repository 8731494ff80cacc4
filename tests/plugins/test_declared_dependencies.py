"""A library that the package imports is declared, even if another one happens to bring it."""

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(
    r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?$)", re.MULTILINE
)


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    del extras["dev"]
    declared = {
        canonicalize_name(Requirement(line).name)
        for group in (project["dependencies"], *extras.values())
        for line in group
    }
    imported = {
        source or module
        for file in (ROOT / "sandsmith").rglob("*.py")
        for source, module in IMPORT.findall(file.read_text())
    }
    providers = metadata.packages_distributions()
    undeclared = {
        module: providers[module]
        for module in (imported & providers.keys()) - sys.stdlib_module_names - {"sandsmith"}
        if not declared & set(map(canonicalize_name, providers[module]))
    }
    assert {"pandas", "anyio", "langsmith"} <= imported
    assert not undeclared
