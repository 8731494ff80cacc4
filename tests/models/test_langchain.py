"""The vendors' unmodified LangChain packages and SDKs, against a loopback stand-in."""

import json
import sys

import pytest
from langchain_core.language_models import FakeListChatModel
from pydantic import BaseModel

from sandsmith.core import ConfigError, ContextOverflowError, ReplyError, TransientError
from sandsmith.workflows.ask.intent_reply import reply_schema
from sandsmith.workflows.schemas import list_of, object_of, text_of
from tests.models.hosted_stand_ins import anthropic_writing, message, openai_writing
from tests.models.stand_in import Response, completion, delta, events, failure

CHAT = "/v1/chat/completions"
MESSAGES = "/v1/messages"


class Plan(BaseModel):
    steps: int


@pytest.fixture
def openai(open_model, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-key")
    return open_model("openai:m", base_url=f"{server.url}/v1", max_retries=0)


@pytest.fixture
def anthropic(open_model, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2-key")
    return open_model("anthropic:m", base_url=server.url, max_retries=0)


@pytest.fixture
def hosted(client, server, monkeypatch):
    """Return a workflow's client for a model of either vendor."""
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"):
        monkeypatch.setenv(name, "a-key")

    def make(name, **arguments):
        service = name.partition(":")[0]
        url = f"{server.url}/v1" if service == "openai" else server.url
        options = {"langchain": {"arguments": {service: arguments}}}
        return client(name, base_url=url, max_retries=0, options=options)

    return make


def test_openai_gets_the_schema_and_the_limits(server, openai):
    server.on(CHAT, openai_writing({"steps": 2}))
    assert openai.extract("x", Plan, max_tokens=9, temperature=0.5) == Plan(steps=2)
    (body,) = server.bodies(CHAT)
    assert (body["max_completion_tokens"], body["temperature"]) == (9, 0.5)


def test_both_vendors_enforce_the_largest_schema(server, hosted):
    written = {"tool": {"name": "top", "arguments": [{"key": "n", "value": 3}]}}
    absent = dict.fromkeys(("assumptions", "dirt", "decline", "recipe", "program"))
    server.on(CHAT, openai_writing(written | absent)).on(MESSAGES, anthropic_writing(written))
    for name in ("openai:m", "anthropic:m"):
        reply = hosted(name).extract_json("x", reply_schema(["count"]))
        assert reply == {"tool": {"name": "top", "arguments": {"n": 3}}}
    assert len(server.requests) == 2


def test_both_vendors_enforce_a_choice_at_the_root(server, hosted):
    schema = {"anyOf": [object_of(operation={"enum": [name]}) for name in ("sum", "mean")]}
    written = {"value": {"option_2": {"operation": "mean"}}}
    server.on(CHAT, openai_writing(written)).on(MESSAGES, anthropic_writing(written))
    for name in ("openai:m", "anthropic:m"):
        assert hosted(name).extract_json("x", schema) == {"operation": "mean"}


def test_a_bound_that_anthropic_cannot_enforce_is_still_checked(server, hosted):
    server.on(MESSAGES, *(anthropic_writing({"value": items}) for items in (["a", "b"], ["a"])))
    assert hosted("anthropic:m").extract_json("x", list_of(text_of(9), 1)) == ["a"]
    assert "too long" in json.dumps(server.requests[-1].body["messages"])


def test_the_responses_api_gets_the_schema_in_its_own_place(server, hosted):
    text = {"type": "output_text", "text": '{"steps": 2}', "annotations": []}
    output = {"type": "message", "id": "m", "role": "assistant", "content": [text]}
    server.on("/v1/responses", Response({"id": "r", "status": "completed", "output": [output]}))
    assert hosted("openai:gpt-5.3-codex").extract("x", Plan) == Plan(steps=2)
    (body,) = server.bodies("/v1/responses")
    assert (body["text"]["format"]["strict"], "response_format" in body) == (True, False)


def test_anthropic_is_prompted_when_it_rejects_a_schema(server, anthropic):
    rejected = failure(400, "The compiled grammar is too large.")
    server.on(MESSAGES, rejected, Response(message('{"steps": 2}')))
    assert anthropic.extract("x", Plan, max_tokens=9) == Plan(steps=2)
    first, second = server.bodies(MESSAGES)
    assert ("output_config" in first, "output_config" in second) == (True, False)
    assert "JSON Schema" in json.dumps(second["messages"])


@pytest.mark.filterwarnings("ignore:The model .* is deprecated")
def test_every_model_that_anthropics_package_knows_answers(server, hosted):
    from langchain_anthropic.data._profiles import _PROFILES

    server.on(MESSAGES, Response(message("hi")))
    for name, profile in _PROFILES.items():
        assert hosted(f"anthropic:{name}").complete("x").text == "hi"
        if "temperature" in profile:
            assert ("temperature" in server.requests[-1].body) == profile["temperature"]


def test_an_argument_that_a_model_does_not_take_names_the_setting(hosted):
    with pytest.raises(ConfigError, match=r"top_k.*llm\.options\.langchain\.arguments"):
        hosted("anthropic:claude-sonnet-5-5", top_k=5).complete("x")


def test_thinking_that_anthropic_withholds_gets_room(server, hosted):
    cut, whole = message("import pa", "max_tokens", ""), message("import pandas", thinking="")
    server.on(MESSAGES, Response(cut), Response(whole))
    assert hosted("anthropic:m").complete("x", max_tokens="short").text == "import pandas"
    assert [body["max_tokens"] for body in server.bodies(MESSAGES)] == [120, 25_120]


def test_a_known_model_gives_its_context_and_its_longest_reply(server, hosted):
    server.on(CHAT, completion("hi"))
    model = hosted("openai:gpt-4o")
    model.complete("x", max_tokens=50_000)
    assert server.requests[0].body["max_completion_tokens"] == 16_384
    assert model.prompt_characters() == 2 * (128_000 - 8192 - 25_000)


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
