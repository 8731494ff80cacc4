"""What a trial is given, and how it reports."""

import random
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class Trial:
    folder: Path
    scale: float = 1
    rng: random.Random = field(default_factory=random.Random)
    missed: list[str] = field(default_factory=list)

    def scaled(self, amount):
        return max(round(amount * self.scale), 1)

    def note(self, what, measured):
        print(f"        {what}: {measured}", flush=True)

    def expect(self, what, measured, met):
        print(f"{'  ok' if met else 'MISSED':<8}{what}: {measured}", flush=True)
        self.missed += [] if met else [what]

    def expect_none(self, what, found):
        found = list(found)
        examples = "".join(f"\n          {item}" for item in found[:8])
        self.expect(what, f"{len(found)}{examples}", not found)
