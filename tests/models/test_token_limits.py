"""One policy for the length of replies, against stand-ins that count tokens as services do."""

from functools import partial

import pytest

from sandsmith.core import ContextOverflowError, ReplyError
from tests.models.stand_in import Response, completion, failure

CHAT = "/v1/chat/completions"
MODELS = "/v1/models"


def limit_of(body):
    return body.get("max_tokens") or body.get("max_completion_tokens")


def limits(server):
    return [limit_of(body) for body in server.bodies(CHAT)]


def reasoning_model(reasoning, answer, *, refuses=False):
    """OpenAI's models think first, out of the same limit, and send only a count of it."""

    def respond(request):
        limit = limit_of(request.body)
        if refuses and limit <= reasoning:
            return failure(
                400,
                "Could not finish the message because max_tokens or model output limit was "
                "reached. Please try again with higher max_tokens.",
            )
        thought = min(reasoning, limit)
        written = min(answer, limit - thought)
        response = completion("word " * written, "stop" if written == answer else "length")
        response.body["usage"] |= {
            "completion_tokens": thought + written,
            "completion_tokens_details": {"reasoning_tokens": thought},
        }
        return response

    return respond


@pytest.fixture
def model(client, server):
    return partial(client, "openai-compatible:m", base_url=server.url)


@pytest.fixture(params=["openai-compatible:m", "openai:m"])
def either(request, client, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    return client(request.param, base_url=f"{server.url}/v1")


def test_callers_name_a_length_and_the_settings_give_the_number(server, model, open_model):
    server.on(CHAT, completion("hi"))
    model().complete("x")
    model().complete("x", max_tokens="short")
    model(reply_tokens=20_000).complete("x")
    open_model("m", base_url=server.url).complete("x")
    assert limits(server) == [8192, 120, 20_000, None]


def test_hidden_reasoning_does_not_use_up_the_answer(server, either):
    server.on(CHAT, reasoning_model(250, 330))
    for _ in range(2):
        assert len(either.complete("x", max_tokens=494).text.split()) == 330
    assert limits(server) == [494, 25_494, 25_494]


@pytest.mark.parametrize("refuses", [False, True])
def test_a_short_reply_may_follow_long_thinking(server, either, refuses):
    server.on(CHAT, reasoning_model(9000, 5, refuses=refuses))
    assert len(either.complete("x", max_tokens="short").text.split()) == 5


def test_thinking_that_never_ends_names_its_setting(server, model):
    server.on(CHAT, reasoning_model(9000, 5, refuses=True))
    with pytest.raises(ReplyError, match=r"llm\.thinking_tokens"):
        model(thinking_tokens=1000).complete("x", max_tokens="short")
    assert limits(server) == [120, 1120]


@pytest.mark.parametrize(
    "cut",
    [
        completion("<think>Let me", "length"),
        completion("The answ", "length", reasoning_content="Let me see"),
        completion("", "length"),
    ],
)
def test_a_model_that_shows_its_thinking_gets_room_for_it(server, model, cut):
    server.on(CHAT, cut, completion("hi", reasoning_content="hm"))
    assert model().complete("x", max_tokens=3).text == "hi"
    assert limits(server) == [3, 25_003]


def test_a_model_that_rambles_gets_no_more_room(server, model):
    server.on(CHAT, completion("123", "length"))
    with pytest.raises(ReplyError, match=r"cut off.*llm\.reply_tokens"):
        model().complete("x", max_tokens=3)
    assert limits(server) == [3]


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        pytest.param(
            "max_tokens={} cannot be greater than max_model_len=4096. "
            "Please request fewer output tokens.",
            [8192, None, None],
            id="vLLM",
        ),
        pytest.param(
            "This model's maximum context length is 4096 tokens. However, you requested {} "
            "output tokens and your prompt contains 9 input tokens.",
            [8192, None, 8192, None],
            id="older vLLM, which counts the prompt too",
        ),
        pytest.param(
            "max_tokens is too large: {}. This model supports at most 4096 completion tokens.",
            [8192, None, None],
            id="OpenAI",
        ),
        pytest.param("max_tokens must be within [1, 4096]", [8192, None, None], id="no number"),
    ],
)
def test_a_limit_beyond_the_model_is_left_to_the_server(server, either, words, sent):
    def respond(request):
        limit = limit_of(request.body) or 0
        return failure(400, words.format(limit)) if limit > 4096 else completion("hi")

    server.on(CHAT, respond)
    assert [either.complete("x").text for _ in range(2)] == ["hi", "hi"]
    either.complete("x", max_tokens=9)
    assert limits(server) == [*sent, 9]


def test_a_prompt_that_does_not_fit_is_still_refused(server, model):
    server.on(CHAT, failure(400, "This model's maximum context length is 8192 tokens."))
    with pytest.raises(ContextOverflowError):
        model().complete("x")


@pytest.mark.parametrize(
    ("entry", "settings", "characters"),
    [
        ({"id": "m", "max_model_len": 4096}, {}, 4096),
        ({"id": "file.gguf", "owned_by": "llamacpp", "meta": {"n_ctx": 2048}}, {}, 2048),
        ({"id": "m", "context_length": 200_000}, {}, 2 * (200_000 - 8192 - 25_000)),
        ({"id": "m", "max_model_len": 4096}, {"context_tokens": 1000}, 1000),
        ({"id": "m"}, {}, 8192),
        ({"id": "m", "meta": "odd"}, {}, 8192),
    ],
)
def test_prompts_are_sized_by_the_context(server, model, entry, settings, characters):
    server.on(MODELS, Response({"data": [entry]}))
    assert model(**settings).prompt_characters() == characters


def test_a_server_that_says_nothing_is_assumed_to_be_small(client, model, closed_url):
    assert model().prompt_characters() == 8192
    assert client("ollama:m", base_url=closed_url).prompt_characters() == 8192
