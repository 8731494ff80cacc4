"""Gives two versions the same calls, and keeps account of what those showed."""

from __future__ import annotations

import pickle

from sandsmith.payloads.improve.branches import Branches, taken_since_asked
from sandsmith.payloads.improve.observation import Observation, difference, observed
from sandsmith.payloads.improve.values import Call, opaque, written
from sandsmith.payloads.improve.workers import Version

CALL_SECONDS = 0.1  # of processor time, for a generated input
_WORKLOAD_SECONDS = 0.05


class Comparison:
    """Both versions, each loaded with markers on its branches.

    Attributes:
        skipped: How many calls the old version did not finish, for want of time, memory or stack.
        calls: The calls that were compared, and `timed` those on which both returned.
        results: What the old version returned on them, in words.
        novel: The calls that took a branch which no call before them had.
        smallest: The shortest call found on which they differ, and what each did.
        unseen: Something that a version did, which cannot be compared.
    """

    def __init__(self, old: str, new: str, entry: str, seconds: float, *, masks: bool) -> None:
        self._entry = entry
        self._branches = (Branches(old, masks=masks), Branches(new, masks=masks))
        self.old = Version(self._branches[0].load, entry, seconds)
        self.new = Version(self._branches[1].load, entry, seconds)
        for version, branches in zip((self.old, self.new), self._branches, strict=True):
            if not version.error:  # some functions run as the code is loaded
                branches.add(version.ask(taken_since_asked, seconds=seconds))
        self._differed: dict[bytes, bool] = {}
        self.calls: list[Call] = []
        self.timed: dict[bytes, float] = {}
        self.results: set[str] = set()
        self.novel: list[Call] = []
        self.skipped = 0
        self.smallest: dict[str, str] | None = None
        self.unseen: str | None = None

    def differs(
        self, call: Call, seconds: float | None = None, *, valid: bool = True, exact: bool = True
    ) -> bool:
        """Compare one call. Unless it is known to be `valid`, the old version may fail on it."""
        packed = pickle.dumps(call)
        if packed in self._differed:
            return self._differed[packed]
        self._differed[packed] = False
        old = observed(self.old, packed, seconds or CALL_SECONDS, confined=not seconds)
        if old.ending in ("stopped", "exhausted"):
            self.skipped += 1
            return False
        if old.ending == "raised" and not (valid or old.deliberate):
            return False
        new = observed(self.new, packed, (seconds or CALL_SECONDS) + 20 * old.seconds, not seconds)
        if new.ending == "stopped" and not (seconds or self.smallest):
            new = observed(self.new, packed, 1 + 20 * old.seconds, confined=True)
        self._record(call, packed, old, new)
        if found := difference(old, new, exact=exact):
            self._differed[packed] = True
            shown = written(self._entry, call)
            if not self.smallest or _size(shown) <= _size(self.smallest["call"]):
                self.smallest = {"call": shown, "before": found[0], "after": found[1]}
        return self._differed[packed]

    def _record(self, call: Call, packed: bytes, old: Observation, new: Observation) -> None:
        self.calls.append(call)
        # A call that crashed shows nothing of what the branches before the crash computed.
        news = [
            branches.add(seen.branches)
            for branches, seen in zip(self._branches, (old, new), strict=True)
            if old.ending == "returned" or old.deliberate or seen.deliberate
        ]
        if any(news):
            self.novel.append(call)
        if old.ending == "returned":
            self.results.add(old.words)
        if old.ending == new.ending == "returned":
            self.timed[packed] = old.seconds + new.seconds
        if kind := opaque(old.value):
            self.unseen = f"It returns a {kind}, which cannot be compared."
        if old.effects.outside or new.effects.outside:
            self.unseen = "It starts programs or uses the network, which cannot be compared."

    def returned_on(self, call: Call) -> bool:
        return pickle.dumps(call) in self.timed

    def coverage(self) -> tuple[int, list[str]]:
        """Return how many branches had to be taken, and a description of each that was not."""
        old, new = self._branches
        total, missed = 0, []
        for name, own, other in (("new", new, old), ("earlier", old, new)):
            due = own.due(other)
            total += len(due)
            untaken = [branch for number, branch in due.items() if number not in own.taken]
            missed += [
                f"In the {name} version, at line {branch.line}, {branch.complaint}."
                for branch in sorted(untaken, key=lambda branch: branch.line)
            ]
        return total, missed

    def workload(self, *, heaviest_only: bool) -> list[bytes]:
        """Return calls that both finished: the heaviest, and as many others as time allows."""
        heaviest = sorted(self.timed, key=self.timed.__getitem__, reverse=True)
        chosen, left = dict.fromkeys(heaviest[:1]), _WORKLOAD_SECONDS
        for packed in () if heaviest_only else [*heaviest[1:20], *list(self.timed)[:30]]:
            if self.timed[packed] <= left:
                chosen[packed] = None
                left -= self.timed[packed]
        return list(chosen)


def _size(call: str) -> tuple[bool, int]:
    """A call that is shown cut short is longer than any that is shown whole."""
    return " characters)" in call, len(call)
