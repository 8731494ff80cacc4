"""What is public must keep working. `public_surface.txt` holds a line for each promise.

A promise that is gone fails, as does a new demand on old callers, such as a required argument.
Additions pass. To record them: python -m tests.test_public_surface
"""

import ast
import dataclasses
import enum
import inspect
import sys
from contextlib import closing
from importlib import import_module
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from pydantic import BaseModel, TypeAdapter
from typer.main import get_command

import sandsmith
from sandsmith.app.application import Runtime
from sandsmith.app.graphs import WORKFLOWS, build_graph
from sandsmith.app.model_handles import BlockingModel
from sandsmith.app.sandbox_handles import BlockingSandbox
from sandsmith.cli import build
from sandsmith.core.config.schema import Config
from sandsmith.plugins import hookspecs
from sandsmith.workflows.ask.answer import ToolUse

SNAPSHOT = Path(__file__).with_name("public_surface.txt")
NEEDS = ": needs "
# These load every vendor's SDK and every graph.
SLOW = ("plugin ", "graph ")
# Their frameworks are not in the development environment, so their source is read instead.
UNIMPORTABLE = ("deepagents", "inspect")
PROTOCOLS = ("__init__", "__call__", "__enter__", "__exit__", "__aenter__", "__aexit__")


def of_function(name, function):
    function = getattr(function, "__func__", function)
    yield f"{name}: {'awaited' if inspect.iscoroutinefunction(function) else 'called'}"
    given = inspect.signature(function).parameters.values()
    for place, each in enumerate(p for p in given if p.name not in ("self", "cls")):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            yield f"{name}: takes {'*' if each.kind is each.VAR_POSITIONAL else '**'}"
            continue
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name}: takes {each.name}="
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name}: takes {each.name} at {place}"
        if each.default is each.empty:
            yield f"{name}{NEEDS}{each.name}"
        elif type(each.default) in (bool, int, float, str):
            yield f"{name}: defaults {each.name} to {each.default!r}"


def of_class(name, kind):
    yield from (f"{name}: is {base.__name__}" for base in kind.__mro__[1:-1] if is_promised(base))
    yield from (f"{name}{NEEDS}{method}()" for method in getattr(kind, "__abstractmethods__", ()))
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name}: equals {member.value!r}" for member in kind)
    elif issubclass(kind, BaseModel):
        yield from of_settings(name, kind)
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}: exists" for field in dataclasses.fields(kind))
    own = (base for base in kind.__mro__ if base.__module__.startswith(("sandsmith", __name__)))
    for member in {member for base in own for member in vars(base)}:
        if member in PROTOCOLS or not member.startswith(("_", "model_", "test_", "pytestmark")):
            yield from of_value(f"{name}.{member}", inspect.getattr_static(kind, member), False)


def is_promised(base):
    return base.__module__ == "builtins" or base.__name__ in sandsmith.core.__all__


def of_value(name, value, classes=True):
    yield f"{name}: exists"
    if classes and inspect.isclass(value):
        yield from of_class(name, value)
    elif inspect.isfunction(getattr(value, "__func__", value)):
        yield from of_function(name, value)


def of_source(module, source):
    """Describe a module's exported classes by their own methods, without importing it."""
    tree = ast.parse(source)
    exported = next(ast.literal_eval(n.value) for n in tree.body if "__all__ =" in ast.unparse(n))
    for kind in (node for node in tree.body if getattr(node, "name", None) in exported):
        yield f"{module}.{kind.name}: exists"
        functions = (n for n in kind.body if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef))
        for name, node in {node.name: node for node in functions}.items():
            if name in PROTOCOLS or not name.startswith("_"):
                node.body, node.decorator_list = [ast.Pass()], []
                made = {n.id: None for n in ast.walk(node) if isinstance(n, ast.Name)}
                exec(f"from __future__ import annotations\n{ast.unparse(node)}", made)
                yield from of_value(f"{module}.{kind.name}.{name}", made[name])


def of_settings(name, model):
    for key, field in model.model_fields.items():
        yield f"{name}.{key}: exists"
        if field.is_required():
            yield f"{name}{NEEDS}{key}"
        if inspect.isclass(field.annotation) and issubclass(field.annotation, BaseModel):
            yield from of_settings(f"{name}.{key}", field.annotation)
            continue
        schema = TypeAdapter(field.annotation).json_schema()
        for form in schema.get("anyOf", [schema]):
            kinds = form.get("enum") or [form.get("const", form.get("type", "anything"))]
            kinds += ["integer"] * (kinds == ["number"])
            yield from (f"{name}.{key}: accepts {kind}" for kind in kinds)


def of_command(name, command):
    yield f"{name}: exists"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = [f"argument {arguments.index(each)}"] if each in arguments else each.opts
        for spelling in (*spellings, *each.secondary_opts):
            form = "alone" if getattr(each, "is_flag", False) else "with a value"
            yield f"{name}: takes {spelling} {form}"
        kind = each.type_descriptor.annotation
        for choice in get_args(kind) if get_origin(kind) is Literal else ():
            yield f"{name}: takes {spellings[0]} {choice}"
        if each.required:
            yield f"{name}{NEEDS}{spellings[0]}"
    for word, inner in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", inner)


def quick_surface():
    modules = ["sandsmith", "sandsmith.core", "sandsmith.conformance_tests"]
    for file in Path(sandsmith.__file__).with_name("integrations").glob("[a-z]*.py"):
        if file.stem in UNIMPORTABLE:
            yield from of_source(f"sandsmith.integrations.{file.stem}", file.read_text())
        else:
            modules.append(f"sandsmith.integrations.{file.stem}")
    for module in map(import_module, modules):
        for name in module.__all__:
            yield from of_value(f"{module.__name__}.{name}", getattr(module, name))
    returned = {
        "open_sandbox()": BlockingSandbox,
        "open_model()": BlockingModel,
        "Answer.tool": ToolUse,
    }
    for name, kind in returned.items():
        yield from (line for line in of_class(f"sandsmith.{name}", kind) if "__init__" not in line)
    for name in (name for name in vars(hookspecs) if name.startswith("sandsmith_")):
        yield from of_value(f"hook {name}", getattr(hookspecs, name))
    yield from of_command("command sandsmith", get_command(build()))
    yield from of_settings("config", Config)


def slow_surface():
    with closing(Runtime(Config())) as runtime:
        for kind in ("sandbox", "model", "validator"):
            for name in runtime.plugins.names(kind):
                plugin = runtime.plugins.load(kind, name)
                if plugin.__module__.startswith("sandsmith."):
                    yield f"plugin {kind} {name}: exists"
                    yield from of_settings(f"plugin {kind} {name}", plugin.Options)
        for name in WORKFLOWS:
            graph = build_graph(runtime, name)
            yield f"graph {name}: exists"
            yield from (f"graph {name}: gives {key}" for key in graph.output_channels)
            inputs = graph.builder.input_schema
            yield from (f"graph {name}: takes {key}" for key in inputs.__annotations__)
            yield from (f"graph {name}{NEEDS}{key}" for key in inputs.__required_keys__)


def breaks(old, new):
    old, new = set(old), set(new)
    gone = [f"gone: {line}" for line in old - new if NEEDS not in line]
    known = {line.partition(": ")[0] for line in old}
    demands = [line for line in new - old if line.partition(NEEDS)[0] in known]
    return sorted([*gone, *(f"new: {line}" for line in demands)])


@pytest.mark.parametrize("slow", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_every_promise_is_kept(slow):
    old = [line for line in SNAPSHOT.read_text().splitlines() if line.startswith(SLOW) == slow]
    assert old
    assert breaks(old, slow_surface() if slow else quick_surface()) == []


@pytest.mark.parametrize(
    ("parameters", "broken"),
    [
        ("a, b=1, *, c=None, d=2", False),
        ("a=0, b=1, c=None", False),
        ("a, b=1", True),
        ("x, b=1, *, c=None", True),
        ("a, d=0, b=1, *, c=None", True),
        ("a, *, b=1, c=None", True),
        ("a, b=2, *, c=None", True),
        ("a, b=1, *, c", True),
        ("a, b=1, *, c=None, d", True),
    ],
)
def test_only_an_incompatible_signature_is_a_break(parameters, broken):
    old = of_value("f", lambda a, b=1, *, c=None: None)
    assert bool(breaks(old, of_value("f", eval(f"lambda {parameters}: None")))) == broken


if __name__ == "__main__":
    old, new = SNAPSHOT.read_text().splitlines(), {*quick_surface(), *slow_surface()}
    if found := breaks(old, new):
        sys.exit("\n".join([*found, f"These break users. If that is meant, edit {SNAPSHOT.name}."]))
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted({*old, *new})))
