"""Looks for the smallest input on which two versions differ."""

from __future__ import annotations

import contextlib
import itertools
import pickle
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sandsmith.payloads.improve.outcomes import (
    Call,
    Observation,
    difference,
    observe,
    opaque,
    written,
)
from sandsmith.payloads.improve.workers import Died, Version

if TYPE_CHECKING:
    from sandsmith.payloads.improve.inputs import Inputs

CALL_SECONDS = 0.1  # of processor time, for a generated input
_MOST_SKIPS = 3
_SIZES = (150, 1500)
_WORKLOAD_SECONDS = 0.05


class _Differs(Exception):
    pass


def outcome(version: Version, packed: bytes, seconds: float, confined: bool) -> Observation:
    try:
        found: Observation = version.ask(observe, packed, confined, seconds=seconds)
    except Died as death:
        return Observation("stopped", str(death))
    return found


class Comparison:
    """Gives both versions the same calls, in the same order.

    Attributes:
        compared: How many distinct calls the old version finished.
        returned: On how many of those it raised nothing.
        skipped: How many it did not finish, for want of time, memory or stack.
        smallest: The shortest call found on which they differ, and what each did.
        opaque: The type of something returned whose content cannot be compared.
    """

    def __init__(self, old: Version, new: Version, entry: str) -> None:
        self._old, self._new, self._entry = old, new, entry
        self._differed: dict[bytes, bool] = {}
        self._timed: dict[bytes, float] = {}
        self.compared = self.returned = self.skipped = 0
        self.smallest: dict[str, str] | None = None
        self.opaque: str | None = None

    def differs(self, call: Call, seconds: float | None = None, *, valid: bool = True) -> bool:
        """Compare one call. Unless it is known to be `valid`, the old version may turn it down."""
        packed = pickle.dumps(call)
        if packed not in self._differed:
            found = self._compare(packed, seconds, valid)
            self._differed[packed] = found is not None
            if found:
                shown = {"call": written(self._entry, call), "before": found[0], "after": found[1]}
                if not self.smallest or _size(shown["call"]) <= _size(self.smallest["call"]):
                    self.smallest = shown
        return self._differed[packed]

    def _compare(self, packed: bytes, seconds: float | None, valid: bool) -> tuple[str, str] | None:
        old = outcome(self._old, packed, seconds or CALL_SECONDS, not seconds)
        if old.ending in ("stopped", "exhausted"):
            self.skipped += 1
            return None
        if old.ending == "raised" and not valid:
            return None
        new = outcome(self._new, packed, seconds or CALL_SECONDS + 20 * old.seconds, not seconds)
        if new.ending == "stopped" and not (seconds or self.smallest):
            new = outcome(self._new, packed, 1 + 20 * old.seconds, True)
        self.compared += 1
        self.returned += old.ending == "returned"
        self.opaque = self.opaque or opaque(old.value)
        if old.ending == new.ending == "returned":
            self._timed[packed] = old.seconds + new.seconds
        return difference(old, new)

    def search(self, inputs: Inputs, examples: int, seconds: float) -> None:
        """Try generated calls, from small to large, until they differ or the time is up."""
        from sandsmith.payloads.improve.inputs import REACHES, Enough, enlarged

        skips, deadline = 0, 0.0
        from_tests = self.smallest

        def probe(call: Call) -> None:
            nonlocal deadline
            # The clock starts here, since on a busy machine hypothesis can take all of it to start.
            deadline = deadline or time.monotonic() + seconds / len(REACHES)
            shrinking = self.smallest is not from_tests
            if time.monotonic() > deadline or (self.skipped >= skips and not shrinking):
                raise Enough
            if self.differs(call, valid=not inputs.guessed):
                raise _Differs

        for reach in REACHES:
            skips, deadline = self.skipped + _MOST_SKIPS, 0.0
            with contextlib.suppress(_Differs):
                inputs.search(reach, max(1, examples // len(REACHES)), probe)
            if self.smallest:
                break
        pool = [pickle.loads(packed) for packed in self._timed]
        # These are tried even after a difference, since the timing needs large calls.
        for size, distinct in itertools.product(_SIZES, (False, True)):
            known, call = self.smallest is not None, enlarged(pool, size, distinct)
            if call and self.differs(call, valid=False) and not known:
                self._trim(pool, size, distinct)

    def _trim(self, pool: Sequence[Call], size: int, distinct: bool) -> None:
        from sandsmith.payloads.improve.inputs import enlarged

        fine = 0
        while size - fine > 1:
            middle = (size + fine) // 2
            call = enlarged(pool, middle, distinct)
            differs = call is not None and self.differs(call, valid=False)
            fine, size = (fine, middle) if differs else (middle, size)

    def workload(self) -> list[bytes]:
        """Return calls that both finished: the first few, and as many heavy ones as time allows."""
        heaviest = sorted(self._timed, key=self._timed.__getitem__, reverse=True)
        chosen: dict[bytes, Any] = dict.fromkeys(heaviest[:1])
        left = _WORKLOAD_SECONDS
        for packed in [*heaviest[1:20], *list(self._timed)[:30]]:
            if self._timed[packed] <= left:
                chosen[packed] = None
                left -= self._timed[packed]
        return list(chosen)


def _size(call: str) -> tuple[int, int]:
    """A call that is shown cut short is longer than any that is shown whole."""
    return " characters)" in call, len(call)
