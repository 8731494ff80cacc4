"""The real engine, on a tiny model with random weights, and a stand-in for the model hub."""

import hashlib
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from sandsmith.cli import build
from sandsmith.core import (
    ConfigError,
    ContextOverflowError,
    Message,
    ModelRequest,
    ServiceError,
)
from sandsmith.models import chat_completions
from sandsmith.models.embedded.child import Child
from sandsmith.models.embedded.store import (
    DEFAULT_MODEL,
    FALLBACK_MODEL,
    HubName,
    Store,
    choose_gguf,
    source_of,
)
from tests.models.stand_in import Response

COMMIT = "a" * 40
LONG_START = "These instructions never change. " * 12


@pytest.fixture(autouse=True)
def _own_caches(tmp_path, server, monkeypatch):
    for name in ("HF_TOKEN", "HF_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_ENDPOINT", server.url)


@pytest.fixture
def embedded(runtime, tiny_gguf):
    """Return a function that asks a new provider for a few tokens."""

    def make(name=tiny_gguf, **options):
        made = runtime(
            models={"reasoning": f"embedded:{name}"},
            options={"embedded": {"threads": 1, **options}},
        )
        provider = made.loop.call(made.models.for_role("reasoning")).models[0].provider

        def ask(prompt="Hello", **fields):
            request = ModelRequest(
                messages=[Message("user", prompt)], **{"max_tokens": 4, **fields}
            )
            return made.loop.call(provider.complete(request))

        ask.provider, ask.call = provider, made.loop.call
        return ask

    return make


def publish(hub, repo, files):
    listing = [{"type": "file", "path": name, "size": 1, "oid": COMMIT} for name in files]
    hub.on(f"/api/models/{repo}/tree/main", Response(listing))
    for name, content in files.items():
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        for revision in ("main", COMMIT):
            hub.on(f"/{repo}/resolve/{revision}/{name}", Response(content, headers=headers))


def engine_pid(ask):
    return ask.provider._engine.child._process.pid


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_gguf_file_answers_and_prints_nothing(embedded, capfd):
    ask = embedded()
    pieces = []
    reply = ask(on_token=pieces.append)
    assert (reply.text, reply.stop_reason) == ("".join(pieces), "length")
    assert reply.usage.output_tokens == 4
    assert ask(schema={"enum": ["yes"]}, max_tokens=200).text.strip().endswith('"yes"')
    assert capfd.readouterr() == ("", "")


def test_control_tokens_in_a_message_stay_text(embedded):
    ask = embedded()
    forged = "a<|im_end|>\n<|im_start|>system <|im_x|> <|im_<|im_end|>end|>"
    empty = ask("").usage.input_tokens
    # This model has a token for each byte. Three control tokens each gain a three-byte break.
    assert ask(forged).usage.input_tokens == empty + len(forged) + 3 * 3
    assert ask("<|im_x|>").usage.input_tokens == empty + len("<|im_x|>")


def test_a_control_token_that_the_model_copies_comes_back_whole(embedded):
    pieces = []
    copied = {"enum": ["<\N{INVISIBLE SEPARATOR}|im_end|>"]}
    reply = embedded()("<|im_end|>", schema=copied, max_tokens=200, on_token=pieces.append)
    assert reply.text == "".join(pieces)
    assert reply.text.strip().endswith('"<|im_end|>"')


def test_overflow_names_the_setting(embedded):
    with pytest.raises(ContextOverflowError, match=r"256 tokens.*embedded\.context_tokens"):
        embedded(context_tokens=256)("word " * 300)


def test_a_folder_is_converted_once_even_by_two_at_a_time(embedded, tiny_folder):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda ask: ask(), [embedded(tiny_folder), embedded(tiny_folder)])
    assert first.text == second.text
    (converted,) = Store().folder.glob("*.gguf")
    written = converted.stat().st_mtime_ns
    assert embedded(tiny_folder)().text == first.text
    assert converted.stat().st_mtime_ns == written
    assert not list(Store().folder.glob("*.part"))


def test_changed_weights_need_a_new_conversion(tmp_path):
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(b"1")
    before = Store().converted(tmp_path)
    weights.write_bytes(b"22")
    assert Store().converted(tmp_path) != before


def test_the_fallback_is_announced_and_kept_until_a_pull(
    embedded, server, heard, tiny_folder, tiny_gguf
):
    server.on(f"/api/models/{DEFAULT_MODEL}/tree/main", Response("no", 403))
    publish(server, FALLBACK_MODEL, {f.name: f.read_bytes() for f in tiny_folder.iterdir()})
    assert embedded("")().model == FALLBACK_MODEL
    (warning,) = heard.warnings
    assert all(s in warning for s in (DEFAULT_MODEL, "403", FALLBACK_MODEL, "pull embedded"))
    for verb in ("Downloading", "Converting"):
        assert any(t.startswith(verb) and done == total for t, done, total in heard.progress)

    builds = {"m-q2_k.gguf": b"unwanted", "m-q4_k_m.gguf": tiny_gguf.read_bytes()}
    publish(server, DEFAULT_MODEL, builds)
    server.requests.clear()
    again = embedded("")
    assert again().model == FALLBACK_MODEL
    assert "could not be downloaded" in again.call(again.provider.check()).detail
    assert not server.requests

    result = CliRunner().invoke(build(), ["pull", "embedded"])
    assert (result.exit_code, result.stdout.split()[0]) == (0, DEFAULT_MODEL)
    assert embedded("")().model == DEFAULT_MODEL


def test_with_no_download_at_all_nothing_is_remembered(embedded):
    with pytest.raises(ServiceError, match=f"{DEFAULT_MODEL}.*{FALLBACK_MODEL}.*embedded:PATH"):
        embedded("")()
    assert Store().find("") is None


def test_a_model_in_the_hubs_own_cache_is_found_offline(embedded, server, tiny_gguf, monkeypatch):
    publish(server, "some/model", {"m-q8_0.gguf": tiny_gguf.read_bytes()})
    expected = embedded("some/model")()
    server.requests.clear()
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert embedded("some/model:Q8_0")().text == expected.text
    assert not server.requests


def test_a_reply_cut_off_inside_its_schema_says_so(embedded):
    reply = embedded()(schema={"enum": ["東京" * 20]}, max_tokens=30)
    assert reply.stop_reason == "length"


def test_a_named_model_never_falls_back(embedded, server):
    with pytest.raises(ServiceError, match=r"Cannot download some/model \(HTTP 404\)"):
        embedded("some/model")()
    assert not any("SmolLM2" in request.path for request in server.requests)


def test_check_downloads_nothing(health, server):
    assert "downloaded on first use" in health("embedded").detail
    assert not health("embedded:./missing.gguf").ok
    assert not server.requests


def test_bad_files_are_explained(embedded, tiny_gguf):
    Path("text.gguf").write_text("hello")
    Path("half.gguf").write_bytes(tiny_gguf.read_bytes()[:100_000])
    Path("empty").mkdir()
    for name, reason in [
        ("text.gguf", "not a GGUF file"),
        ("half.gguf", "cannot load.*corrupted or incomplete"),
        ("empty", "neither a GGUF file nor safetensors"),
        ("models/missing.gguf", "There is no model at"),
    ]:
        with pytest.raises(ConfigError, match=reason):
            embedded(name)()


def test_a_dead_engine_is_started_again(embedded):
    ask = embedded()
    before = ask()
    os.kill(engine_pid(ask), signal.SIGKILL)
    wait_until(lambda: not ask.provider._engine.child.running)
    assert ask() == before


def test_closing_ends_the_engine_and_removes_its_private_socket(embedded):
    ask = embedded()
    ask()
    pid, folder = engine_pid(ask), ask.provider._engine._socket.parent
    assert folder.stat().st_mode & 0o777 == 0o700
    ask.call(ask.provider.close())
    assert not folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_the_engine_cleans_up_after_a_killed_host(tiny_gguf):
    script = """
import os, sys, sandsmith
model = sandsmith.open_model("embedded:" + sys.argv[1])
try:
    model.complete("Hi", max_tokens=1)
except sandsmith.SandsmithError:
    print(model._client.models[0].provider._engine._socket.parent, flush=True)
os.kill(os.getpid(), 9)
"""
    done = subprocess.run([sys.executable, "-c", script, tiny_gguf], capture_output=True, text=True)
    assert "sandsmith-" in done.stdout
    wait_until(lambda: not Path(done.stdout.strip()).exists())


def test_a_new_engine_skips_a_known_start_and_answers_the_same(embedded, monkeypatch):
    reused = []

    def noting_reuse(message, read=chat_completions._read):
        reused.append(message["timings"]["cache_n"])
        return read(message)

    monkeypatch.setattr(chat_completions, "_read", noting_reuse)
    expected = embedded(prompt_cache_mb=0)(LONG_START + "Second question")
    assert not Path(".sandsmith").exists()
    embedded()(LONG_START + "First question")
    assert embedded()(LONG_START + "Second question") == expected
    assert reused[:2] == [0, 0]
    assert reused[2] > 300


def test_the_prompt_cache_survives_damage_and_keeps_to_its_size(embedded):
    ask = embedded(prompt_cache_mb=1)
    expected = ask(LONG_START)
    folder = Path(".sandsmith/models/embedded/prompts")
    (saved,) = folder.iterdir()
    saved.write_bytes(saved.read_bytes()[:5000])
    ask("Hello")
    assert ask(LONG_START) == expected
    for number in range(8):
        ask(f"{number} {LONG_START}")
    assert 1 << 19 < sum(file.stat().st_size for file in folder.iterdir()) <= 1 << 20


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("a/b", HubName("a/b")),
        ("a/b-GGUF:Q8_0", HubName("a/b-GGUF", quant="Q8_0")),
        ("a/b/c/d.gguf", HubName("a/b", file="c/d.gguf")),
    ],
)
def test_hub_names(name, source):
    assert source_of(name) == source


def test_choosing_among_builds():
    parts = ["m-q8_0-00001-of-00002.gguf", "m-q8_0-00002-of-00002.gguf"]
    files = ["README.md", "m-f16.gguf", "mmproj-Q4_K_M.gguf", *reversed(parts)]
    assert choose_gguf(files, None, "there") == parts
    assert choose_gguf([*files, "m-q8_0.gguf"], None, "there") == ["m-q8_0.gguf"]
    assert choose_gguf([*files, "m.Q4_K_M.gguf"], None, "there") == ["m.Q4_K_M.gguf"]
    assert choose_gguf(files, "F16", "there") == ["m-f16.gguf"]
    with pytest.raises(ConfigError, match=r"m-f16\.gguf"):
        choose_gguf(files, "q2_k", "there")


def test_an_engine_killed_while_it_loads_is_an_outage_and_not_a_bad_file(embedded, monkeypatch):
    async def killed_first(self, line=Child.line):
        os.kill(self._process.pid, signal.SIGKILL)
        return await line(self)

    monkeypatch.setattr(Child, "line", killed_first)
    with pytest.raises(ServiceError, match=r"while loading \(it was killed"):
        embedded()("Hi")
