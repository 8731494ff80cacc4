"""Holds a project's files to the user's code policy, and to the configured validators."""

from collections.abc import Mapping, Sequence
from functools import partial

from sandsmith.core.policy import CodePolicy
from sandsmith.core.syntax import imported_modules
from sandsmith.core.validator import Candidate, Finding, ValidationContext, Validator
from sandsmith.workflows.build.generation import editable
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import Draft, settle
from sandsmith.workflows.validation import ValidatorError, check, configured_validators

_NOT_PYTHON = "const answer: number = { value: 42 } as const;\n"


async def validate(parts: Parts, job: Job) -> list[str]:
    """Check the files that a model wrote, make the fixes that validators offer, and list errors."""
    context = ValidationContext(open_sandbox=parts.sandbox, policy=parts.config.policy)
    configured = configured_validators(parts, "build")
    for_python = {"the code policy": _WrittenPolicy(job.files), **configured}
    for_other_files = {
        name: validator
        for name, validator in configured.items()
        if not await _reads_only_python(validator, context)
    }

    async def checked(validators: Mapping[str, Validator], code: str) -> list[Finding]:
        return await check(Candidate(code), validators, context)

    errors = []
    for path in editable(parts, job):
        if job.files[path] == (job.skeleton or {}).get(path):
            continue
        draft = Draft(code=job.files[path])
        await settle(
            draft, partial(checked, for_python if path.endswith(".py") else for_other_files)
        )
        draft.report_warnings(path)
        job.files[path] = draft.code
        errors += [f"{path}:{error.line or 1}:1: Error: {error.message}" for error in draft.errors]
    return errors


async def _reads_only_python(validator: Validator, context: ValidationContext) -> bool:
    """Say whether a validator objects to text just because it is in another language."""

    async def broken_rules(code: str) -> set[str]:
        return {finding.rule for finding in await validator.check(Candidate(code), context)}

    always = await broken_rules("")
    try:
        return bool(await broken_rules(_NOT_PYTHON) - always)
    except ValidatorError:
        return True


class _WrittenPolicy(Validator):
    """Applies only the `policy` keys that the user set. The defaults are for analysing tables."""

    def __init__(self, files: Mapping[str, str]) -> None:
        paths = (path.removesuffix(".py") for path in files if path.endswith(".py"))
        self._own_modules = [name for path in paths for name in path.split("/")]

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        policy, findings = context.policy, []
        written, most = policy.model_fields_set, policy.max_code_lines
        if "max_code_lines" in written and len(candidate.code.splitlines()) > most:
            message = f"over policy.max_code_lines ({most})"
            findings.append(Finding(rule="too-long", message=message))
        blocked = policy.blocked_imports if "blocked_imports" in written else ()
        for line, module in imported_modules(candidate.code):
            allowed = policy.allowed_libraries if "allowed_libraries" in written else (module,)
            allowed += (*self._own_modules, "pytest")
            if not CodePolicy(allowed_libraries=allowed, blocked_imports=blocked).allows(module):
                message = f"the code policy forbids importing {module}"
                findings.append(Finding(rule="blocked-import", message=message, line=line))
        return findings
