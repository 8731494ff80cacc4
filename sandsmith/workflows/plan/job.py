"""Everything that is known about one run of `plan`. It is plain data."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from sandsmith.core.results import ErrorInfo
from sandsmith.workflows.job import BaseJob, PathText, Text
from sandsmith.workflows.repair import Draft, in_words


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class Request(BaseModel):
    """The graph's inputs."""

    task: Text = Field(default="", max_length=50_000)
    files: Annotated[list[PathText], BeforeValidator(_listed)] = []
    network: Literal["none", "all"] | None = None
    output_dir: PathText | None = None


class Cell(BaseModel):
    """Code that was run, and what it gave.

    Attributes:
        replay: The interpreter rests on it.
        undone: It failed, and the sandbox was put back as it had been.
    """

    code: str
    stdout: str = ""
    stderr: str = ""
    value: str | None = None
    displays: list[dict[str, Any]] = []
    error: ErrorInfo | None = None
    replay: bool = True
    undone: bool = False

    @property
    def output(self) -> str:
        shown = [str(bundle.get("text/plain", "")) for bundle in self.displays]
        pieces = [self.stdout.rstrip(), *shown, "" if self.value in shown else self.value]
        return "\n".join(filter(None, pieces))


class PlanStep(BaseModel):
    """One step. `replaced` is a step that a new plan made needless, before it was tried."""

    description: str
    status: Literal["pending", "done", "failed", "replaced"] = "pending"
    draft: Draft | None = None
    cells: list[Cell] = []

    @property
    def attempts(self) -> int:
        return self.draft.repairs + 1 if self.draft else 0

    @property
    def error(self) -> str | None:
        if self.draft is None or not self.draft.errors:
            return None
        return "\n".join(map(in_words, self.draft.errors))

    @property
    def output(self) -> str:
        return self.cells[-1].output if self.status == "done" else ""


class Job(BaseJob):
    """One run.

    Attributes:
        held: The step that is waiting for the interpreter to be rebuilt.
        hosts: What the sandbox may reach although `network` is `none`.
        inputs: The digest of each of the user's files, by its name in the workspace.
        previews: The first lines of each text file, and `tables` the tables of each other one.
        installed: The modules that steps have installed with pip.
        variables: The type of each of the interpreter's variables.
        made: The files that were copied out.
        unsupported: The numbers in the summary that no step produced.
    """

    request: Request
    held: Literal["", "execute", "collect"] = ""
    network: Literal["none", "all"] = "none"
    hosts: list[str] = Field(default_factory=list)
    folder: str = ""
    inputs: dict[str, str] = Field(default_factory=dict)
    previews: dict[str, str] = Field(default_factory=dict)
    tables: dict[str, list[str]] = Field(default_factory=dict)
    steps: list[PlanStep] = Field(default_factory=list)
    replans: int = 0
    installed: list[str] = Field(default_factory=list)
    variables: dict[str, str] = Field(default_factory=dict)
    made: list[str] = Field(default_factory=list)
    summary: str | None = None
    unsupported: list[str] = Field(default_factory=list)
    notebook: str | None = None

    @property
    def online(self) -> bool:
        """Whether steps can reach anything outside the sandbox."""
        return self.network == "all" or bool(self.hosts)

    @property
    def current(self) -> tuple[int, PlanStep]:
        return self.numbered("pending")[0]

    def numbered(self, *statuses: str) -> list[tuple[int, PlanStep]]:
        kept = enumerate((step for step in self.steps if step.status != "replaced"), 1)
        return [(n, step) for n, step in kept if not statuses or step.status in statuses]

    def replayed(self) -> list[tuple[int, Cell]]:
        """Return what rebuilds the interpreter. A failed attempt counts unless it was undone."""
        return [(n, cell) for n, step in self.numbered() for cell in step.cells if cell.replay]

    def outputs(self) -> dict[str, Any]:
        steps = [
            {
                "number": number,
                "description": step.description,
                "status": step.status,
                "attempts": step.attempts,
                "code": step.draft and step.draft.code,
                "output": step.output,
                "error": step.error,
            }
            for number, step in self.numbered()
        ]
        return {
            **super().outputs(),
            "summary": self.summary,
            "unsupported_numbers": self.unsupported,
            "steps": steps,
            "artifacts": self.made,
            "notebook": self.notebook,
        }
