"""Everything that is known about one run of `build`. It is plain data."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from sandsmith.workflows.job import BaseJob, PathText, Text
from sandsmith.workflows.steps import Step

Phase = Literal["generate", "install", "build", "test", "passed"]
_PHASES: tuple[Phase, ...] = ("generate", "install", "build", "test", "passed")


class Request(BaseModel):
    """The graph's inputs."""

    spec: Text = Field(default="", max_length=50_000)
    project_dir: PathText | None = None
    kind: Text | None = None


class Entity(BaseModel):
    name: Text
    fields: list[Text] = []


class Contract(BaseModel):
    """The architecture that every file is written against."""

    name: Text = "project"
    summary: Text = ""
    layout: list[Text] = []
    entities: list[Entity] = []
    routes: list[Text] = []
    libraries: list[Text] = []


class Attempt(BaseModel):
    """One version of the project, how far it got, and what was then done about it.

    Attributes:
        reached: The phase that failed, or `passed`.
        commands: How many of that phase's commands passed.
        changed: The files that a reviewed fix then changed.
    """

    generation: int
    reached: Phase
    commands: int = 0
    errors: list[str] = []
    log: str | None = None
    action: Literal["mechanical", "fix", "regenerate", "give_up"] | None = None
    reason: str = ""
    changed: list[str] = []

    @property
    def progress(self) -> tuple[int, int, int]:
        return _PHASES.index(self.reached), self.commands, -len(self.errors)


class Job(BaseJob):
    """One run.

    Attributes:
        token: Marks the project's folder as this run's.
        registry: A registry was named, so the run must not go on with the public one.
        registries: The toolchain's default registries as `host:port`, if the kind names them.
        manifest: The purpose of each file to write.
        pending: The files of the manifest that have not been asked for.
        named: The files that the reasoning model wants patched.
        failure: The log of the command that last failed.
        best: The files of the attempt that got furthest.
        written: The digest of each file that this run has put in the project's folder.
    """

    request: Request
    kind: str = ""
    folder: str = ""
    token: str = ""
    registry: bool = False
    registries: list[str] | None = None
    generation: int = 1
    contract: Contract | None = None
    skeleton: dict[str, str] | None = None
    manifest: dict[str, str] = Field(default_factory=dict)
    pending: list[str] = Field(default_factory=list)
    files: dict[str, str] = Field(default_factory=dict)
    named: list[str] = Field(default_factory=list)
    failure: str = ""
    attempts: list[Attempt] = Field(default_factory=list)
    best: dict[str, str] = Field(default_factory=dict)
    written: dict[str, str] = Field(default_factory=dict)
    packages: dict[str, str] = Field(default_factory=dict)
    logs: str | None = None

    @property
    def recent(self) -> list[Attempt]:
        """The attempts of this generation."""
        return [attempt for attempt in self.attempts if attempt.generation == self.generation]

    @property
    def kept(self) -> int | None:
        """The number of the attempt that got furthest. Of equals, it is the latest."""
        ranked = [(attempt.progress, number) for number, attempt in enumerate(self.attempts, 1)]
        return max(ranked)[1] if ranked else None

    def count(self, action: str) -> int:
        return sum(attempt.action == action for attempt in self.recent)

    def record(self, reached: Phase, errors: list[str], **details: Any) -> None:
        attempt = Attempt(generation=self.generation, reached=reached, errors=errors, **details)
        self.attempts.append(attempt)
        if self.kept == len(self.attempts):
            self.best = dict(self.files)

    def outputs(self) -> dict[str, Any]:
        attempts = [
            {"number": number, **attempt.model_dump(exclude={"commands"})}
            for number, attempt in enumerate(self.attempts, 1)
        ]
        return {
            **super().outputs(),
            "project": self.folder if self.written else None,
            "files": sorted(self.written),
            "contract": self.contract and self.contract.model_dump(),
            "added_packages": self.packages,
            "attempts": attempts,
            "kept_attempt": self.kept,
            "logs": self.logs,
            "steps": [_row(step) for step in self.log if step.note],
        }


def _row(step: Step) -> dict[str, Any]:
    speed = step.output_tokens / step.seconds if step.output_tokens and step.seconds else None
    return {**step.model_dump(exclude={"warnings"}), "tokens_per_second": speed}
