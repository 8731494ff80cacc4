"""A Python package with a pyproject.toml, checked by ruff and pytest."""

import json
import keyword
import re
import sys
import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from sandsmith.core.project import ProjectCommand, ProjectKind, RegistryAccess
from sandsmith.core.results import Health
from sandsmith.core.sandbox import Sandbox
from sandsmith.plugins.projects import python_fixes

_FILE = "pyproject.toml"
_PYTHON = ".venv/bin/python"
_TOOLS = ("pytest>=9,<10", "ruff>=0.17,<0.18", "hatchling>=1.27,<2")
# A name, extras and versions. Anything else could be a path, an address or one of pip's options.
_REQUIREMENT = re.compile(
    r"([A-Za-z0-9][\w.-]{0,99})(\[[\w,-]+\])?((?:[=<>~!]=?\d[\w.*]*,?){0,4})", re.ASCII
)
_ARCHIVES = (".whl", ".zip", ".gz", ".tar", ".tgz", ".bz2", ".xz")
_SCRIPT = re.compile(r"[\w-]+=[\w.]+:[\w.]+", re.ASCII)
# The sandbox's own `pip install` goes to its home folder, and so not to a virtual environment.
_PLAIN = {"PIP_PREFIX": "", "PYTHONPATH": "", "NO_COLOR": "1", "CI": "1"}
_PROBE = "import ensurepip, platform, venv; print(platform.python_version())"
# The default index keeps its files on another host, which only pip's own modules name.
_REGISTRIES = """
from pip._internal.commands import create_command
from pip._internal.models.index import PyPI
options, _ = create_command("install").parse_args([])
print(options.index_url, *options.extra_index_urls, *options.find_links)
if PyPI.simple_url in (url.rstrip("/") for url in (options.index_url, *options.extra_index_urls)):
    print("https://" + PyPI.file_storage_domain)
"""
_ERROR = re.compile(r"\S+:\d+:\d+: |(FAILED|ERROR) \S|ERROR: |\w*Error: |no tests ran")
_PYPROJECT = """\
[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = {name}
version = "0.1.0"
description = {description}
requires-python = ">=3.10"
dependencies = {dependencies}
{scripts}
[dependency-groups]
dev = ["pytest", "ruff"]

[tool.hatch.build.targets.wheel]
only-include = ["src"]
sources = ["src"]

[tool.pytest.ini_options]
testpaths = ["tests"]
pythonpath = ["src"]

[tool.ruff.lint]
select = ["E7", "E9", "F"]
per-file-ignores = {{ "__init__.py" = ["F401"] }}
"""


class PythonPackage(ProjectKind):
    guidance = """
A Python 3.10+ package, checked by ruff and pytest. Its modules go in src/NAME, where NAME is \
the project's name with _ for -, and src/NAME/__init__.py exports the public names. \
Tests go in tests/test_*.py, and import the package as NAME. Write at least one test \
for each requirement. The tests have no network, and there are no routes. Prefer the standard \
library. Leave pyproject.toml alone, unless to add a dependency or a script.
"""
    dependency_files = (_FILE,)
    installed_folders = (".venv",)
    protected = (
        *("*ruff.toml", "*pytest.ini", "*pytest.toml", "hatch.toml", "*/pyproject.toml"),
        *("setup.py", "setup.cfg", "tox.ini"),
    )

    async def check(self, box: Sandbox) -> Health:
        result = await box.exec(["python3", "-c", _PROBE])
        if result.status != "ok":
            fix = "Install its venv and ensurepip modules (on Debian, python3-venv)."
            return Health(ok=False, detail="The sandbox's Python cannot make a venv.", fix=fix)
        return Health(ok=True, detail=f"Python {result.stdout.strip()[:20]}")

    async def registries(self, box: Sandbox) -> Sequence[str]:
        await box.exec(["python3", "-m", "venv", ".venv"], env=_PLAIN)
        return (await box.exec([_PYTHON, "-c", _REGISTRIES], env=_PLAIN)).stdout.split()

    def furnish(self, files: dict[str, str], name: str) -> None:
        module = name.replace("-", "_")
        taken = keyword.iskeyword(module) or module in {*sys.stdlib_module_names, "tests", "pytest"}
        if taken or not module.isidentifier():
            module = f"py_{module}"
        _save(files, {"name": name})
        files[f"src/{module}/__init__.py"] = ""
        files[".gitignore"] = "__pycache__/\n.*_cache/\n.venv/\ndist/\n"
        files["README.md"] = f"# {name}\n\n```sh\npip install . pytest\npytest\n```\n"

    def packages(self, files: Mapping[str, str]) -> Mapping[str, str]:
        wanted = _project(files)["dependencies"] if _FILE in files else []
        return {found[1]: found[3] for found in map(_REQUIREMENT.fullmatch, wanted) if found}

    def add_packages(self, files: dict[str, str], names: Collection[str]) -> None:
        project = _project(files)
        _save(files, {**project, "dependencies": _usable([*project["dependencies"], *names])})

    def sanitise(self, files: dict[str, str], skeleton: Mapping[str, str]) -> list[str]:
        """Take only the description, dependencies and scripts of a model's pyproject.toml."""
        written = files.get(_FILE)
        try:
            project = _project(files)
            scripts = dict(project.get("scripts", {}))
            kept = {
                "name": _project(skeleton)["name"],
                "description": str(project.get("description", "")),
                "dependencies": _usable(map(str, project.get("dependencies", ()))),
                "scripts": {k: v for k, v in scripts.items() if _SCRIPT.fullmatch(f"{k}={v}")},
            }
        except (KeyError, ValueError, TypeError, AttributeError, RecursionError):
            files[_FILE] = skeleton[_FILE]
            return [f"restored {_FILE}, which was missing or not valid"]
        _save(files, kept)
        return [] if files[_FILE] == written else [f"kept only the safe settings of {_FILE}"]

    def install(self, files: Mapping[str, str], access: RegistryAccess) -> Sequence[ProjectCommand]:
        given = {
            "PIP_INDEX_URL": access.registry,
            "PIP_CERT": access.ca_file,
            "https_proxy": access.proxy,
            "http_proxy": access.proxy,
            "no_proxy": access.no_proxy,
        }
        env = _PLAIN | {name: value for name, value in given.items() if value}
        pip = [_PYTHON, "-m", "pip", "install", "--no-input", "--disable-pip-version-check"]
        pip += ["--progress-bar=off", "--no-compile", "--retries=2"]
        pip += [] if access.allow_scripts else ["--only-binary=:all:"]  # building one runs its code
        commands = [
            ProjectCommand("python -m venv", ["python3", "-m", "venv", "--clear", ".venv"], _PLAIN),
            ProjectCommand("pip install pytest ruff hatchling", [*pip, *_TOOLS], env),
        ]
        # Apart from the tools, which show first that the registry works.
        if wanted := _project(files)["dependencies"]:
            commands.append(ProjectCommand("pip install the dependencies", [*pip, *wanted], env))
        return commands

    def blames_project(self, log: str) -> bool:
        return log.startswith("$ pip install the dependencies") and "Retrying (" not in log

    def build(self, files: Mapping[str, str]) -> Sequence[ProjectCommand]:
        ruff = ["check", "--no-cache", "--no-respect-gitignore", "--output-format=concise", "."]
        return [
            _tool("ruff check", "ruff", *ruff),
            _tool("hatchling build", "hatchling", "build", "--target", "wheel"),
        ]

    def test(self, files: Mapping[str, str], routes: Sequence[str]) -> Sequence[ProjectCommand]:
        return [_tool("pytest", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider")]

    def errors(self, log: str) -> Sequence[str]:
        # pytest's summary names a module that could not be imported, but not always the reason.
        lines = log.splitlines()
        found = [line for line in lines if _ERROR.match(line)]
        if "during collection" in log:
            return [line[1:].strip() for line in lines if re.match(r"E +\w*Error", line)] or found
        return found

    def mend(self, files: dict[str, str], log: str) -> list[str]:
        notes = python_fixes.mend_imports(files, log)
        if new := [name for name in python_fixes.missing(log) if name not in self.packages(files)]:
            self.add_packages(files, new)
            notes.append(f"added the package {', '.join(new)}")
        return notes


def _tool(title: str, module: str, *arguments: str) -> ProjectCommand:
    """Run a tool in isolated mode, so that no file of the project can stand in for it."""
    return ProjectCommand(title, [_PYTHON, "-I", "-m", module, *arguments], _PLAIN)


def _project(files: Mapping[str, str]) -> Any:
    return tomllib.loads(files[_FILE])["project"]


def _usable(requirements: Iterable[str]) -> list[str]:
    kept: dict[str, str] = {}
    for requirement in ("".join(text.partition(";")[0].split()) for text in requirements):
        found = _REQUIREMENT.fullmatch(requirement)
        name = found[1].lower() if found else ""
        present = name in {*sys.stdlib_module_names, "python", "pytest", "ruff", "hatchling"}
        if found and not present and not name.endswith(_ARCHIVES):
            kept.setdefault(name, requirement)
    return list(kept.values())


def _save(files: dict[str, str], project: Mapping[str, Any]) -> None:
    scripts = "".join(f'{k} = "{v}"\n' for k, v in project.get("scripts", {}).items())
    description = "".join(filter(str.isprintable, project.get("description", "")))
    files[_FILE] = _PYPROJECT.format(
        name=json.dumps(project["name"]),
        description=json.dumps(description, ensure_ascii=False),
        dependencies=json.dumps(project.get("dependencies", [])),
        scripts=f"\n[project.scripts]\n{scripts}" if scripts else "",
    )
