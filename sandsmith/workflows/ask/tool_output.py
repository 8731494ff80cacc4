"""What a tool gave, as it is read back from its sandbox."""

import json
from typing import Any

from pydantic import BaseModel, Field

from sandsmith.core.comparison import leaves

_LARGEST_RESULT = 128 * 2**20
_DEEPEST_RESULT = 20
_MOST_FIGURES = 50


class ToolOutput(BaseModel):
    """What a tool gave. `figures` are PNG files in base64."""

    result: dict[str, Any] = {}
    warnings: list[str] = []
    figures: list[str] = Field(default=[], max_length=_MOST_FIGURES)
    rows: dict[str, int] = {}

    @property
    def is_blank(self) -> bool:
        """It holds no figure, no text and no chart."""
        return not self.figures and all(leaf is None for leaf in leaves(self.result))

    @property
    def is_answer(self) -> bool:
        """An empty list is blank, and may still be the answer."""
        return not self.is_blank or [] in self.result.values()


def parse_output(content: bytes) -> ToolOutput:
    """Read what a sandbox wrote, which may be anything."""

    def refuse(constant: str) -> None:
        raise ValueError(f"the result holds {constant}")

    def check(value: Any, depth: int) -> None:
        if depth > _DEEPEST_RESULT:
            raise ValueError("the result is nested too deeply")
        if isinstance(value, int | float) and abs(value) > 1.797e308:
            raise ValueError("a number in the result is too large")
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                check(item, depth + 1)

    if len(content) > _LARGEST_RESULT:
        raise ValueError(f"the result is over {_LARGEST_RESULT >> 20} MB. Ask for fewer rows")
    data = json.loads(content, parse_constant=refuse)
    check(data, 0)
    return ToolOutput.model_validate(data)
