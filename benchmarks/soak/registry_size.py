"""Look-ups in a registry of 10,000 tools, beside one of 100."""

import statistics
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

from benchmarks.soak.registry import code_of, promote
from sandsmith.core.config.schema import Config
from sandsmith.registry import Registry, ToolSpec
from sandsmith.registry.index import transaction

SMALL, LARGE, ROUNDS = 100, 10_000, 2000
LOOK_UPS = {
    "by signature": lambda registry, name: registry.matching(name),
    "by name": lambda registry, name: registry.get(name),
    "of a model's choice": lambda registry, name: registry.choice(name),
    "of a tool's runs": lambda registry, name: registry.runs(name),
}


def _filled(home, count):
    registry = Registry(Config(home=home))
    # One transaction, with no syncing and no listing, or this would take an hour.
    with (
        transaction(home / "registry/tools.index.sqlite", write=True) as index,
        mock.patch("sandsmith.registry.store.transaction", return_value=nullcontext(index)),
        mock.patch("os.fsync"),
        mock.patch.object(Registry, "_write_listing"),
    ):
        for name in map("tool_{}".format, range(count)):
            spec = ToolSpec(name=name, description="d", signature=name, operation="o")
            tool = registry.move(registry.draft(spec, code_of(name), "model:none", "q"), "active")
            registry.record_run(tool, Path(name))
            registry.remember(name, "chosen")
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
    for registry, size in zip(registries, sizes, strict=True):
        taken = [_seconds(promote, registry, n, n, clock=time.process_time) for n in "abcde"]
        trial.note(
            f"processor time of a promotion among {size:,}",
            f"{statistics.median(taken) * 1000:.0f} ms",
        )
