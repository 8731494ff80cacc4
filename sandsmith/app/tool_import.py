"""Adopts tool files into the registry, as from a colleague's checkout."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sandsmith.core.errors import InputError
from sandsmith.core.events import report_warning
from sandsmith.core.validator import Candidate, ValidationContext
from sandsmith.registry import Tool
from sandsmith.registry.records import Status
from sandsmith.registry.tool_file import read_tool
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import in_words
from sandsmith.workflows.validation import STATIC_CHECKS, check, configured_validators


@dataclass(frozen=True)
class Imported:
    """What became of a file: one of the outcomes of `Registry.add`, or `invalid`."""

    file: Path
    outcome: str
    reason: str

    @property
    def is_refused(self) -> bool:
        return self.outcome in ("conflict", "invalid")


async def import_tools(parts: Parts, paths: Sequence[Path]) -> list[Imported]:
    """Adopt these files and folders, or without any, the registry's own. No tool is run."""
    registry, config = parts.registry, parts.config
    files: dict[Path, Status] = {file: "active" for path in paths for file in _files(path)}
    if not paths:
        files |= dict.fromkeys(sorted(config.path("active_dir").glob("*.py")), "active")
        files |= dict.fromkeys(sorted(config.path("retired_dir").glob("*.py")), "retired")
    if not files:
        where = ", ".join(map(str, paths or [config.path("active_dir")]))
        raise InputError(f"There are no tool files (*.py) in {where}.")
    if kept := registry.repair():
        report_warning(f"The index was damaged, and is now {kept}. A new one has been made.")

    outcomes: dict[Path, Imported] = {}
    valid: dict[Path, tuple[Tool, bytes]] = {}
    for file, status in files.items():
        try:
            tool, content = read_tool(file)
            if status == "active":
                tool = await _validated(parts, tool)
            valid[file] = tool.model_copy(update={"status": status}), content
        except InputError as error:
            outcomes[file] = Imported(file, "invalid", str(error))
    # A retired version stays retired, and each later version replaces the one before it.
    order = sorted(valid, key=lambda file: (files[file] == "active", valid[file][0].version))
    for file, (outcome, reason) in zip(
        order, registry.add(map(valid.__getitem__, order)), strict=True
    ):
        outcomes[file] = Imported(file, outcome, reason)
    return [outcomes[file] for file in files]


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    return sorted(path.glob("*.py")) if path.is_dir() else [path]


async def _validated(parts: Parts, tool: Tool) -> Tool:
    """Run the validators that need no data. The others run when the tool is used."""
    policy = parts.config.policy
    if tool.is_recipe:  # the limit on length is for code that nobody has read
        policy = policy.model_copy(update={"max_code_lines": 10**6})
    validators = configured_validators(parts, "ask", STATIC_CHECKS)
    context = ValidationContext(open_sandbox=parts.sandbox, policy=policy)
    for label, code in {"": tool.code, "Its second program: ": tool.second_program}.items():
        findings = [] if code is None else await check(Candidate(code, "run"), validators, context)
        if errors := [finding for finding in findings if finding.severity == "error"]:
            raise InputError(label + " ".join(map(in_words, errors)))
    report = {**tool.report, "checks": list(validators), "imported": True}
    return tool.model_copy(update={"report": report})
