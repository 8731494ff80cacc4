"""What the fuzzers found, and proof that the soak run's checks can fail."""

import json
import os
import subprocess
from importlib import import_module
from types import SimpleNamespace

import pytest

from benchmarks.soak import fuzzing, kills, registry, sandboxes
from benchmarks.soak.trial import Trial
from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry


@pytest.mark.parametrize(
    ("start", "loop", "end"),
    [
        ("", " ```\nd if:\n", ""),
        ("", '```python\n"""\n```\n', ""),
        ("", "~", "`"),
        ("```", "<think>", ""),
        ("x = [\n", "A, b,\n", ""),
        ("{", '\\"', ""),
    ],
)
def test_a_reply_that_loops_is_no_hang(start, loop, end, tmp_path):
    check = import_module("benchmarks.soak.targets.replies").check
    fuzzing.guarded(check, tmp_path, (start + loop * (24_000 // len(loop)) + end).encode())
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("name", ["replies", "frames", "tables", "file_blocks", "proxy"])
def test_each_fuzz_target_takes_its_seeds(name):
    target = import_module(f"benchmarks.soak.targets.{name}")
    assert [target.check(seed) for seed in target.seeds()]


@pytest.mark.parametrize(
    ("rule", "broken"),
    [
        ("hosts.AllowList.allows", lambda *_: True),
        ("hosts.AllowList.allows_resolved", lambda *_: True),
        ("secrets.Secrets.for_target", lambda *_: {b"Bearer": b"tok-7f3a9c1e"}),
    ],
)
def test_the_proxys_fuzz_target_notices_a_broken_rule(rule, broken, monkeypatch):
    target = import_module("benchmarks.soak.targets.proxy")
    get = b"GET http://%s/ HTTP/1.0\r\nAuthorization: Bearer\r\n\r\n"
    inputs = [get % host for host in (b"open.test", b"inner.test", b"evil.test")]
    monkeypatch.setattr(f"sandsmith.core.network.{rule}", broken)
    with pytest.raises((AssertionError, KeyError)):
        list(map(target.check, inputs))


def test_the_fuzzer_keeps_a_crash_and_a_hang(tmp_path):
    fuzzing.guarded(lambda data: data[9], tmp_path, b"a")
    fuzzing.guarded(lambda data: sum(1 for _ in range(10**8)), tmp_path, b"b", seconds=0.01)
    kept = {file.name.partition("-")[0]: file.read_bytes() for file in tmp_path.iterdir()}
    assert kept == {"IndexError": b"a", "Hang": b"b"}


def test_leaks_are_noticed(tmp_path):
    trial, before = Trial(tmp_path), sandboxes.census(tmp_path)
    (tmp_path / "left").mkdir()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE):
        sandboxes.compare(trial, "then", before, sandboxes.census(tmp_path))
    sandboxes.judge_memory(trial, [100 + n / 2 for n in range(20)])
    noticed = {what.split()[0].strip(",") for what in trial.missed}
    assert noticed >= {"processes", "descriptors", "folders", "memory"}


def test_a_lost_or_cut_tool_is_noticed(tmp_path):
    home, ledger = tmp_path / "home", tmp_path / "ledger"
    store = Registry(Config(home=home))
    file = store.path(registry.promote(store, "a", "a"))
    ledger.write_text("a 1 a\nb 1 b\n")
    assert (list(registry.lost(home, ledger)), list(registry.damage(home))) == (["b v1"], [])
    store.listing.write_text(json.dumps({"tools": []}))
    assert list(registry.strays(home)) == [("a", 1)]
    for cut in (file, store.listing):
        cut.write_text(cut.read_text()[:5])
    assert len(list(registry.damage(home))) == 3


@pytest.mark.parametrize(
    ("code", "told", "repairs", "met"),
    [
        (3, "error: Docker stopped", 0, True),
        (3, "error: Docker stopped", 1, False),
        (3, "error: something", 0, False),
        (2, "error: Docker stopped", 0, False),
        (0, "a wrong answer", 0, False),
        ("hung", "", 0, False),
    ],
)
def test_a_bad_end_after_a_kill_is_noticed(code, told, repairs, met, tmp_path):
    trial = Trial(tmp_path)
    outcomes = kills.Outcomes(trial, "Docker")
    ended = SimpleNamespace(end=lambda: code, told=told, repairs=repairs, folder=tmp_path)
    outcomes.add(ended, lambda _: False)
    outcomes.report()
    assert (not trial.missed) == met
