"""How each service behind LangChain is told to hold a reply to a schema."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sandsmith.core.llm.replies import strip_thinking
from sandsmith.models.strict_schema import StrictSchema, strict_schema


@dataclass(frozen=True)
class Enforcement:
    """`keywords` go with the call to the model. `strict` is the schema in them, if rewritten."""

    keywords: dict[str, Any] = field(default_factory=dict)
    strict: StrictSchema | None = None

    def restore(self, text: str) -> str:
        """Return a reply's text in the shape of the schema that was asked for."""
        if self.strict is None:
            return text
        answer = strip_thinking(text)
        try:
            value = json.loads(answer)
            restored = self.strict.restore(value)
        except (ValueError, RecursionError):
            return text
        if restored == value:
            return text
        thinking = text.rpartition(answer)[0]
        return thinking + json.dumps(restored, ensure_ascii=False)


def family(model: Any) -> str | None:
    """Name the vendor's class that a chat model derives from, if it is one that is known here."""
    packages = {kind.__module__.partition(".")[0] for kind in type(model).__mro__}
    known = ("openai", "anthropic", "ollama")
    return next((name for name in known if f"langchain_{name}" in packages), None)


def enforcement(model: Any, schema: Mapping[str, Any] | None) -> Enforcement:
    if schema is None:
        return Enforcement()
    plain = json.loads(json.dumps(schema, default=dict))
    match family(model):
        case "openai":
            return _for_openai(model, plain)
        case "anthropic":
            return _for_anthropic(plain)
        case "ollama":
            return Enforcement({"format": plain})
    return Enforcement()


def _for_openai(model: Any, schema: dict[str, Any]) -> Enforcement:
    strict = strict_schema(schema, allow_optional=False)
    named = {"name": "reply", "schema": strict.schema if strict else schema, "strict": bool(strict)}
    keywords = {"response_format": {"type": "json_schema", "json_schema": named}}
    if model._use_responses_api(model.model_kwargs):
        return Enforcement(keywords, strict)
    # Given the keyword itself, the SDK would parse a chat completion, and raise on one cut off.
    return Enforcement({"extra_body": {**(model.extra_body or {}), **keywords}}, strict)


def _for_anthropic(schema: dict[str, Any]) -> Enforcement:
    from anthropic import transform_schema

    strict = strict_schema(schema, allow_optional=True)
    if strict is None:
        return Enforcement()
    # This moves the bounds that Anthropic rejects, such as maxItems, into descriptions.
    output_format = {"type": "json_schema", "schema": transform_schema(strict.schema)}
    return Enforcement({"output_config": {"format": output_format}}, strict)
