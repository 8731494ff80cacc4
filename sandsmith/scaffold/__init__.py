"""Writes a new plugin package that works as it stands."""

import re
import shutil
from dataclasses import dataclass
from keyword import iskeyword
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sandsmith.core.component import CONTRACT_VERSION
from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.plugins.manager import HOOKS, Kind, Plugins

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_LONGEST_NAME = 40


@dataclass(frozen=True)
class _Shape:
    """What differs between the kinds.

    Attributes:
        part: The name of the module, and of the suite's fixture.
        suite: The kind's conformance suite. Without one, the package gets tests of its own.
        setting: The line of `sandsmith.yaml` that selects the plugin, if one is needed.
        command: A command that uses a plugin which needs no setting.
    """

    kind: Kind
    part: str
    summary: str
    suite: str = ""
    setting: str = ""
    command: str = ""


_SHAPES = {
    shape.kind: shape
    for shape in (
        _Shape(
            "sandbox",
            "backend",
            "Runs code in Linux namespaces made by unshare",
            suite="SandboxSuite",
            setting='sandbox: {{mode: "{name}"}}',
        ),
        _Shape(
            "model",
            "provider",
            "Repeats the last message",
            suite="ModelProviderSuite",
            setting='llm: {{models: {{reasoning: "{name}"}}}}',
        ),
        _Shape(
            "validator",
            "validator",
            "Objects to a bare except",
            suite="ValidatorSuite",
            setting='validation: {{extra_validators: ["{name}"]}}',
        ),
        _Shape(
            "recipe",
            "recipe",
            "Coefficient of variation",
            command='sandsmith ask "Coefficient of variation of revenue" sales.csv',
        ),
        _Shape(
            "reader",
            "reader",
            "Reads takings as the total revenue",
            command="sandsmith ask Takings sales.csv",
        ),
        _Shape(
            "source",
            "source",
            "Serves a sample table of sales",
            command='sandsmith ask "Total revenue by region" {name}://sales',
        ),
        _Shape(
            "project",
            "project",
            "Builds POSIX shell scripts",
            command='sandsmith build "A script that greets" --kind {name} --out greeter',
        ),
        _Shape(
            "listener",
            "listener",
            "Counts sandbox calls by their outcome",
            setting='listeners: {{enabled: ["{name}"]}}',
        ),
    )
}


@dataclass(frozen=True)
class NewPlugin:
    """Where a package was written, and either the setting that selects it or a command to try."""

    folder: Path
    setting: str
    command: str
    has_suite: bool


def write_plugin(kind: str, name: str, parent: Path, installed: Plugins) -> NewPlugin:
    """Write `parent/sandsmith-NAME`. It changes nothing that exists, and never leaves half."""
    shape = next((shape for shape in _SHAPES.values() if shape.kind == kind), None)
    if shape is None:
        raise InputError(f"'{kind}' is not a kind of plugin. {did_you_mean(kind, _SHAPES)}")
    if not _NAME.fullmatch(name) or len(name) > _LONGEST_NAME:
        raise InputError(
            f"'{name}' cannot name a plugin. Use up to {_LONGEST_NAME} lower-case letters, digits "
            "and single hyphens, starting with a letter, as in my-cloud."
        )
    # A recipe is announced under the name of its function.
    announced = name.replace("-", "_") if kind == "recipe" else name
    is_reserved = {"sandbox": name == "auto", "recipe": iskeyword(name) or name == "run"}
    if announced in installed.names(shape.kind) or is_reserved.get(kind):
        raise InputError(f"The {kind} name '{name}' is taken. Choose another.")
    setting, command = (text.format(name=name) for text in (shape.setting, shape.command))
    made = NewPlugin(parent / f"sandsmith-{name}", setting, command, bool(shape.suite))
    files = _render(shape, name, announced, made)
    created = False
    try:
        made.folder.mkdir(parents=True)
        created = True
        for path, text in files.items():
            (made.folder / path).parent.mkdir(exist_ok=True)
            (made.folder / path).write_text(text, encoding="utf-8", newline="\n")
    except OSError as error:
        if created:
            shutil.rmtree(made.folder, ignore_errors=True)
        elif made.folder.exists():
            raise InputError(f"{made.folder} exists. Choose another name, or --dir.") from None
        raise InputError(f"Cannot write {made.folder}: {error.strerror}.") from error
    return made


def _render(shape: _Shape, name: str, announced: str, made: NewPlugin) -> dict[str, str]:
    module = f"sandsmith_{name.replace('-', '_')}"
    words = "".join(word.capitalize() for word in re.split("[-_]", name))
    # "Plugin" keeps a name such as `sandbox` or `model` from shadowing the class it inherits.
    cls = f"{words}Plugin"
    values = {
        **vars(shape),
        "name": name,
        "module": module,
        "cls": cls,
        "announced": announced,
        "setting": made.setting,
        "command": made.command,
        "hook": HOOKS[shape.kind],
        "contract": CONTRACT_VERSION,
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": "hook.py",
        f"{module}/{shape.part}.py": f"{shape.part}.py",
    }
    if shape.suite:
        templates["tests/test_conformance.py"] = "conformance.py"
    else:
        templates[f"tests/test_{shape.part}.py"] = f"test_{shape.part}.py"
    jinja = Environment(
        loader=PackageLoader(__name__),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    files = {path: jinja.get_template(f"{t}.jinja").render(values) for path, t in templates.items()}
    return {**files, f"{module}/py.typed": ""}
