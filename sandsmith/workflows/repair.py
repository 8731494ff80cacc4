"""The write-check-repair loop that every workflow shares."""

import ast
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import report_warning
from sandsmith.core.llm.token_limits import MaxTokens
from sandsmith.core.model import Message
from sandsmith.core.syntax import parsed
from sandsmith.core.validator import Finding

if TYPE_CHECKING:
    from sandsmith.core.llm.client import ModelClient

MOST_MECHANICAL_FIXES = 12


class Attempt(BaseModel):
    """Code that failed, and what was then done about it."""

    code: str
    findings: list[Finding]
    mechanical: bool


class Draft(BaseModel):
    """Code on its way through the loop. It is plain data, so a graph's state can hold it."""

    code: str = ""
    findings: list[Finding] = []
    history: list[Attempt] = []

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    @property
    def repairs(self) -> int:
        """How many times a model has been asked to mend it."""
        return sum(not attempt.mechanical for attempt in self.history)

    def report(self) -> dict[str, Any]:
        return {"passed": not self.errors, **self.model_dump(exclude={"code"})}

    def report_warnings(self, subject: str) -> None:
        """Tell the user what the validators warned of. `subject` names the code."""
        for finding in self.findings:
            if finding.severity == "warning":
                report_warning(f"{subject}: {in_words(finding)}")

    async def repair(
        self, rewrite: "Rewrite | None", max_attempts: int, *, patient: bool = False
    ) -> str | None:
        """Replace the code with a mended version. Return why not, if it is time to give up.

        `patient` is for code whose failures may pass: a repeated error or program is tried again.
        """
        errors = self.errors
        fixes = [f.fix for f in errors if f.fix is not None and f.fix != self.code]
        if mechanical := bool(fixes) and len(self.history) - self.repairs < MOST_MECHANICAL_FIXES:
            mended = fixes[0]
        elif rewrite is None or self.repairs >= max_attempts:
            return f"no repair attempts are left ({max_attempts} allowed)"
        elif not patient and any(
            _gist(a.findings) == _gist(errors) for a in self.history if not a.mechanical
        ):
            return "the same error came back"
        else:
            mended = await rewrite(self.code, errors)
        self.history.append(Attempt(code=self.code, findings=errors, mechanical=mechanical))
        if not (mechanical or patient) and any(same_code(mended, a.code) for a in self.history):
            return "the model wrote the same code again"
        self.code, self.findings = mended, []
        return None


Rewrite = Callable[[str, Sequence[Finding]], Awaitable[str]]


async def write_code(
    model: "ModelClient",
    prompt: Sequence[Message],
    max_tokens: MaxTokens = "usual",
    temperature: float | None = None,
    seed: int | None = None,
) -> str:
    """Return the code in a model's reply. A reply that was cut off or never ends gives none."""
    try:
        return await model.write_code(
            prompt, max_tokens=max_tokens, temperature=temperature, seed=seed
        )
    except ReplyError:
        return ""


async def settle(
    draft: Draft,
    checked: Callable[[str], Awaitable[list[Finding]]],
    rewrite: Rewrite | None = None,
    max_attempts: int = 0,
    *,
    patient: bool = False,
) -> bool:
    """Check and repair a draft until it passes or it is time to give up. Say if it passed.

    Without `rewrite` no model is asked, and only the fixes that validators offer are made.
    """
    while True:
        draft.findings = await checked(draft.code)
        if not draft.errors:
            return True
        if await draft.repair(rewrite, max_attempts, patient=patient):
            return False


def in_words(finding: Finding) -> str:
    return f"Line {finding.line}: {finding.message}" if finding.line else finding.message


def same_code(first: str, second: str) -> bool:
    """Say whether two programs differ only in comments and layout."""
    one, other = parsed(first), parsed(second)
    if one and other:
        with suppress(RecursionError):
            return ast.dump(one) == ast.dump(other)
    return first.split() == second.split()


def _gist(findings: Sequence[Finding]) -> set[tuple[str, str]]:
    return {(finding.rule, finding.message) for finding in findings}
