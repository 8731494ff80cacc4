"""Retries, fallback, structured output and accounting, through a real HTTP provider."""

import itertools
import logging
import time
from email.utils import formatdate
from functools import partial
from pathlib import Path

import pytest
from pydantic import BaseModel

from sandsmith.core import (
    ConfigError,
    ContextOverflowError,
    InputError,
    ReplyError,
    ServiceError,
    TransientError,
)
from sandsmith.core.events import ModelCall
from sandsmith.core.llm import client as model_client
from sandsmith.models.failures import retry_after
from tests.models.stand_in import Response, completion, delta, events, failure

CHAT = "/v1/chat/completions"


class Plan(BaseModel):
    steps: int


@pytest.fixture(autouse=True)
def _short_back_off(monkeypatch):
    monkeypatch.setattr(model_client, "_BACK_OFF", lambda state: 0)


@pytest.fixture
def model(open_model, server):
    return partial(open_model, "openai-compatible:m", base_url=server.url)


@pytest.mark.parametrize("status", [429, 500, 502, 503])
def test_passing_failures_are_retried(server, model, status):
    server.on(CHAT, failure(status, "busy"), failure(status, "busy"), completion("hi"))
    assert model().complete("x").text == "hi"


def test_retries_run_out(server, model):
    server.on(CHAT, failure(503, "busy"))
    with pytest.raises(TransientError, match="busy"):
        model(max_retries=2).complete("x")
    assert len(server.requests) == 3


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (failure(400, "bad"), ServiceError, "bad"),
        (failure(401, "who?"), ConfigError, "OPENAI_API_KEY"),
        (failure(404, "no such model"), ServiceError, "Check the model's name"),
        (failure(400, "maximum context length is 8"), ContextOverflowError, "larger context"),
        (failure(429, "quota", Retry_After="3600"), TransientError, "3600 s"),
        (Response("<html>A web page</html>"), ServiceError, "not what a model server sends"),
        (Response({"choices": []}), ServiceError, "not what a model server sends"),
        (completion("half", "length"), ReplyError, "cut off"),
        (completion("", "content_filter"), ReplyError, "content filter"),
        (completion("<think>hm"), ReplyError, "gave no answer"),
    ],
)
def test_lasting_failures_are_explained_and_not_retried(server, model, response, kind, words):
    server.on(CHAT, response)
    with pytest.raises(kind, match=words):
        model().complete("x")
    assert len(server.requests) == 1


def test_retry_after_is_waited_for(server, model):
    server.on(CHAT, failure(429, "slow down", Retry_After="0.3"), completion("hi"))
    opened = model()
    began = time.monotonic()
    assert opened.complete("x").text == "hi"
    assert time.monotonic() - began >= 0.3


def test_retry_after_forms():
    assert 500 < retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    assert [retry_after({"retry-after": v}) for v in ("-1", "nan", "soon")] == [0, None, None]


def test_a_stopped_server_is_named(open_model, closed_url):
    with pytest.raises(ServiceError, match=f"Cannot reach the model server at {closed_url}"):
        open_model("openai-compatible:m", base_url=closed_url).complete("x")


def test_a_timeout_disconnects_from_an_endless_reply(server, model):
    def endless(request):
        ticks = itertools.takewhile(lambda _: not server.closing.wait(0.01), range(6000))
        return Response(b": ping\n" for _ in ticks)

    server.on(CHAT, endless)
    with pytest.raises(ServiceError, match=r"llm\.timeout_seconds"):
        model(timeout_seconds=0.5).complete("x")
    assert not server.requests or server.disconnected.wait(30)


def test_streaming_hides_thinking_and_keeps_line_separators(server, model):
    usage = {"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 2}}
    parts = [delta("<thi"), delta("nk>hm</think>"), delta("a\u2028"), delta("b", "stop")]
    server.on(CHAT, events(*parts, usage, "[DONE]"))
    pieces = []
    reply = model().complete("x", on_token=pieces.append)
    assert (pieces, reply.text, reply.usage.input_tokens) == (["a\u2028", "b"], "a\u2028b", 5)


@pytest.mark.parametrize(
    "cut",
    [
        events(delta("half")),
        events(delta("half"), broken=True),
        events(delta("half"), {"error": {"message": "crashed"}}),
    ],
)
def test_a_stream_cut_short_is_neither_whole_nor_joined_to_another(server, model, cut):
    server.on(CHAT, cut, events(delta("whole", "stop")))
    pieces = []
    with pytest.raises(TransientError):
        model().complete("x", on_token=pieces.append)
    assert pieces == ["half"]


def test_invalid_output_is_asked_for_again_with_the_error(server, model):
    server.on(CHAT, completion('{"steps": "many"}'), completion('Fine: {"steps": 2}'))
    assert model().extract("Plan it", Plan) == Plan(steps=2)
    first, second = server.bodies(CHAT)
    assert first["response_format"]["json_schema"]["schema"] == Plan.model_json_schema()
    assert "at steps" in second["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [(completion("no"), "2 tries"), (completion('{"steps": 1}', "length"), "cut")],
)
def test_unusable_output_is_an_error(server, model, reply, words):
    server.on(CHAT, reply)
    with pytest.raises(ReplyError, match=words):
        model().extract("Plan it", Plan)


def test_a_server_that_rejects_schemas_is_prompted_instead(server, runtime):
    def answer(request):
        if "response_format" in request.body:
            return failure(400, "response_format is not supported")
        return completion('```json\n{"n": 1}\n```')

    server.on(CHAT, answer)
    made = runtime(base_url=server.url, models={"coding": "m"})
    client = made.loop.call(made.models.for_role("reasoning"))
    for _ in range(2):
        assert made.loop.call(client.extract_json("x", {"required": ["n"]})) == {"n": 1}
    assert ["response_format" in body for body in server.bodies(CHAT)] == [True, False, False]
    assert '{"required":["n"]}' in server.bodies(CHAT)[-1]["messages"][-1]["content"]


def test_one_rejected_schema_does_not_switch_the_others_off(server, model):
    class Other(BaseModel):
        steps: float

    server.on(CHAT, failure(400, "cannot compile the grammar"), completion('{"steps": 2}'))
    opened = model()
    opened.extract("x", Plan)
    opened.extract("x", Other)
    assert ["response_format" in body for body in server.bodies(CHAT)] == [True, False, True]


def test_a_server_that_wants_newer_parameters_gets_them(server, model):
    wants = [failure(400, "Use max_completion_tokens"), failure(400, "temperature is fixed")]
    server.on(CHAT, *wants, completion("hi"))
    model().complete("x", max_tokens=9)
    assert server.bodies(CHAT)[-1].keys() == {"model", "messages", "max_completion_tokens"}


def test_fallback_warns_and_then_rests_the_failed_model(server, open_model, heard):
    server.on(CHAT, lambda r: completion("hi") if r.body["model"] == "b" else failure(404, "gone"))
    model = open_model(base_url=server.url, models={"reasoning": ["a", "b"]})
    assert [model.complete("x").model for _ in range(2)] == ["b", "b"]
    assert [body["model"] for body in server.bodies(CHAT)] == ["a", "b", "b"]
    assert "Trying b instead" in heard.warnings[0]


def test_when_every_model_fails_each_reason_is_given(server, open_model):
    server.on(CHAT, failure(404, "gone"), failure(401, "who?"))
    with pytest.raises(ServiceError, match=r"(?s)- a: .*gone.*- b: .*who"):
        open_model(base_url=server.url, models={"reasoning": ["a", "b"]}).complete("x")


def test_usage_and_cost_are_reported(server, model, heard):
    server.on(CHAT, completion("hi"))
    model(prices={"openai-compatible:m": {"input": 1e6, "output": 2e6}}).complete("x")
    (call,) = (event for event in heard if isinstance(event, ModelCall))
    assert (call.input_tokens, call.output_tokens, call.cost) == (7, 3, 13)


def test_credentials_reach_the_server_and_nothing_else(server, open_model, caplog):
    caplog.set_level(logging.DEBUG)
    Path(".env").write_text("MY_KEY=hunter2-key\n")
    server.on(CHAT, lambda r: failure(401, f"bad {r.headers['authorization']} {r.query}"))
    options = {"openai-compatible": {"api_key_env": "MY_KEY"}}
    with_password = server.url.replace("://", "://me:hunter2-password@")
    for url in (f"{server.url}/v1?token=hunter2-query", with_password):
        with pytest.raises(ConfigError, match="MY_KEY") as raised:
            open_model("m", base_url=url, options=options).complete("x")
        assert "hunter2" not in str(raised.value) + caplog.text
    assert server.requests[0].headers["authorization"] == "Bearer hunter2-key"
    assert server.requests[0].query == "token=hunter2-query"


@pytest.mark.parametrize(
    ("options", "sent", "warnings"),
    [
        ({}, "Bearer hunter2-key", 1),
        ({"api_key_env": "OPENAI_API_KEY"}, "Bearer hunter2-key", 0),
        ({"api_key": "own"}, "Bearer own", 0),
        ({"send_openai_key": False}, None, 0),
    ],
)
def test_openais_key_goes_elsewhere_only_with_a_warning(
    server, model, heard, monkeypatch, options, sent, warnings
):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2-key")
    server.on(CHAT, completion("hi"))
    for _ in range(2):
        model(options={"openai-compatible": options}).complete("x")
    assert server.requests[0].headers.get("authorization") == sent
    assert len(heard.warnings) == warnings
    for warning in heard.warnings:
        assert server.url in warning
        assert "send_openai_key" in warning
        assert "hunter2" not in warning


def test_a_missing_key_names_its_variable(model):
    with pytest.raises(ConfigError, match="set NO_SUCH_KEY"):
        model(options={"openai-compatible": {"api_key_env": "NO_SUCH_KEY"}}).complete("x")


def test_a_proxy_never_sees_a_local_prompt(server, other_server, model, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy"):
        monkeypatch.setenv(name, other_server.url)
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
    server.on(CHAT, completion("hi"))
    assert model().complete("x").text == "hi"
    assert not other_server.requests


def test_the_only_model_of_a_server_needs_no_name(server, open_model, health):
    server.on("/v1/models", Response({"data": [{"id": "only"}]})).on(CHAT, completion("hi"))
    assert open_model(base_url=server.url).complete("x").model == "only"
    assert health("onyl", base_url=server.url).fix == "Did you mean 'only'?"


@pytest.mark.parametrize(("prompt", "fields"), [([], {}), (3, {}), ("x", {"max_tokens": 0})])
def test_bad_arguments_are_refused(model, prompt, fields):
    with pytest.raises(InputError):
        model().complete(prompt, **fields)
