"""The settings of each validator."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.values import Positive, listed

WorkflowName = Literal["ask", "improve", "plan", "build"]


class ValidatorSettings(PluginOptions):
    """How one validator is used.

    Attributes:
        severity: With `warning`, what it finds is reported and fails no code.
        workflows: The workflows in which it runs.
        timeout_seconds: The time for one check by a validator that you have added.
    """

    severity: Literal["error", "warning"] = "error"
    workflows: Annotated[tuple[WorkflowName, ...], BeforeValidator(listed)] = get_args(WorkflowName)
    timeout_seconds: Positive = 300.0
