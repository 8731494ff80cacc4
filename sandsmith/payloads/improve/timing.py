"""Measures the time and memory that two versions need for the same calls."""

from __future__ import annotations

import gc
import pickle
import statistics
import sys
import time
import tracemalloc
from collections.abc import Sequence
from typing import Any

from sandsmith.payloads.improve.observation import finish
from sandsmith.payloads.improve.workers import MODULE, Died, Version, run_module

_SAMPLE_SECONDS = 0.008
_ROUNDS = (7, 15)
_BUDGET_SECONDS = 4


def measure(
    versions: Sequence[tuple[Version, str]], calls: list[bytes], noise: float, seconds: float
) -> dict[str, Any] | None:
    """Time the old and the new in turns, so that a busy machine slows both."""
    samples: tuple[list[float], list[float]] = ([], [])
    began = time.monotonic()
    try:
        for done in range(1, _ROUNDS[1] + 1):
            for side in (0, 1) if done % 2 else (1, 0):
                version, code = versions[side]
                samples[side].append(version.ask(_time, code, calls, seconds=seconds, last=True))
            speed = verdict(*samples, noise)
            late = done >= 3 and time.monotonic() - began > _BUDGET_SECONDS
            if late or (done >= _ROUNDS[0] and speed == "same"):
                break
    except Died:
        return None
    peaks: list[int | None] = []
    for version, code in versions:
        try:
            peaks.append(version.ask(_peak, code, calls, seconds=seconds, last=True))
        except Died:  # tracing is several times slower
            peaks.append(None)
    return {
        "speed": speed,
        "calls": len(calls),
        "before": {"seconds": min(samples[0]), "peak_bytes": peaks[0]},
        "after": {"seconds": min(samples[1]), "peak_bytes": peaks[1]},
    }


def verdict(old: Sequence[float], new: Sequence[float], noise: float) -> str:
    """One is slower if even its best time is beyond the other's best and its usual time."""

    def behind(one: Sequence[float], other: Sequence[float]) -> bool:
        return min(one) > max(min(other) * (1 + noise), statistics.median(other))

    return "slower" if behind(new, old) else "faster" if behind(old, new) else "same"


def _time(entry: str, code: str, calls: list[bytes]) -> float:
    """Return the best of some passes. Each loads the code anew, so that no cache is warm."""
    best, began = float("inf"), time.perf_counter()
    gc.disable()
    while time.perf_counter() - began < _SAMPLE_SECONDS or best == float("inf"):
        function = getattr(run_module(MODULE, code), entry)
        fresh = [pickle.loads(call) for call in calls]
        start = time.perf_counter()
        for call in fresh:
            finish(function, call)
        best = min(best, time.perf_counter() - start)
    return best


def _peak(entry: str, code: str, calls: list[bytes]) -> int:
    run_module(MODULE, code)
    function, peak = getattr(sys.modules[MODULE], entry), 0
    for packed in calls:
        call = pickle.loads(packed)
        tracemalloc.start()
        finish(function, call)
        peak = max(peak, tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    return peak
