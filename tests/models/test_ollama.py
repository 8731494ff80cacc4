"""Ollama's protocol against a stand-in, for what a small real server cannot show."""

import json
from functools import partial

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build
from sandsmith.core import (
    ConfigError,
    ContextOverflowError,
    ReplyError,
    ServiceError,
    TransientError,
)
from sandsmith.models.ollama import root_url
from tests.models.stand_in import Response, lines

MISSING = Response({"error": "model 'm' not found"}, 404)
TOO_LONG = Response({"error": "the input length exceeds the context length"}, 400)


def shown(*capabilities, context=32768, **fields):
    info = {"general.architecture": "llama", "llama.context_length": context}
    return Response({"capabilities": list(capabilities), "model_info": info, **fields})


def said(text, reason="stop", read=5, thinking=""):
    end = {"done": True, "done_reason": reason, "prompt_eval_count": read, "eval_count": 2}
    return lines({"message": {"thinking": thinking}}, {"message": {"content": text}}, end)


@pytest.fixture
def ollama(server, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", server.url.removeprefix("http://"))
    server.on("/api/show", shown("completion")).on("/api/ps", Response({"models": []}))
    return server.on("/api/chat", said("hi"))


@pytest.fixture
def model(open_model, ollama):
    return lambda **options: open_model("ollama:m", max_retries=0, options={"ollama": options})


def contexts(ollama):
    return [body["options"]["num_ctx"] for body in ollama.bodies("/api/chat")]


def test_options_reach_the_server(ollama, model):
    ollama.on("/api/show", shown("completion", "thinking"))
    opened = model(think=False, keep_alive="-1", gpu_layers=0, parameters={"seed": 4})
    assert opened.complete("x", max_tokens=9).text == "hi"
    (body,) = ollama.bodies("/api/chat")
    assert [body[key] for key in ("truncate", "shift", "think", "keep_alive")] == [0, 0, 0, -1]
    tuning = {"temperature": 0, "num_ctx": 16384, "num_predict": 9, "num_gpu": 0, "seed": 4}
    assert body["options"] == tuning


def test_thinking_is_asked_only_of_models_that_can(ollama, model):
    model(think=True).complete("x")
    ollama.on("/api/show", shown("completion", "thinking"))
    model(think="low").complete("x")
    plain, thinking = ollama.bodies("/api/chat")
    assert "think" not in plain
    assert (thinking["think"], thinking["options"]["num_ctx"]) == ("low", 32768)


def test_the_context_follows_the_prompt_and_never_shrinks(ollama, model):
    opened = model()
    for prompt in ("x", "word " * 6000, "x"):
        opened.complete(prompt)
    assert contexts(ollama) == [16384, 32768, 32768]


def test_a_loaded_model_is_not_made_to_load_again(ollama, model):
    ollama.on("/api/ps", Response({"models": [{"name": "m:latest", "context_length": 20000}]}))
    model().complete("x")
    assert contexts(ollama) == [20000]


def test_a_refused_prompt_is_tried_in_larger_contexts_up_to_the_limit(ollama, model):
    ollama.on("/api/chat", TOO_LONG)
    with pytest.raises(ContextOverflowError):
        model().complete("x")
    with pytest.raises(ContextOverflowError, match="context_tokens"):
        model(context_tokens=1000).complete("x")
    assert contexts(ollama) == [16384, 32768, 1000]


def test_a_hopeless_prompt_loads_nothing(ollama, model):
    with pytest.raises(ContextOverflowError, match="32,768"):
        model().complete("word " * 40_000)
    assert not contexts(ollama)


def test_a_reply_that_ran_out_of_context_gets_more(ollama, model):
    ollama.on("/api/chat", said("h", "length", read=16380), said("hi", read=16380))
    assert model().complete("x").text == "hi"
    assert contexts(ollama) == [16384, 32768]


def test_a_prompt_of_numbers_leaves_room_for_the_reply(ollama, model):
    model().complete("1234567890" * 900)
    assert contexts(ollama) == [32768]


def test_a_stream_that_ran_out_of_context_has_more_the_next_time(ollama, model):
    ollama.on("/api/chat", said("h", "length", read=16380), said("hi", read=16380))
    opened = model()
    with pytest.raises(ReplyError, match="cut off"):
        opened.complete("x", on_token=len)
    assert opened.complete("x", on_token=len).text == "hi"
    assert contexts(ollama) == [16384, 32768]


@pytest.mark.parametrize("last", [{"message": {}}, {"error": "the runner stopped"}])
def test_a_reply_without_its_end_is_not_whole(ollama, model, last):
    ollama.on("/api/chat", lines({"message": {"content": "half"}}, last))
    with pytest.raises(TransientError):
        model().complete("x")


def test_a_thinking_model_is_loaded_once_for_a_whole_run(ollama, client):
    ollama.on("/api/show", shown("completion", "thinking", context=131072))
    ollama.on("/api/chat", said("", "length", thinking="hm"), said("hi", thinking="hm"))
    opened = client("ollama:m")
    opened.complete("x", max_tokens="short")
    opened.complete("y" * opened.prompt_characters())
    opened.write_code("word " * 3000)
    assert contexts(ollama) == [32768] * 4


@pytest.mark.parametrize(
    ("own", "options", "asked", "sent"),
    [
        ("", {}, None, 0.6),
        ('stop                           "x"\ntemperature                    1', {}, None, 1),
        ("", {}, 0.3, 0.3),
        ("", {"parameters": {"temperature": 0}}, None, 0),
        ("temperature 1", {"think": False}, None, 0),
    ],
)
def test_a_thinking_model_is_not_held_to_temperature_0(ollama, model, own, options, asked, sent):
    ollama.on("/api/show", shown("completion", "thinking", parameters=own))
    model(**options).complete("x", temperature=asked)
    assert ollama.bodies("/api/chat")[0]["options"]["temperature"] == sent


@pytest.mark.parametrize("end", [[], [{"error": "prediction aborted, token repeat limit reached"}]])
def test_a_model_that_repeats_itself_is_not_a_stopped_server(ollama, open_model, end):
    ollama.on("/api/chat", lines(*[{"message": {"content": "ha "}}] * 31, *end))
    with pytest.raises(ReplyError, match="repeating"):
        open_model("ollama:m").complete("x")
    assert len(ollama.bodies("/api/chat")) == 1


def test_a_missing_model_gives_the_command_and_is_not_pulled(ollama, model, health):
    ollama.on("/api/show", MISSING)
    with pytest.raises(ServiceError, match="ollama pull m"):
        model().complete("x")
    assert health("ollama:m").fix == "Run: ollama pull m"
    assert not ollama.bodies("/api/pull")


def test_the_pull_option_pulls_with_progress(ollama, model, heard):
    layers = [{"digest": "a", "total": 10, "completed": 10}, {"digest": "b", "total": 30}]
    ollama.on("/api/show", MISSING, shown("completion"))
    ollama.on("/api/pull", lines(*layers, {"status": "success"}))
    assert model(pull=True).complete("x").text == "hi"
    assert heard.progress[-2:] == [("Pulling m", 10, 10), ("Pulling m", 10, 40)]


def test_the_pull_command(ollama):
    run = partial(CliRunner().invoke, build())
    ollama.on("/api/pull", lines({"error": "no manifest"}), lines({}), lines({"status": "success"}))
    for reason in ("no manifest", "did not finish"):
        result = run(["pull", "ollama:m"])
        assert (result.exit_code, reason in result.stderr) == (3, True)
    assert json.loads(run(["pull", "ollama:m", "--json"]).stdout)[0]["model"] == "ollama:m"
    assert [run(["pull", name]).exit_code for name in ("ollama", "scripted")] == [2, 2]


def test_check_says_where_each_loaded_model_is(ollama, health):
    sizes = {"a": 100, "b": 40, "c": 0}
    loaded = [{"name": name, "size": 100, "size_vram": vram} for name, vram in sizes.items()]
    ollama.on("/api/ps", Response({"models": loaded}))
    assert health("ollama:m").detail.split("; ")[1:] == [
        "not loaded yet",
        "a is on the GPU",
        "b is partly on the GPU (40%)",
        "c is on the CPU, not the GPU",
    ]


def test_an_embedding_model_is_refused(ollama, model):
    ollama.on("/api/show", shown("embedding"))
    with pytest.raises(ConfigError, match="not a chat model"):
        model().complete("x")


@pytest.mark.parametrize(
    ("address", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        (":8", "http://127.0.0.1:8"),
        ("::1", "http://[::1]:11434"),
        ("gpu.test:8/ollama", "http://gpu.test:8/ollama"),
        ("https://gpu.test", "https://gpu.test"),
        ("http://localhost:11434/v1/", "http://localhost:11434"),
    ],
)
def test_addresses(address, url):
    assert root_url(address) == url
