"""What every workflow's steps share: being timed and reported."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel

from sandsmith.core.events import (
    Event,
    ModelCall,
    Notice,
    StepFinished,
    StepStarted,
    emit,
    listening,
)

log = logging.getLogger("sandsmith")


class Step(BaseModel):
    """What one step did and used. `cost` is known where `llm.prices` has its models."""

    name: str
    note: str = ""
    seconds: float = 0
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    models: list[str] = []
    warnings: list[str] = []

    def hear(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.warnings.append(event.message)
        elif isinstance(event, ModelCall):
            self.model_calls += 1
            self.input_tokens += event.input_tokens
            self.output_tokens += event.output_tokens
            self.models = list(dict.fromkeys([*self.models, event.model]))
            if event.cost is not None:
                self.cost = (self.cost or 0) + event.cost


@contextmanager
def measured(name: str) -> Iterator[Step]:
    """Announce a step and account for it. The enclosed work sets its `note`."""
    step, began = Step(name=name), time.monotonic()
    failure = None
    emit(StepStarted(name))
    try:
        with listening(step.hear):
            yield step
    except BaseException as error:
        failure = type(error).__name__
        raise
    finally:
        step.seconds = time.monotonic() - began
        emit(StepFinished(**step.model_dump(exclude={"cost", "warnings"}), error=failure))
    log.info("%s: %r (%.2f s)", name, step.note, step.seconds)


def usage_of(steps: Sequence[Step]) -> dict[str, Any]:
    keys = ("model_calls", "input_tokens", "output_tokens", "seconds")
    costs = [step.cost for step in steps if step.cost is not None]
    totals = {key: sum(getattr(step, key) for step in steps) for key in keys}
    return {**totals, "cost": sum(costs) if costs else None}
