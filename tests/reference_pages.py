"""Writes the reference pages that come from the code: python -m tests.reference_pages"""

import dataclasses
import enum
import inspect
import json
import re
from pathlib import Path
from textwrap import dedent
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

import sandsmith
import sandsmith.core
from sandsmith.app.model_handles import BlockingModel
from sandsmith.app.sandbox_handles import BlockingSandbox
from sandsmith.core.config.schema import Config
from sandsmith.plugins.manager import Plugins

FOLDER = Path(__file__).parents[1] / "docs" / "reference"
MADE = "<!-- Made from the code by `python -m tests.reference_pages`. Edit the docstrings. -->"
SECTION = re.compile(r"^(Args|Attributes|Raises|Returns|Yields):\n((?:(?:    .*)?\n)*)", re.M)
ENTRY = re.compile(r"^(\S[^:\n]*): (.*(?:\n    .*)*)", re.M)
# Where the options of each kind of plugin go.
OPTIONS = {
    "sandbox": "sandbox.backends",
    "model": "llm.options",
    "validator": "validation.options",
    "source": "sources",
    "listener": "listeners.options",
    "project": "build.options",
}


def own_docstring(thing):
    return inspect.cleandoc(thing.__doc__ or "") + "\n"


def entries(text):
    return {name: " ".join(said.split()) for name, said in ENTRY.findall(dedent(text))}


def prose(thing):
    """Return a docstring without its lists of arguments and attributes."""
    return SECTION.sub("", own_docstring(thing)).strip()


def meanings(model):
    """Return what a class and its bases say of each attribute."""
    found = {}
    for kind in reversed(model.__mro__):
        for _, text in SECTION.findall(own_docstring(kind)):
            found |= entries(text)
    return found


def is_section(annotation):
    return inspect.isclass(annotation) and issubclass(annotation, BaseModel)


def settings(model, prefix=""):
    """Yield each key under a section, with its field and its meaning."""
    said = meanings(model)
    for name, field in model.model_fields.items():
        key, inner = f"{prefix}{name}", get_args(field.annotation)
        if is_section(field.annotation):
            yield from settings(field.annotation, f"{key}.")
        elif get_origin(field.annotation) is dict and is_section(inner[1]):
            yield from settings(inner[1], f"{key}.NAME.")
        else:
            yield key, field, field.description or said.get(name, "")


def default_of(key, field):
    if field.is_required():
        return "required"
    if key == "home":  # which is worked out from the current folder
        return ""
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    if value in (None, "", [], {}):
        return ""
    if isinstance(field.default, frozenset):
        value.sort()
    items = value if isinstance(value, list) else [value]
    return ", ".join(f"`{item if isinstance(item, str) else json.dumps(item)}`" for item in items)


def table_of(rows):
    lines = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, field, meaning in rows:
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
        cells = (f"`{key}`", default_of(key, field), meaning + listed)
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines)


def sections():
    """Yield the title, the introduction and the keys of each part of the settings page."""
    rows, fields = list(settings(Config)), Config.model_fields
    named = [name for name, field in fields.items() if is_section(field.annotation)]
    yield "Top level", "", [row for row in rows if row[0].split(".")[0] not in named]
    for name in named:
        own = [row for row in rows if row[0].startswith(f"{name}.")]
        yield f"`{name}`", prose(fields[name].annotation), own
    plugins = Plugins()
    for kind, prefix in OPTIONS.items():
        for name in sorted(plugins.names(kind)):
            plugin = plugins.load(kind, name)
            if plugin.__module__.startswith("sandsmith.") and plugin.Options.model_fields:
                summary = f"{plugins.summary(kind, name)}."
                yield f"`{prefix}.{name}`", summary, list(settings(plugin.Options))


def settings_page():
    parts = [
        "# Settings",
        MADE,
        "This page lists every key, and then the options of each built-in plugin. Where no default"
        "\nis given, the key is unset. [Configuration](configuration.md) says where settings go.",
    ]
    for title, introduction, rows in sections():
        parts += [f"## {title}", introduction, table_of(rows)]
    return "\n\n".join(filter(None, parts)) + "\n"


class Text(str):
    __repr__ = str.__str__


def signature(name, function):
    """Return a call's form, without types, since Python versions print those differently."""
    given = inspect.signature(function).parameters.values()
    plain = [
        each.replace(annotation=each.empty, default=shown(each.default))
        for each in given
        if each.name not in ("self", "cls")
    ]
    waited = "await " if inspect.iscoroutinefunction(function) else ""
    return f"{waited}{name}{inspect.Signature(plain)}"


def shown(default):
    simple = default is inspect.Parameter.empty or isinstance(default, str | int | float | None)
    return default if simple else Text("...")


def documented(thing):
    """Return a docstring as Markdown."""

    def as_list(found):
        items = [f"- `{name}`: {said}" for name, said in entries(found[2]).items()]
        return f"{found[1]}:\n\n" + ("\n".join(items) or " ".join(found[2].split())) + "\n\n"

    return SECTION.sub(as_list, own_docstring(thing)).strip()


def members(kind):
    """Yield the form and the documentation of each public method and property."""
    for name, member in list(vars(kind).items()):
        function = member.fget if isinstance(member, property) else member
        function = getattr(function, "func", None) or getattr(function, "__func__", function)
        if name.startswith(("_", "model_")) or not inspect.isfunction(function):
            continue
        called = callable(member) or isinstance(member, classmethod)
        form = signature(name, function) if called else name
        required = " (abstract)" if name in getattr(kind, "__abstractmethods__", ()) else ""
        yield f"**`{form}`**{required}", documented(function)


def entry(name, thing):
    if inspect.isfunction(thing):
        return [f"### `{name}`", f"`{signature(name, thing)}`", documented(thing)]
    if not inspect.isclass(thing) or get_origin(thing):
        return []
    parts = [f"### `{name}`"]
    bases = [base.__name__ for base in thing.__bases__ if base.__name__ in sandsmith.core.__all__]
    parts += [f"A kind of [`{base}`](#{base.lower()})." for base in bases]
    parts.append(documented(thing))
    if issubclass(thing, enum.Enum):
        parts.append("Members: " + ", ".join(f"`{member.name}`" for member in thing) + ".")
    elif dataclasses.is_dataclass(thing) or issubclass(thing, BaseModel):
        fields = getattr(thing, "model_fields", None) or getattr(thing, "__dataclass_fields__", {})
        public = [f"`{field}`" for field in fields if not field.startswith("_")]
        parts += [f"Fields: {', '.join(public)}."] if public else []
    return parts + [text for member in members(thing) for text in member]


def api_page():
    parts = [
        "# Python API",
        MADE,
        "This page lists the functions and classes of `sandsmith`, which programs use, and of\n"
        "`sandsmith.core`, which plugins use. The [integrations](../guides/integrations.md) and the"
        "\n[conformance suites](conformance.md) have pages of their own.",
        "## `sandsmith`",
    ]
    for name in sandsmith.__all__:
        if name not in sandsmith.core.__all__:
            parts += entry(name, getattr(sandsmith, name))
    parts += entry("open_sandbox()", BlockingSandbox) + entry("open_model()", BlockingModel)
    parts.append("## `sandsmith.core`")
    for name in sandsmith.core.__all__:
        parts += entry(name, getattr(sandsmith.core, name))
    return "\n\n".join(filter(None, parts)) + "\n"


PAGES = {"settings.md": settings_page, "api.md": api_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (FOLDER / page).write_text(write())
