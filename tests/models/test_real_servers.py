"""Every provider on a real model: SmolLM2-135M in the embedded engine, llama-server and Ollama.

`ollama` and `llama-server` must be on PATH. `.ci/models.sh` installs them.
"""

import contextlib
import os
import socket
import subprocess
import time

import httpx
import pytest

from sandsmith.conformance_tests import ModelProviderSuite
from sandsmith.core import ContextOverflowError, ModelSpec, ReplyError, ServiceError
from sandsmith.models.docker_model_runner import DockerModelRunner
from sandsmith.models.embedded.convert import convert
from sandsmith.models.embedded.provider import Embedded
from sandsmith.models.langchain_chat import LangChainChat
from sandsmith.models.ollama import Ollama
from sandsmith.models.openai_compatible import OpenAICompatible
from tests.models.docker_stand_in import imitate_model_runner
from tests.models.stand_in import Response, StandIn

pytestmark = pytest.mark.real_model

# Two threads wait for each other for a long time when other work shares the cores.
ONE_THREAD = {"parameters": {"num_thread": 1}}
CHATML = (
    "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}"
    "<|im_start|>assistant\n"
)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, ready_url, log, env=None):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
    try:
        deadline = time.monotonic() + 120
        while True:
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(httpx.TransportError):
                if httpx.get(ready_url, trust_env=False, verify=False).is_success:
                    break
            time.sleep(0.1)
        yield
    finally:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(20)
        process.kill()
        process.wait()


@pytest.fixture(scope="module")
def gguf(small_folder, tmp_path_factory):
    file = tmp_path_factory.mktemp("real") / "smollm2.gguf"
    convert(small_folder, file, lambda done, total: None)
    yield file
    file.unlink()


@pytest.fixture(scope="module")
def llama_server(gguf):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = ["llama-server", "-m", gguf, "--port", str(port), "-c", "2048", "-np", "1", "-t", "1"]
    with serving(command, f"{url}/health", gguf.with_name("llama-server.log")):
        yield url


@pytest.fixture(scope="module")
def ollama(gguf, closed_url):
    url = f"http://127.0.0.1:{free_port()}"
    folder = gguf.parent
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "OLLAMA_HOST": url,
        "OLLAMA_NO_CLOUD": "1",
        "HTTPS_PROXY": closed_url,  # so that it can reach no registry
    }
    (folder / "Modelfile").write_text(f'FROM {gguf}\nTEMPLATE """{CHATML}"""\n')
    with serving(["ollama", "serve"], url, folder / "ollama.log", env):
        create = ["ollama", "create", "smol", "-f", folder / "Modelfile"]
        subprocess.run(create, env=env, check=True, capture_output=True)
        yield url


@pytest.fixture(scope="module")
def model_runner(llama_server):
    def forward(request):
        url = f"{llama_server}/v1/chat/completions"
        reply = client.send(client.build_request("POST", url, json=request.body), stream=True)

        def chunks():
            with contextlib.closing(reply):
                yield from reply.iter_bytes()

        return Response(chunks(), reply.status_code)

    with (
        httpx.Client(trust_env=False, timeout=120, headers={"Connection": "close"}) as client,
        contextlib.closing(StandIn()) as server,
    ):
        yield imitate_model_runner(server, forward).url


class RealSuite(ModelProviderSuite):
    __test__ = False
    unverifiable = ()

    def __init_subclass__(cls):
        super().__init_subclass__()
        cls.__test__ = True


class TestEmbedded(RealSuite):
    unverifiable = (
        "busy_services_raise_transient_errors",
        "lasting_failures_are_not_transient",
        "a_dead_service_is_reported",
        "a_silent_service_times_out",
    )

    @pytest.fixture(scope="class")
    @staticmethod
    def provider(gguf):
        return Embedded(Embedded.Options(threads=1), ModelSpec(name=str(gguf), workdir=gguf.parent))


class TestOpenAICompatible(RealSuite):
    @pytest.fixture
    def provider(self, llama_server, tmp_path):
        spec = ModelSpec(name="smol", workdir=tmp_path, base_url=f"{llama_server}/v1")
        return OpenAICompatible(OpenAICompatible.Options(), spec)


class TestDockerModelRunner(RealSuite):
    @pytest.fixture
    def provider(self, model_runner, tmp_path):
        spec = ModelSpec(name="ai/smollm2", workdir=tmp_path, base_url=model_runner)
        return DockerModelRunner(DockerModelRunner.Options(), spec)


class TestLangChainOpenAI(RealSuite):
    @pytest.fixture
    def provider(self, llama_server, tmp_path, monkeypatch):
        monkeypatch.setenv("OPENAI_API_KEY", "unused")
        spec = ModelSpec(name="openai:smol", workdir=tmp_path, base_url=f"{llama_server}/v1")
        return LangChainChat(LangChainChat.Options(), spec)


class TestOllama(RealSuite):
    @pytest.fixture
    def provider(self, ollama, tmp_path):
        spec = ModelSpec(name="smol", workdir=tmp_path, base_url=ollama)
        return Ollama(Ollama.Options(**ONE_THREAD), spec)


def test_a_running_ollama_is_found_and_answers(ollama, open_model, health, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama)
    model = open_model(options={"ollama": {**ONE_THREAD, "gpu_layers": 0}})
    reply = model.complete("What is the capital of France? Answer in one word.", max_tokens=60)
    assert (reply.model, "Paris" in reply.text) == ("smol:latest", True)
    assert "smol:latest is on the CPU" in health("ollama:smol").detail


def test_ollama_cuts_neither_prompt_nor_reply_in_silence(ollama, open_model):
    options = {"ollama": {**ONE_THREAD, "context_tokens": 256, "keep_alive": "1m"}}
    model = open_model("ollama:smol", base_url=ollama, options=options)
    with pytest.raises(ContextOverflowError, match="HTTP 400"):
        model.complete("1234567890" * 40)
    with pytest.raises(ReplyError, match="cut off"):
        model.complete("1234567890" * 22 + " Write a long story about a cat.")


def test_ollama_explains_a_missing_model_and_a_failed_pull(ollama, open_model, closed_url):
    with pytest.raises(ServiceError, match="ollama pull absent"):
        open_model("ollama:absent", base_url=ollama).complete("x")
    name = f"ollama:{closed_url.removeprefix('http://')}/library/absent"
    with pytest.raises(ServiceError, match=r"could not pull.*refused"):
        open_model(name, base_url=ollama, options={"ollama": {"pull": True}}).complete("x")


def test_ollama_on_the_generic_route_gets_a_warning(ollama, open_model, heard):
    with contextlib.suppress(ReplyError):
        open_model("openai-compatible:smol", base_url=ollama).complete("Hi", max_tokens=1)
    assert "silently cuts" in heard.warnings[0]
