import contextlib
from pathlib import Path

import pytest

import sandsmith
from sandsmith.app.application import Runtime
from sandsmith.core.config.loading import validate
from sandsmith.core.config.schema import Config
from sandsmith.core.events import Notice, Progress, listening
from tests.models.stand_in import StandIn


@pytest.fixture
def server():
    with contextlib.closing(StandIn()) as stand_in:
        yield stand_in


@pytest.fixture
def other_server():
    with contextlib.closing(StandIn()) as stand_in:
        yield stand_in


@pytest.fixture
def open_model():
    """Open a model under the default configuration, and close it after the test."""
    with sandsmith.Sandsmith({}) as app:
        yield app.open_model


@pytest.fixture
def runtime():
    """Build a runtime from the keys of the `llm` section."""
    with contextlib.ExitStack() as stack:
        yield lambda **llm: stack.enter_context(
            contextlib.closing(Runtime(validate(Config, {"llm": llm})))
        )


@pytest.fixture
def health(runtime):
    """Return what `doctor` is told about one model."""

    def check(name, **llm):
        made = runtime(models={"reasoning": name}, **llm)
        client = made.loop.call(made.models.for_role("reasoning"))
        return made.loop.call(client.check())[0][1]

    return check


class _Blocking:
    def __init__(self, client, loop):
        self._client, self._loop = client, loop

    def __getattr__(self, name):
        method = getattr(self._client, name)
        return lambda *given, **named: self._loop.call(method(*given, **named))


@pytest.fixture
def client(runtime):
    """Return the client that a workflow gets for a model, with methods that block."""

    def make(name, **llm):
        made = runtime(models={"reasoning": name}, **llm)
        return _Blocking(made.loop.call(made.models.for_role("reasoning")), made.loop)

    return make


class Heard(list):
    @property
    def warnings(self):
        return [event.message for event in self if isinstance(event, Notice)]

    @property
    def progress(self):
        return [(e.task, e.done, e.total) for e in self if isinstance(e, Progress)]


@pytest.fixture
def heard():
    events = Heard()
    with listening(events.append):
        yield events


@pytest.fixture(scope="session")
def tiny_folder(tmp_path_factory):
    from tests.models import tiny_model

    return tiny_model.write(tmp_path_factory.mktemp("tiny"), "llama")


@pytest.fixture(scope="session")
def tiny_gguf(tiny_folder, tmp_path_factory):
    from sandsmith.models.embedded.convert import convert

    file = tmp_path_factory.mktemp("gguf") / "tiny.gguf"
    convert(tiny_folder, file, lambda done, total: None)
    return file


@pytest.fixture(scope="session")
def small_folder():
    """The smallest real chat model, downloaded."""
    from huggingface_hub import snapshot_download

    patterns = ["*.json", "*.safetensors"]
    return Path(snapshot_download("HuggingFaceTB/SmolLM2-135M-Instruct", allow_patterns=patterns))
