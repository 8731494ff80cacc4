"""What `ask` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal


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
        method: One sentence on what was computed, and on how many rows.
        trust: `recipe` is vetted code. `cross-checked` is other code that agreed with an
            independent program, and `checked` passed the validators alone.
        reused: The tool existed before this question.
        artifacts: The paths of the charts that were drawn.
        usage: `model_calls`, `input_tokens`, `output_tokens`, `seconds` and `cost`.
        output_path: The file that records this run.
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


def answer_from(state: Mapping[str, Any]) -> Answer:
    values = {item.name: state[item.name] for item in fields(Answer)}
    return Answer(**{**values, "tool": ToolUse(**state["tool"]) if state["tool"] else None})
