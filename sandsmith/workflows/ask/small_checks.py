"""Further checks on a small model's expressions.

Such a model's samples often agree on a calculation that leaves out part of the question. It writes
no spec to hold them to, so they are held to the question's own numbers, values and column names.
None of this proves a fault, but another sample costs little, so a doubtful one gets no vote.
"""

import ast
import re
from collections.abc import Iterator, Sequence

from sandsmith.core.comparison import same
from sandsmith.core.syntax import parse
from sandsmith.core.validator import Finding
from sandsmith.tables.search import likeliest_names
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.program_text import columns_named
from sandsmith.workflows.ask.table_runner import Call, TableRunner

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DOUBTFUL_WARNINGS = ("ignores-value", "empty-list")
# Makes a column's cells into text that can be counted and matched, and not ordered or added.
_AS_LABELS = """\
class Label(str):
    def refuse(self, other):
        raise ValueError("A label is not a quantity.")
    def __eq__(self, other):
        return self.refuse(other) if type(other) in (int, float) else str.__eq__(self, other)
    __lt__ = __le__ = __gt__ = __ge__ = __add__ = __radd__ = __mul__ = refuse
    __hash__ = str.__hash__
cells = [Label(cell) if isinstance(cell, str) else cell for cell in df[{name!r}]]
df = df.assign(**{{{name!r}: pd.Series(cells, index=df.index, dtype=object)}})
"""


async def dirty_quantities(job: Job, runner: TableRunner, call: Call) -> list[Finding]:
    """Refuse code that orders or adds a dirty column, where "9" would be more than "10"."""
    for column in columns_named(call.code, job.profiles):
        if column.problem:
            plain = (await runner.run(call)).outcome
            labels = (await runner.trial(call, _AS_LABELS.format(name=column.name), None)).outcome
            if not (plain and labels and same(plain.result, labels.result)):
                return [Finding(rule="unusable-column", message=column.problem)]
    return []


def doubts(job: Job, code: str, answer: object, warnings: Sequence[Finding]) -> list[Finding]:
    """Return the reasons to distrust an expression that the validators passed."""
    tree = parse(code)
    reasons = [*_unused(job, code), *_invented_values(job, tree)]
    # An expression that only indexes the table asks for a position, and so may depend on order.
    computes = any(isinstance(node, ast.Call | ast.Compare) for node in ast.walk(tree))
    for warning in warnings:
        is_arbitrary = warning.rule == "depends-on-order" and not isinstance(answer, list | dict)
        if warning.rule in _DOUBTFUL_WARNINGS or (is_arbitrary and computes):
            reasons.append(warning.message)
    return [Finding(rule="doubtful", message=reason) for reason in reasons]


def _unused(job: Job, code: str) -> Iterator[str]:
    written = {"", *map(_digits, _NUMBER.findall(ast.unparse(parse(code))))}
    for number in _NUMBER.findall(job.question):
        position = str(int(number) - 1) if number.isdigit() and len(number) < 10 else number
        if not written & {_digits(number), _digits(position)}:
            yield f"The question has the number {number}, and the code does not."
    table = job.table.profile
    names = [column.name for column in table.columns]
    read = [column.name for column in columns_named(code, [table])]
    for name in likeliest_names(names, job.question, only_in_full=names):
        # A column of text is often named as the thing that is counted, and then need not be read.
        if name not in read and job.table.holds(name) == "number":
            yield f"The question names the column {name!r}, and the code does not."


def _digits(number: str) -> str:
    """Return what 50%, 0.5 and 5,000 have in common, whatever the language or the unit."""
    return re.sub(r"[.,]", "", number).strip("0")


def _invented_values(job: Job, tree: ast.Module) -> Iterator[str]:
    known = {value for column in job.table.profile.columns for value in column.values}
    known |= {cell.value for cell in job.table.cells}
    tests = (node for node in ast.walk(tree) if isinstance(node, ast.Compare))
    for operand in (test.comparators[0] for test in tests if isinstance(test.ops[0], ast.Eq)):
        value = operand.value if isinstance(operand, ast.Constant) else None
        if not isinstance(value, str) or value in known or _NUMBER.search(value):
            continue
        if value not in job.question or value.casefold() in (str(v).casefold() for v in known):
            yield f"The code looks for {value!r}, which was not seen in the table."
