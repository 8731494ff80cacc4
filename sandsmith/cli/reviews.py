"""What `sandsmith improve` shows a reviewer, and asks."""

import textwrap
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from sandsmith.cli.output import plain, tell
from sandsmith.cli.resuming import read_line
from sandsmith.core.text import counted
from sandsmith.workflows.improve.evidence import Comparison, Cost, Tests
from sandsmith.workflows.improve.review import read_answer

_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_SPEED_STYLES = {"faster": "green", "same": "", "slower": "red"}


def show_evidence(evidence: dict[str, Any]) -> None:
    console = Console(stderr=True, highlight=False)

    def line(text: str = "", style: str = "", indent: int = 0) -> None:
        console.print(Text(textwrap.indent(plain(text), " " * indent), style), soft_wrap=True)

    line(f"\nVersion {evidence['iteration']} of {evidence['max_iterations']}", "bold")
    for text in evidence["diff"].split("\n")[2:]:
        line(text, _DIFF_STYLES.get(text[:1], ""))
    line()
    comparison = Comparison.model_validate(evidence["comparison"])
    tests = [Tests.model_validate(side or {}) for side in (evidence["tests"] or {}).values()]
    console.print(_measures(tests, comparison))
    line()
    for failure in tests[1].failures if tests else ():
        line(f"{failure.name} failed:", "red")
        line(failure.message, indent=2)
    if found := comparison.difference:
        line("Behaviour changed. The smallest input found on which the versions differ:", "red")
        line(f"{found.call}\n  before: {found.before}\n  after:  {found.after}", indent=2)
    elif comparison.gap:
        line(f"Behaviour unknown. {comparison.gap}", "yellow")
    else:
        line(f"Behaviour is the same on {counted(comparison.compared, 'input')}.", "green")
        if comparison.branches and comparison.branches.total:
            line(f"They took every branch of both versions ({comparison.branches.total}).")
        if comparison.skipped:
            line(f"{comparison.skipped} more were too large for the earlier version to finish.")
    if comparison.caveat:
        line(comparison.caveat, "yellow")
    line()


def _measures(tests: list[Tests], comparison: Comparison) -> Table:
    table = Table("", "before", "after", "", box=None, pad_edge=False)
    if tests:
        table.add_row("tests", *(Text(str(t), "red" if t.failed else "green") for t in tests))
    else:
        table.add_row("tests", "none given")
    if timing := comparison.timing:
        costs = (timing.before, timing.after)
        label = f"time, {counted(timing.calls, 'call')}"
        table.add_row(label, *map(_time, costs), Text(str(timing), _SPEED_STYLES[timing.speed]))
        table.add_row("peak memory", *map(_memory, costs))
    else:
        table.add_row("time", "not measured")
    return table


def _time(cost: Cost) -> str:
    if cost.seconds >= 1:
        return f"{cost.seconds:,.2f} s"
    if cost.seconds >= 1e-3:
        return f"{cost.seconds * 1e3:.2f} ms"
    return f"{cost.seconds * 1e6:.2f} us"


def _memory(cost: Cost) -> str:
    if (size := cost.peak_bytes) is None:
        return "not measured"
    return f"{size / 1e6:,.1f} MB" if size >= 10**6 else f"{size / 1e3:,.1f} kB"


def ask_reviewer() -> str | None:
    """Return an answer that the graph understands, or `None` at the end of input."""
    while (answer := read_line("[a]ccept, [r]eject, [f]eedback or [s]top? ")) is not None:
        if answer.lower().rstrip(":") in ("f", "feedback"):
            if (words := read_line("What should change? ")) is None:
                return None
            answer = f"feedback: {words}"
        if read_answer(answer):
            return answer
        tell("Answer accept, reject or stop, or give feedback, as in: f use no recursion")
    return None
