"""The tools as clients see them: their schemas, and their results."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp import types
from pydantic import TypeAdapter

from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.errors import InputError
from sandsmith.integrations import _replies
from sandsmith.integrations._stored import FILE_SCHEMA, StoredTool
from sandsmith.workflows.ask.answer import Answer

_MOST_IMAGES = 8


def _arguments(required: Sequence[str], **properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(required),
        "additionalProperties": False,
    }


_ANSWER_SCHEMA = TypeAdapter(Answer).json_schema()
_HARMLESS = types.ToolAnnotations(destructive_hint=False, open_world_hint=False)

ANALYZE_DATA = types.Tool(
    name="analyze_data",
    description=(
        "Answer a question about some tables with checked code. Returns the result, what was "
        "computed and any charts, or declines. The code becomes a tool of this server, which "
        "can be called with other columns and files."
    ),
    input_schema=_arguments(
        ["query", "file_path"],
        query={"type": "string", "description": "One question, in plain words."},
        file_path=FILE_SCHEMA,
        earlier={"type": "string", "description": "The question that this one builds on, if any."},
        notes={"type": "string", "description": "Definitions to follow, one on each line."},
    ),
    output_schema=_ANSWER_SCHEMA,
    annotations=_HARMLESS,
)


def run_python(settings: SandboxConfig, *, handles: bool) -> types.Tool:
    """Describe the interpreter. With `handles`, the client must say which one it means."""
    properties = {
        "code": {"type": "string", "description": "Python source."},
        "files": {
            "type": "array",
            "items": {"type": "string"},
            "maxItems": 20,
            "description": "Files of the data folder to copy in first, each under its base name.",
        },
    }
    if handles:
        properties["interpreter"] = {
            "type": "string",
            "description": "From an earlier reply, to keep its variables. Omit it to start afresh.",
        }
    return types.Tool(
        name="run_python",
        description=_replies.python_description(settings),
        input_schema=_arguments(["code"], **properties),
        annotations=_HARMLESS if settings.network == "none" and not settings.allow_hosts else None,
    )


def stored(tool: StoredTool) -> types.Tool:
    result = {"anyOf": [tool.tool.spec.output_schema, {"type": "null"}]}
    properties = {**_ANSWER_SCHEMA["properties"], "result": result}
    return types.Tool(
        name=tool.name,
        description=tool.description,
        input_schema=_sendable(tool.input_schema),
        output_schema=_sendable({**_ANSWER_SCHEMA, "properties": properties}),
        annotations=_HARMLESS,
    )


def checked(tool: types.Tool, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments that are not null, once they fit the tool's schema."""
    given = {key: value for key, value in arguments.items() if value is not None}
    if error := best_match(Draft202012Validator(tool.input_schema).iter_errors(given)):
        where = f"{error.path[0]}: " if error.path else ""
        raise InputError(f"Wrong arguments for {tool.name}. {where}{error.message}.")
    return given


def reply(text: str, images: Sequence[_replies.Image] = (), *, ok: bool) -> types.CallToolResult:
    if len(images) > _MOST_IMAGES:
        text += f"\n[Only the first {_MOST_IMAGES} figures are shown.]"
    pictures = [
        types.ImageContent(data=image.base64, mime_type=image.mime_type)
        for image in images[:_MOST_IMAGES]
    ]
    return types.CallToolResult(content=[types.TextContent(text=text), *pictures], is_error=not ok)


def answer_reply(answer: Answer) -> types.CallToolResult:
    text, images = _replies.answer_text(answer), _replies.answer_images(answer)
    result = reply(text, images, ok=answer.status == "answered")
    result.structured_content = _sendable(asdict(answer))
    return result


def _sendable(value: Any) -> Any:
    return json.loads(_replies.encodable(json.dumps(value, ensure_ascii=False)))
