"""What every workflow records of a run. A job is plain data, so that a checkpoint can hold it."""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from typing_extensions import TypedDict  # before Python 3.12, pydantic accepts only this one

from sandsmith.core.errors import InputError
from sandsmith.workflows.safe_text import storable
from sandsmith.workflows.steps import Step, usage_of


def _absolute(value: Any) -> Any:
    return os.path.abspath(value) if isinstance(value, str | os.PathLike) else value


Text = Annotated[str, BeforeValidator(storable)]
PathText = Annotated[str, BeforeValidator(_absolute)]


class BaseOutput(TypedDict):
    status: str
    warnings: list[str]
    errors: list[str]
    usage: dict[str, Any]


class BaseJob(BaseModel):
    """One run. A subclass adds what its steps find out, and `request`, a model of the inputs."""

    status: str = "unfinished"
    errors: list[str] = Field(default_factory=list)
    log: list[Step] = Field(default_factory=list)

    @classmethod
    def begin(cls, inputs: Mapping[str, Any]) -> Self:
        """Make a new job from the graph's inputs."""
        try:
            return cls.model_validate({"request": inputs})
        except ValidationError as error:
            problems = (f"Bad {item['loc'][1]}: {item['msg']}." for item in error.errors())
            raise InputError(" ".join(problems).replace("Value error, ", "")) from None

    def outputs(self) -> dict[str, Any]:
        """Return the graph's outputs as they stand. They are published after every step."""
        warnings = list(dict.fromkeys(text for step in self.log for text in step.warnings))
        usage = usage_of(self.log)
        return {"status": self.status, "errors": self.errors, "warnings": warnings, "usage": usage}
