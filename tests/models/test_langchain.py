"""The vendors' unmodified LangChain packages and SDKs, against a loopback stand-in."""

import json
import sys

import pytest
from langchain_core.language_models import FakeListChatModel
from pydantic import BaseModel

from sandsmith.core import ConfigError, ContextOverflowError, ReplyError, TransientError
from tests.models.stand_in import Response, completion, delta, events, failure

CHAT = "/v1/chat/completions"
MESSAGES = "/v1/messages"


class Plan(BaseModel):
    steps: int


def message(text, reason="end_turn"):
    thought = {"type": "thinking", "thinking": "hm", "signature": "s"}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [thought, {"type": "text", "text": text}] if text else [],
        "stop_reason": reason,
        "usage": {"input_tokens": 7, "output_tokens": 3},
    }


@pytest.fixture
def openai(open_model, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-key")
    return open_model("openai:m", base_url=f"{server.url}/v1", max_retries=0)


@pytest.fixture
def anthropic(open_model, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2-key")
    return open_model("anthropic:m", base_url=server.url, max_retries=0)


def test_openai_gets_the_schema_and_the_limits(server, openai):
    server.on(CHAT, completion('{"steps": 2}'))
    assert openai.extract("x", Plan, max_tokens=9, temperature=0.5) == Plan(steps=2)
    (body,) = server.bodies(CHAT)
    assert body["response_format"]["json_schema"]["schema"] == Plan.model_json_schema()
    assert (body["max_completion_tokens"], body["temperature"]) == (9, 0.5)


def test_anthropic_is_prompted_when_it_rejects_a_schema(server, anthropic):
    rejected = failure(400, "output_config.format.schema: additionalProperties must be false")
    server.on(MESSAGES, rejected, Response(message('{"steps": 2}')))
    assert anthropic.extract("x", Plan, max_tokens=9) == Plan(steps=2)
    first, second = server.bodies(MESSAGES)
    assert first["output_config"]["format"]["schema"] == Plan.model_json_schema()
    assert ("output_config" in second, second["max_tokens"]) == (False, 9)
    assert "JSON Schema" in json.dumps(second["messages"])


def test_anthropic_streams(server, anthropic):
    stream = [
        {"type": "message_start", "message": message("", None)},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        *(
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": t}}
            for t in ("a", "b")
        ),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "end_turn"},
            "usage": {"input_tokens": 7, "output_tokens": 2},
        },
    ]
    server.on(
        MESSAGES,
        Response("".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in stream)),
    )
    pieces = []
    reply = anthropic.complete("x", on_token=pieces.append)
    assert (pieces, reply.text, reply.usage.output_tokens) == (["a", "b"], "ab", 2)


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (Response(message("half", "max_tokens")), ReplyError, "cut off"),
        (Response(message("no", "refusal")), ReplyError, "refused"),
        (failure(529, "Overloaded"), TransientError, "Overloaded"),
        (failure(400, "prompt is too long: 9 > 8"), ContextOverflowError, "too long"),
        (failure(401, "bad key hunter2-key"), ConfigError, r"key \*\*\*.*ANTHROPIC_API_KEY"),
    ],
)
def test_failures_are_translated_and_the_sdk_does_not_retry(
    server, anthropic, response, kind, words
):
    server.on(MESSAGES, response)
    with pytest.raises(kind, match=words):
        anthropic.complete("x")
    assert len(server.requests) == 1


def test_a_stream_without_its_end_is_not_whole(server, openai):
    server.on(CHAT, events(delta("half")))
    with pytest.raises(TransientError):
        openai.complete("x", on_token=lambda piece: None)


def test_a_missing_key_names_its_variable(open_model, health, closed_url, monkeypatch):
    monkeypatch.delenv("FIREWORKS_API_KEY", raising=False)
    with pytest.raises(ConfigError, match="set FIREWORKS_API_KEY"):
        open_model("fireworks:m", base_url=closed_url).complete("x")
    assert "ANTHROPIC_API_KEY" in health("anthropic:m").detail


@pytest.mark.parametrize(
    ("module", "words"),
    [("langchain_groq", "pip install langchain-groq"), ("langchain.chat_models", "[langchain]")],
)
def test_a_missing_package_gives_the_command(health, monkeypatch, module, words):
    monkeypatch.setenv("GROQ_API_KEY", "a-key")
    monkeypatch.setitem(sys.modules, module, None)
    assert words in health("groq:m").detail


def test_any_chat_model_object_works(open_model):
    model = open_model(FakeListChatModel(responses=["<think>hm</think>hi", '{"steps": 1}']))
    pieces = []
    assert model.complete("x", max_tokens=9, on_token=pieces.append).text == "".join(pieces) == "hi"
    assert model.extract("x", Plan) == Plan(steps=1)


def test_an_object_keeps_its_own_settings(server, open_model):
    from langchain_openai import ChatOpenAI

    chat = ChatOpenAI(model="m", api_key="key", base_url=f"{server.url}/v1", temperature=0.7)
    server.on(CHAT, completion("hi"))
    assert open_model(chat).complete("x", max_tokens=9).usage.input_tokens == 7
    assert (server.bodies(CHAT)[0]["temperature"], chat.max_tokens) == (0.7, None)
