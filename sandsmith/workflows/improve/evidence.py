"""What is known about a version, from running it. It is plain data, checked as it arrives."""

from typing import Literal

from pydantic import BaseModel, Field, computed_field


class Failure(BaseModel):
    name: str
    message: str


class Tests(BaseModel):
    """`unusable` says what is wrong with the test file itself."""

    passed: int = 0
    failed: int = 0
    failures: list[Failure] = []
    finished: bool = True
    unusable: str | None = None

    def __str__(self) -> str:
        return f"{self.passed} of {self.passed + self.failed} passed"


class Trial(BaseModel):
    """One version on its own: why it cannot run, or its tests, or else a sample call."""

    error: str | None = None
    tests: Tests | None = None
    sample: str | None = None

    @property
    def passed(self) -> int:
        return self.tests.passed if self.tests else 0

    @property
    def failures(self) -> list[str]:
        return [f"{f.name} failed:\n{f.message}" for f in self.tests.failures] if self.tests else []

    def __str__(self) -> str:
        return f"tests: {self.tests}" if self.tests else self.sample or "it loads"


class Difference(BaseModel):
    call: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.call} {self.before} before, and {self.after} after"


class Cost(BaseModel):
    seconds: float = Field(gt=0, allow_inf_nan=False)
    peak_bytes: int | None = None


class Timing(BaseModel):
    speed: Literal["faster", "same", "slower"]
    calls: int
    before: Cost
    after: Cost

    def __str__(self) -> str:
        ratio = self.after.seconds / self.before.seconds
        if self.speed == "same":
            return "the same speed, within noise"
        return f"{max(ratio, 1 / ratio):,.1f} times {self.speed}"


class Coverage(BaseModel):
    """How many of both versions' branches the compared inputs took."""

    taken: int
    total: int


class Comparison(BaseModel):
    """Two versions on the same inputs.

    Attributes:
        skipped: Inputs that the earlier version could not finish.
        gap: Why finding no difference would mean nothing.
        caveat: Why it means less than usual.
    """

    compared: int = 0
    skipped: int = 0
    branches: Coverage | None = None
    difference: Difference | None = None
    gap: str | None = None
    caveat: str | None = None
    timing: Timing | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def behaviour(self) -> Literal["same", "changed", "unknown"]:
        if self.difference:
            return "changed"
        return "unknown" if self.gap else "same"


def objections(trial: Trial, comparison: Comparison) -> list[str]:
    """Return every reason not to accept a version unseen."""
    found = []
    if trial.tests and trial.tests.failed:
        found.append(f"It fails {trial.tests.failed} of the tests.")
    if comparison.difference:
        found.append(f"It behaves differently: {comparison.difference}.")
    elif comparison.gap:
        found.append(f"Its behaviour is unchecked. {comparison.gap}")
    if comparison.timing and comparison.timing.speed == "slower":
        found.append(f"It is {comparison.timing}.")
    if not found and comparison.timing is None:
        found.append("It could not be timed.")
    return found
