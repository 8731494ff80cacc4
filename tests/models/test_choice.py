"""Which provider a name, a configuration or no configuration leads to."""

import pytest

from sandsmith.core import ConfigError
from tests.models.docker_stand_in import TAG, imitate_model_runner
from tests.models.stand_in import Response


@pytest.fixture
def chosen(runtime):
    def choose(role="reasoning", **llm):
        made = runtime(**llm)
        return made.loop.call(made.models.for_role(role)).models

    return choose


@pytest.fixture
def ollama(server, monkeypatch):
    def holding(*models):
        def show(request):
            chats = request.body["model"] != "minilm"
            return Response({"capabilities": ["completion" if chats else "embedding"]})

        listing = [{"name": m} if isinstance(m, str) else m for m in models]
        server.on("/api/tags", Response({"models": listing})).on("/api/show", show)

    monkeypatch.setenv("OLLAMA_HOST", server.url)
    return holding


def test_with_no_server_the_embedded_model_is_used_even_beside_cloud_keys(chosen, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    assert chosen()[0].name == "embedded"


def test_ollama_is_preferred_and_then_docker(chosen, ollama, other_server, monkeypatch):
    monkeypatch.setenv("DMR_BASE_URL", imitate_model_runner(other_server, None).url)
    ollama("minilm", "llama3:8b")
    assert chosen()[0].name == "ollama:llama3:8b"
    ollama("llama3:8b", "qwen2.5-coder:7b")
    assert chosen()[0].name == "ollama:qwen2.5-coder:7b"
    ollama("minilm")
    assert chosen()[0].name == f"docker-model-runner:{TAG}"


def test_cloud_models_in_a_local_ollama_are_passed_over(chosen, ollama):
    ollama("gpt-oss:120b-cloud", "glm:cloud", {"name": "copy", "remote_host": "https://c.test"})
    assert chosen()[0].name == "embedded"


def test_a_server_elsewhere_is_not_asked(chosen, ollama, server, monkeypatch):
    monkeypatch.setattr("sandsmith.models.model_server.is_local", lambda url: False)
    ollama("llama3:8b")
    assert chosen()[0].name == "embedded"
    assert not server.requests


@pytest.mark.parametrize("body", ["<html>", "[1]", '{"models": [1]}', "null"])
def test_something_else_on_the_port_is_passed_over(chosen, server, monkeypatch, body):
    server.on("/api/tags", Response(body)).on("/models", Response(body))
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    monkeypatch.setenv("DMR_BASE_URL", server.url)
    assert chosen()[0].name == "embedded"


@pytest.mark.parametrize(
    ("name", "base_url", "kind", "model"),
    [
        ("deepseek-r1:70b", "http://h.test:11434/v1", "Ollama", "deepseek-r1:70b"),
        ("ai/gpt-oss:20B", "http://h.test:12434/engines/v1", "DockerModelRunner", "ai/gpt-oss:20B"),
        ("qwen:7b", "http://h.test:8080/v1", "OpenAICompatible", "qwen:7b"),
        ("anthropic:claude", None, "LangChainChat", "anthropic:claude"),
        ("langchain:litellm:m", None, "LangChainChat", "litellm:m"),
    ],
)
def test_names_lead_to_providers(chosen, name, base_url, kind, model):
    provider = chosen(models={"coding": name}, base_url=base_url)[0].provider
    assert (type(provider).__name__, provider.spec.name) == (kind, model)


def test_a_hosted_fallback_does_not_get_the_local_address(chosen):
    models = chosen(models={"reasoning": ["m", "openai:m"]}, base_url="http://h.test/v1")
    assert [model.provider.spec.base_url for model in models] == ["http://h.test/v1", None]
    models = chosen(models={"reasoning": ["ollama:m", "anthropic:m"]}, base_url="http://h.test")
    assert [model.provider.spec.base_url for model in models] == ["http://h.test", None]


def test_roles_that_name_one_model_share_it(runtime):
    made = runtime(models={"reasoning": "embedded", "coding": ["scripted", "embedded"]})
    reasoning, coding = (made.loop.call(made.models.for_role(r)) for r in ("reasoning", "coding"))
    assert reasoning.models[0] is coding.models[1]


@pytest.mark.parametrize(
    ("llm", "words"),
    [
        ({"models": {"coding": "olama:m"}}, "Did you mean 'ollama:m'"),
        ({"options": {"olama": {}}}, "Did you mean 'ollama'"),
        ({"options": {"embedded": {"thread": 1}}}, "Did you mean 'threads'"),
        ({"options": {"ollama": {"parameters": {"num_ctx": 1}}}}, "context_tokens"),
    ],
)
def test_mistakes_are_explained(chosen, llm, words):
    with pytest.raises(ConfigError, match=words):
        chosen(**llm)


def test_on_windows_the_embedded_model_refuses_before_it_downloads(runtime, monkeypatch):
    made = runtime(models={"reasoning": "embedded"})
    client = made.loop.call(made.models.for_role("reasoning"))
    monkeypatch.delattr("socket.AF_UNIX")
    monkeypatch.delattr("sandsmith.models.embedded.child.Child.start")
    for call in (client.complete("x"), made.models.pull()):
        with pytest.raises(ConfigError, match=r"not run on Windows\. Install Ollama"):
            made.loop.call(call)
    assert not made.loop.call(client.check())[0][1].ok
