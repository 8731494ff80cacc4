"""Runs a workflow's validators on a candidate, as `validation.validators` says."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sandsmith.core.config.validation import ValidatorSettings, WorkflowName
from sandsmith.core.errors import ConfigError, InputError, SandsmithError, ServiceError
from sandsmith.core.validator import Candidate, Finding, ValidationContext, Validator
from sandsmith.workflows.context import Parts
from sandsmith.workflows.validator_threads import check_in_thread

STATIC_CHECKS = ("syntax", "imports")


class ValidatorError(SandsmithError):
    """A validator crashed or hung. The code is not at fault, so no model is asked to mend it."""


def configured_validators(
    parts: Parts, workflow: WorkflowName, own: Iterable[str] = ()
) -> dict[str, Validator]:
    """Return a workflow's own validators and then the user's, less those meant for others."""
    section, own = parts.config.validation, tuple(own)
    chosen: dict[str, Validator] = {}
    for name, validator in parts.validators(own).items():
        settings = section.validators.get(name, ValidatorSettings())
        if workflow in settings.workflows:
            chosen[name] = _Configured(name, validator, settings, parts, added=name not in own)
    return chosen


async def check(
    candidate: Candidate, validators: Mapping[str, Validator], context: ValidationContext
) -> list[Finding]:
    """Run validators in order, until one finds an error."""
    findings: list[Finding] = []
    for validator in validators.values():
        found = await validator.check(candidate, context)
        findings += found
        if any(finding.severity == "error" for finding in found):
            break
    return findings


class _Configured(Validator):
    """A validator under its settings.

    One that the user `added` has a thread of its own, so that it can be timed out even if it
    blocks. A workflow's own validators wait only for sandboxes, which have their own limits.
    """

    def __init__(
        self, name: str, inner: Validator, settings: ValidatorSettings, parts: Parts, *, added: bool
    ) -> None:
        self._name, self._inner, self._settings = name, inner, settings
        self._parts, self._added = parts, added

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        advisory = self._settings.severity == "warning"
        try:
            found = await self._findings(candidate, context)
        except ValidatorError as error:
            if not advisory:
                raise
            found = [Finding(rule="validator-crashed", message=str(error))]
        return [replace(each, severity="warning") for each in found] if advisory else found

    async def _findings(self, candidate: Candidate, context: ValidationContext) -> list[Finding]:
        name, seconds = self._name, self._settings.timeout_seconds

        async def checked(given: ValidationContext) -> list[Finding]:
            found = list(await self._inner.check(candidate, given))
            if not all(isinstance(finding, Finding) for finding in found):
                raise TypeError("it returned something other than findings")
            return found

        try:
            if not self._added:
                return await checked(context)
            found = await check_in_thread(name, checked, context, self._parts.loop, seconds)
        except (ServiceError, ConfigError, InputError):
            raise
        except Exception as error:
            raise ValidatorError(
                f"The validator '{name}' crashed with {type(error).__name__}: {error}. Mend it, "
                f"or set validation.validators.{name}.severity to warning."
            ) from error
        if found is None:
            raise ValidatorError(
                f"The validator '{name}' did not finish in {seconds:g} s. If it needs longer, "
                f"raise validation.validators.{name}.timeout_seconds."
            )
        return found
