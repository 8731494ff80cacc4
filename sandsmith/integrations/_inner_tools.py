"""LangChain tools as host functions, with the signatures that a model is shown."""

import asyncio
import inspect
import keyword
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from textwrap import indent
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from langchain_core.tools import BaseTool
from langchain_core.tools import tool as as_tool
from langchain_core.utils.function_calling import convert_to_openai_function
from referencing import Registry

from sandsmith.app.sandbox_handles import awaited_on
from sandsmith.core.errors import InputError

_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_caller_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("loop", default=None)


@contextmanager
def awaiting_here() -> Iterator[None]:
    """Have tools that the enclosed work calls awaited on this loop, to which they may be bound."""
    token = _caller_loop.set(asyncio.get_running_loop())
    try:
        yield
    finally:
        _caller_loop.reset(token)


class InnerTools:
    """Tools for code to call.

    Attributes:
        functions: What to expose to a sandbox.
        description: What to add to the description of the tool that runs the code.
    """

    def __init__(self, tools: Iterable[BaseTool | Callable[..., Any]]) -> None:
        self.functions: dict[str, _InnerTool] = {}
        for each in tools:
            inner = _InnerTool(each if isinstance(each, BaseTool) else _converted(each))
            if self.functions.setdefault(inner.name, inner) is not inner:
                raise InputError(f"Two of the tools are named {inner.name}. Rename one.")
        self.description = ""
        if self.functions:
            self.description = (
                "\n\nThese functions are already defined. Call them without import or await, and "
                "prefer one program that calls them in a loop to many separate runs.\n\n"
            ) + "\n\n".join(inner.definition() for inner in self.functions.values())


def _converted(function: Callable[..., Any]) -> BaseTool:
    if not callable(function) or not inspect.getdoc(function):
        raise InputError(f"{function!r} is neither a LangChain tool nor a documented function.")
    return as_tool(function)


class _InnerTool:
    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        self.__doc__ = tool.description
        self.name = re.sub(r"\W|^(?=\d)", "_", tool.name) + "_" * keyword.iskeyword(tool.name)
        schema = convert_to_openai_function(tool).get("parameters", {})
        properties, self._required = schema.get("properties", {}), schema.get("required", [])
        names = sorted(properties, key=lambda name: name not in self._required)
        self._properties: dict[str, Any] = {name: properties[name] for name in names}
        # LangChain validates against a pydantic model, but not against a JSON Schema.
        self._validator = None
        if isinstance(tool.args_schema, dict):
            self._validator = Draft202012Validator(tool.args_schema, registry=Registry())
        elif tool.args_schema is not None:
            fields = getattr(tool.args_schema, "model_fields", {})
            needed = {name for name, field in fields.items() if field.is_required()}
            if injected := needed - tool.args.keys():
                raise InputError(
                    f"The tool {tool.name} needs the injected argument '{min(injected)}', which "
                    "code cannot supply. Give that tool to the agent instead."
                )

    def __call__(self, /, *positional: Any, **named: Any) -> Any:
        arguments = dict(zip(self._properties, positional, strict=False))
        if len(positional) > len(arguments) or arguments.keys() & named.keys():
            raise TypeError(f"{self.name}() got too many arguments.")
        # An undeclared name may be an injected argument, which the code must not choose.
        if unknown := named.keys() - self._properties.keys():
            raise TypeError(f"{self.name}() has no argument {min(unknown)!r}.")
        arguments |= named
        if self._validator and (error := best_match(self._validator.iter_errors(arguments))):
            raise TypeError(f"{self.name}(): {error.message}")
        given: Any = arguments.get("__arg1", arguments)  # a tool whose input is one string
        if loop := _caller_loop.get():
            return awaited_on(loop, self._tool.ainvoke)(given)
        if getattr(self._tool, "func", True) is None:
            return self._tool.ainvoke(given)
        return self._tool.invoke(given)

    def definition(self) -> str:
        parameters, notes = [], []
        for name, schema in self._properties.items():
            default = repr(schema["default"]) if "default" in schema else "..."
            optional = "" if name in self._required else f" = {default}"
            parameters.append(f"{name}: {_type_text(schema)}{optional}")
            if "description" in schema:
                notes.append(f"{name}: {schema['description']}")
        text = indent("\n".join([self._tool.description.strip(), *notes]), "    ").lstrip()
        return f'def {self.name}({", ".join(parameters)}){self._returns()}:\n    """{text}"""'

    def _returns(self) -> str:
        function = getattr(self._tool, "func", None) or getattr(self._tool, "coroutine", None)
        hint = getattr(function, "__annotations__", {}).get("return")
        if hint is None or self._tool.response_format != "content":
            return ""
        return f" -> {hint if isinstance(hint, str) else inspect.formatannotation(hint)}"


def _type_text(schema: Any) -> str:
    """Write a JSON Schema as a Python type, with an object's fields spelled out."""
    if not isinstance(schema, Mapping):
        return "Any"
    kind = schema.get("type")
    if choices := schema.get("enum"):
        return f"Literal[{', '.join(map(repr, choices))}]"
    if forms := schema.get("anyOf") or schema.get("oneOf"):
        return " | ".join(map(_type_text, forms))
    if isinstance(kind, list):
        return " | ".join(_type_text({**schema, "type": each}) for each in kind)
    if kind == "array":
        return f"list[{_type_text(schema.get('items'))}]"
    if kind == "object":
        fields = [f"{k!r}: {_type_text(v)}" for k, v in schema.get("properties", {}).items()]
        return f"{{{', '.join(fields)}}}" if fields else "dict"
    return _TYPES.get(kind or "", "Any")
