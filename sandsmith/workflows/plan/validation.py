"""What a step's code may contain."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from sandsmith.core.config.schema import Config
from sandsmith.core.policy import CodePolicy, widened
from sandsmith.core.syntax import parsed
from sandsmith.core.validator import Candidate, Finding, ValidationContext, Validator
from sandsmith.workflows.context import Parts
from sandsmith.workflows.plan.job import Job
from sandsmith.workflows.validation import STATIC_CHECKS, check, configured_validators

_PIP = re.compile(r"^[%!]?pip3? install\b(.*)$", re.MULTILINE)
_REQUIREMENT = re.compile(r"[A-Za-z0-9][\w.-]*(\[[\w,-]+\])?([=<>~!]=?[\w.*+]+,?)*", re.ASCII)
_HARMLESS_FLAGS = ("-q", "--quiet", "-U", "--upgrade")


def policy_for(config: Config, installed: Collection[str] = ()) -> CodePolicy:
    """Add the libraries for plans, and those that steps installed, which unblock nothing."""
    chosen = "extra_libraries" in config.plan.model_fields_set
    policy = widened(config.policy, config.plan.extra_libraries, chosen=chosen)
    return widened(policy, [name for name in installed if name not in policy.blocked_imports])


def split_installs(code: str) -> tuple[list[str], str]:
    """Return what a step's `%pip install` lines name, and its Python, with line numbers kept."""
    lines = _pip_lines(code)
    words = [word for line in lines for word in line[1].partition("#")[0].split()]
    packages = [word.strip("'\"") for word in words if word not in _HARMLESS_FLAGS]
    return packages, _PIP.sub("", code) if lines else code


def _pip_lines(code: str) -> list[re.Match[str]]:
    """In valid Python, what looks like such a line is part of a string."""
    return [] if parsed(code) else list(_PIP.finditer(code))


def install_findings(job: Job, code: str) -> list[Finding]:
    packages = split_installs(code)[0]
    if packages and not job.online:
        message = "Nothing can be installed: there is no network. Use the libraries on offer."
        return [Finding(rule="no-network", message=message)]
    return [
        Finding(rule="pip", message=f"pip install takes package names only, not {name}.")
        for name in packages
        if not _REQUIREMENT.fullmatch(name)
    ]


async def code_findings(parts: Parts, job: Job, code: str) -> list[Finding]:
    """Check a step's Python, which may use the names that earlier steps defined."""
    if not code.strip():
        return [Finding(rule="no-code", message="The reply held no code.")]
    python = split_installs(code)[1]
    installs = "".join(f"{line[0]}\n" for line in _pip_lines(code))
    known = {*job.variables, "display"}
    validators = {
        name: _InInterpreter(validator, known, installs)
        for name, validator in configured_validators(parts, "plan", STATIC_CHECKS).items()
    }
    policy = policy_for(parts.config, job.installed)
    context = ValidationContext(open_sandbox=parts.sandbox, policy=policy)
    return await check(Candidate(python), validators, context)


class _InInterpreter(Validator):
    """Adapts a validator of whole programs to one cell of a longer one."""

    def __init__(self, inner: Validator, known: Collection[str], installs: str) -> None:
        self._inner, self._known, self._installs = inner, known, installs

    async def check(self, candidate: Candidate, context: ValidationContext) -> Sequence[Finding]:
        return [
            replace(finding, fix=finding.fix and self._installs + finding.fix)
            for finding in await self._inner.check(candidate, context)
            if finding.rule != "undefined-name"
            or not any(f" {name} is " in finding.message for name in self._known)
        ]
