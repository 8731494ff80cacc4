"""What `ask` returns."""

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True)
class ToolUse:
    """A tool, and the arguments that it was called with."""

    name: str
    version: int
    path: str
    parameters: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The outcome of a question.

    Attributes:
        status: `declined` means that the table cannot answer the question as it was put, and
            `failed` that no code passed its checks. `errors` says why.
        result: JSON data at full precision, when answered.
        method: What was computed and assumed, in plain words.
        trust: `recipe` is vetted code, under a reading that the model made or confirmed.
            `cross-checked` means that two different programs gave every figure on the whole file.
            `checked` passed the validators alone.
        reused: The tool existed before this question.
        artifacts: The paths of the charts that were drawn.
        usage: `model_calls`, `input_tokens`, `output_tokens`, `seconds` and `cost`.
        output_path: The file that records this run.
        question: What was asked. A follow-up is given as it was read, with what it left out.
        notes_used: Those of the user's notes that the answer follows.
    """

    status: Literal["answered", "declined", "failed"]
    result: dict[str, Any] | None = None
    method: str | None = None
    trust: Literal["recipe", "cross-checked", "checked"] | None = None
    tool: ToolUse | None = None
    reused: bool = False
    artifacts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    usage: dict[str, Any] = field(default_factory=dict)
    output_path: str | None = None
    question: str | None = None
    notes_used: list[str] = field(default_factory=list)

    @property
    def frame(self) -> "pd.DataFrame | None":
        """The result's first table, or else its values as one row. None if there is no result."""
        from sandsmith.workflows.ask.display import main_grid
        from sandsmith.workflows.ask.exports import frame_of

        return None if self.result is None else frame_of(main_grid(self.result))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a `.csv`, `.parquet`, `.xlsx`, `.json` or `.html` file, in place of any there.

        The first two hold `frame`. The others hold the whole result, and how it was reached.
        """
        from sandsmith.workflows.ask.exports import save

        save(self, Path(path).expanduser())

    def _repr_html_(self) -> str:
        from sandsmith.workflows.ask.page import page

        return page(self, whole=False)


def answer_fields(answer: Answer) -> dict[str, Any]:
    """Return an answer as JSON data. Its result, which may be large, is not copied."""
    values = {item.name: getattr(answer, item.name) for item in fields(Answer)}
    return {**values, "tool": answer.tool and asdict(answer.tool)}


def answer_from(state: Mapping[str, Any]) -> Answer:
    values = {item.name: state[item.name] for item in fields(Answer)}
    return Answer(**{**values, "tool": ToolUse(**state["tool"]) if state["tool"] else None})
