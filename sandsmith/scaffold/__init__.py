"""Writes a new plugin package that works as it stands."""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from sandsmith.core.component import CONTRACT_VERSION
from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.plugins.manager import HOOKS, Kind, Plugins

_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")
_LONGEST_NAME = 40


@dataclass(frozen=True)
class _Shape:
    """What differs between the kinds. `part` names both the module and the suite's fixture."""

    kind: Kind
    part: str
    suite: str
    summary: str
    setting: str


_SHAPES = {
    shape.kind: shape
    for shape in (
        _Shape(
            "sandbox",
            "backend",
            "SandboxSuite",
            "Runs code in Linux namespaces made by unshare",
            'sandbox: {{mode: "{name}"}}',
        ),
        _Shape(
            "model",
            "provider",
            "ModelProviderSuite",
            "Repeats the last message",
            'llm: {{models: {{reasoning: "{name}"}}}}',
        ),
        _Shape(
            "validator",
            "validator",
            "ValidatorSuite",
            "Objects to a bare except",
            'validation: {{extra_validators: ["{name}"]}}',
        ),
    )
}


@dataclass(frozen=True)
class NewPlugin:
    """Where a package was written, and the line of `sandsmith.yaml` that selects it."""

    folder: Path
    setting: str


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
    if name in installed.names(shape.kind) or (kind, name) == ("sandbox", "auto"):
        raise InputError(f"The {kind} name '{name}' is taken. Choose another.")
    made = NewPlugin(parent / f"sandsmith-{name}", shape.setting.format(name=name))
    files = _render(shape, name, made.setting)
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


def _render(shape: _Shape, name: str, setting: str) -> dict[str, str]:
    module = f"sandsmith_{name.replace('-', '_')}"
    words = "".join(word.capitalize() for word in re.split("[-_]", name))
    # "Plugin" keeps a name such as `sandbox` or `model` from shadowing the class it inherits.
    cls = f"{words}Plugin"
    values = {
        **vars(shape),
        "name": name,
        "module": module,
        "cls": cls,
        "setting": setting,
        "hook": HOOKS[shape.kind],
        "contract": CONTRACT_VERSION,
    }
    templates = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        f"{module}/__init__.py": "hook.py",
        f"{module}/{shape.part}.py": f"{shape.part}.py",
        "tests/test_conformance.py": "conformance.py",
    }
    jinja = Environment(
        loader=PackageLoader(__name__),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
    )
    files = {path: jinja.get_template(f"{t}.jinja").render(values) for path, t in templates.items()}
    return {**files, f"{module}/py.typed": ""}
