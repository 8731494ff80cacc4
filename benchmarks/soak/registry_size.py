"""Look-ups and promotions in a registry of 10,000 tools, beside one of 100."""

import statistics
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from benchmarks.soak.registry import code_of, promote
from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry, Tool, ToolSpec
from sandsmith.registry.index import transaction

SMALL, LARGE, ROUNDS = 100, 10_000, 2000
LOOK_UPS = {
    "by signature": lambda registry, name: registry.matching(name),
    "by name": lambda registry, name: registry.get(name),
    "of a model's choice": lambda registry, name: registry.choice(name),
    "of a tool's runs": lambda registry, name: registry.runs(name),
}


def _tool(name):
    spec = ToolSpec(name=name, description="d", signature=name, operation="o")
    facts = {"origin": "model:none", "question": "q", "created": "2026-01-01T00:00:00+00:00"}
    tool = Tool(name=name, version=1, status="active", spec=spec, code=code_of(name), **facts)
    return tool, tool.text().encode()


def _filled(home, count):
    registry, names = Registry(Config(home=home)), [f"tool_{n}" for n in range(count)]
    # One transaction, with no syncing, or this would take many minutes.
    with (
        transaction(home / "registry/tools.index.sqlite", write=True) as index,
        mock.patch("sandsmith.registry.store.transaction", return_value=nullcontext(index)),
        mock.patch("os.fsync"),
    ):
        tools = [_tool(name) for name in names]
        registry.add(tools)
        for tool, _ in tools:
            registry.record_run(tool, Path(tool.name))
            registry.remember(tool.name, "chosen")
    return registry


def _seconds(work, *arguments, clock=time.perf_counter):
    began = clock()
    assert work(*arguments)
    return clock() - began


def look_ups(trial):
    sizes = (SMALL, max(trial.scaled(LARGE), SMALL))
    registries = [_filled(trial.folder / str(n), size) for n, size in enumerate(sizes)]
    for what, look_up in LOOK_UPS.items():
        times = ([], [])
        for _ in range(ROUNDS):  # in turns, so that a busy moment slows both
            for registry, size, taken in zip(registries, sizes, times, strict=True):
                taken.append(_seconds(look_up, registry, f"tool_{trial.rng.randrange(size)}"))
        small, large = (statistics.median(taken) * 1000 for taken in times)
        measured = f"{small:.3f} ms, and {large:.3f} ms with {sizes[1]:,}: {large / small:.2f}x"
        trial.expect(f"look-up {what}", measured, large <= 2 * small)
    times = ([], [])
    for name in "abcdefghi":
        for registry, taken in zip(registries, times, strict=True):
            taken.append(_seconds(promote, registry, name, name, clock=time.process_time))
    small, large = (statistics.median(taken) * 1000 for taken in times)
    measured = f"{small:.0f} ms, and {large:.0f} ms with {sizes[1]:,}: {large / small:.1f}x"
    trial.expect("processor time of a promotion", measured, large <= 10 * small)
