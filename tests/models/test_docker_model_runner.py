"""Docker Model Runner's protocol, against a stand-in."""

import pytest

from sandsmith.core import ContextOverflowError, ServiceError, TransientError
from sandsmith.models.docker_model_runner import full_name, split_url
from tests.models.docker_stand_in import CHAT, CONFIGURE, MISSING, TAG, imitate_model_runner
from tests.models.stand_in import Response, completion, lines


@pytest.fixture
def runner(server, monkeypatch):
    monkeypatch.setenv("DMR_BASE_URL", f"{server.url}/engines/v1")
    return imitate_model_runner(server, lambda request: completion("hi"))


@pytest.fixture
def model(open_model, runner):
    return lambda name="smollm2", **options: open_model(
        f"docker-model-runner:{name}", max_retries=0, options={"docker-model-runner": options}
    )


def test_a_short_name_is_found(model, health):
    assert model().complete("x").text == "hi"
    assert model("").complete("x").model == TAG
    assert health("docker-model-runner:smollm2").ok
    assert health("docker-model-runner:smollm2:1B").fix == "Run: docker model pull smollm2:1B"


@pytest.mark.parametrize(
    ("response", "kind", "words"),
    [
        (MISSING, ServiceError, "model not found. Run: docker model pull smollm2"),
        (Response("backend not installed\n", 412), ServiceError, "install-runner"),
        (Response("unable to load runner\n", 500), TransientError, "unable to load runner"),
        (Response("request too large\n", 400), ContextOverflowError, "context_tokens"),
    ],
)
def test_plain_text_errors(runner, model, response, kind, words):
    runner.on(CHAT, response)
    with pytest.raises(kind, match=words):
        model().complete("x")


def posts(runner):
    return [request.path for request in runner.requests if request.method == "POST"]


def test_the_context_size_is_set_once_and_other_settings_stay(runner, model):
    own = {"runtime-flags": ["--threads", "2"], "llamacpp": {"reasoning-budget": 0}}
    runner.settings = dict(own)
    model().complete("x")
    for _ in range(2):
        model(context_tokens=16384).complete("x")
    assert runner.settings == {**own, "context-size": 16384}
    assert posts(runner) == [CHAT, CONFIGURE, CHAT, CHAT]


def test_settings_that_cannot_be_read_are_not_replaced(runner, model, heard):
    runner.on(CONFIGURE, Response("not found\n", 404))
    assert model(context_tokens=16384).complete("x").text == "hi"
    assert posts(runner) == [CHAT]
    assert "docker model configure --context-size 16384 smollm2" in heard.warnings[0]


def test_a_model_in_use_keeps_its_context_and_says_so(runner, model, heard):
    runner.on(CONFIGURE, Response([]), Response("runner already active", 409))
    assert model(context_tokens=16384).complete("x").text == "hi"
    assert "docker model unload smollm2" in heard.warnings[0]


def test_prompts_are_sized_by_the_context_on_the_server(runner, client):
    runner.settings = {"context-size": 3000}
    assert client("docker-model-runner:smollm2").prompt_characters() == 3000


def test_a_tag_is_healthy_only_in_the_case_that_the_server_answers_to(runner, health):
    assert health("docker-model-runner:SmolLM2:135M").ok
    assert not health("docker-model-runner:smollm2:135m").ok


def test_pulling(runner, model, heard):
    step = {"type": "progress", "total": 50, "layer": {"id": "a", "size": 20, "current": 5}}
    runner.on(CHAT, MISSING, MISSING, completion("hi"))
    runner.on(
        "/models/create",
        lines({"type": "error", "message": "denied"}),
        lines(step, {"type": "warning", "message": "old format"}, {"type": "success"}),
    )
    with pytest.raises(ServiceError, match="could not pull smollm2: denied"):
        model(pull=True).complete("x")
    assert model(pull=True).complete("x").text == "hi"
    assert runner.bodies("/models/create")[-1] == {"from": "smollm2"}
    assert (heard.progress[-1], heard.warnings) == (("Pulling smollm2", 5, 50), ["old format"])


@pytest.mark.parametrize(
    ("address", "parts"),
    [
        ("h.test:1", ("http://h.test:1", "/engines")),
        ("http://h.test/engines/v1/", ("http://h.test", "/engines")),
        ("http://h.test/v1", ("http://h.test", "/engines")),
        ("http://h.test/dmr/engines/llama.cpp/v1", ("http://h.test/dmr", "/engines/llama.cpp")),
    ],
)
def test_addresses(address, parts):
    assert split_url(address) == parts


def test_names():
    assert (
        full_name("docker.io/ai/gpt-oss:20B")
        == full_name("GPT-oss:20B")
        != full_name("gpt-oss:20b")
    )
    assert full_name("hf.co/A/B") == full_name("huggingface.co/a/b:latest")
    assert full_name("registry.test:5000/m") == "registry.test:5000/m:latest"
