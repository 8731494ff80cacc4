"""The rules by which OpenAI and Anthropic accept a schema, as their guides and SDKs give them."""

import json

from jsonschema import validate

from tests.models.stand_in import Response, completion, failure

ANTHROPIC_REJECTS = {"maxItems", "minLength", "maxLength", "minimum", "maximum", "prefixItems"}


def nodes(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ())]
    for child in [*inner, *filter(None, [schema.get("items")])]:
        yield from nodes(child)


def _open_objects(schema):
    objects = [node for node in nodes(schema) if node.get("type") == "object"]
    return [node for node in objects if node.get("additionalProperties") is not False]


def openai_objection(schema):
    if schema.get("type") != "object" or "anyOf" in schema:
        return "schema must be a JSON Schema of 'type: \"object\"'"
    if _open_objects(schema):
        return "'additionalProperties' is required to be supplied and to be false"
    for node in nodes(schema):
        if not node.keys() & {"type", "anyOf"}:
            return "schema must have a 'type' key"
        if node.get("type") == "array" and "items" not in node:
            return "array schema missing items"
        if set(node.get("required", ())) != set(node.get("properties", ())):
            return "'required' must include every key in properties"
        first = [next(iter(b["properties"])) for b in node.get("anyOf", ()) if "properties" in b]
        if len(first) != len(set(first)):
            return "Objects provided via 'anyOf' must not share identical first keys"
    return None


def anthropic_objection(schema):
    if _open_objects(schema):
        return "For 'object' type, 'additionalProperties' must be explicitly set to false"
    optional = unions = 0
    for node in nodes(schema):
        if unsupported := node.keys() & ANTHROPIC_REJECTS:
            return f"property {min(unsupported)} is not supported"
        for key, value in node.get("properties", {}).items():
            optional += key not in node.get("required", ())
            unions += "anyOf" in value or isinstance(value.get("type"), list)
    if optional > 24 or unions > 16:
        return f"too many optional parameters ({optional}) or union types ({unions})"
    return None


def message(text, reason="end_turn", thinking="hm"):
    thought = {"type": "thinking", "thinking": thinking, "signature": "s"}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [thought, {"type": "text", "text": text}] if text else [],
        "stop_reason": reason,
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


def openai_writing(value):
    """Reply with a value, which the request's strict schema must allow."""

    def respond(request):
        asked = request.body.get("response_format", {}).get("json_schema", {})
        if not asked.get("strict"):
            return completion("Here is some prose, since nothing was enforced.")
        if objection := openai_objection(asked["schema"]):
            return failure(400, f"Invalid schema for response_format 'reply': {objection}")
        validate(value, asked["schema"])
        return completion(json.dumps(value))

    return respond


def anthropic_writing(value):
    def respond(request):
        schema = request.body.get("output_config", {}).get("format", {}).get("schema")
        if not schema:
            return Response(message("Here is some prose, since nothing was enforced."))
        if objection := anthropic_objection(schema):
            return failure(400, f"output_config.format.schema: {objection}")
        validate(value, schema)
        return Response(message(json.dumps(value)))

    return respond
