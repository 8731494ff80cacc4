"""Further checks on a small model's expressions.

Such a model's samples often agree on a calculation that leaves out part of the question. It writes
no spec to hold them to, so they are held to the question's own numbers, values and column names.
None of this proves a fault, so a doubt only weakens a vote.
"""

import ast
import re
from collections.abc import Iterable, Iterator

from sandsmith.core.syntax import parse
from sandsmith.core.validator import Finding
from sandsmith.tables.search import likeliest_names
from sandsmith.workflows.ask.job import Job, Program
from sandsmith.workflows.ask.program_text import columns_named, nodes_of

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_DOUBTS = ("ignores-question", "unseen-value", "ignores-value", "empty-list", "depends-on-order")
# These methods of a column give the same whether its cells are text or numbers.
_COUNTING = ("count", "duplicated", "isna", "isnull", "notna", "notnull", "nunique", "value_counts")


def only_counts(code: str, column: str) -> bool:
    """Say whether code does no more with a column than count its cells, which is safe if dirty."""
    spellings = (f"df[{column!r}]", f"df.{column}")
    nodes = [node for node in nodes_of(code) if isinstance(node, ast.Attribute | ast.Constant)]
    uses = [n for n in nodes if column == (n.attr if isinstance(n, ast.Attribute) else n.value)]
    methods = [n for n in nodes if isinstance(n, ast.Attribute) and n.attr in _COUNTING]
    return len(uses) == sum(ast.unparse(method.value) in spellings for method in methods)


def doubts(job: Job, code: str) -> list[Finding]:
    """Return warnings about what an expression leaves out of the question, or adds to it."""
    tree = parse(code)
    found = {
        "ignores-question": [*_unused_numbers(job, tree), *_unused_columns(job, code)],
        "unseen-value": list(_unseen_values(job, tree)),
    }
    return [
        Finding(rule=rule, message=message, severity="warning")
        for rule, messages in found.items()
        for message in messages
    ]


def is_doubtful(program: Program) -> bool:
    return any(finding.rule in _DOUBTS for finding in program.draft.findings)


def _unused_numbers(job: Job, tree: ast.Module) -> Iterator[str]:
    written = {"", *_numbers_in([tree])}
    positions = _numbers_in(
        node.slice for node in ast.walk(tree) if isinstance(node, ast.Subscript)
    )
    for number in _NUMBER.findall(job.question):
        parts = {_digits(part) for part in re.split("[.,]", number)}  # of a date, or of a list
        is_position = number.isdecimal() and _digits(str(int(number[:20]) - 1)) in positions
        if not (_digits(number) in written or parts <= written or is_position):
            yield f"The question has the number {number}, and the code does not."


def _numbers_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {_digits(number) for node in nodes for number in _NUMBER.findall(ast.unparse(node))}


def _digits(number: str) -> str:
    """Return what 50%, 0.5 and 5,000 have in common, whatever the script or the unit."""
    return "".join(str(int(digit)) for digit in number if digit.isdecimal()).strip("0")


def _unused_columns(job: Job, code: str) -> Iterator[str]:
    table = job.table.profile
    names = [column.name for column in table.columns]
    read = [column.name for column in columns_named(code, [table])]
    for name in likeliest_names(names, job.question, only_in_full=set(names)):
        # A column of text is often named as the thing that is counted, and then need not be read.
        if name not in read and job.table.holds(name) == "number":
            yield f"The question names the column {name!r}, and the code does not."


def _unseen_values(job: Job, tree: ast.Module) -> Iterator[str]:
    """Find texts that a column is compared with, and that are not the table's or the asker's."""
    known = {str(value) for column in job.table.profile.columns for value in column.values}
    known |= {cell.value for cell in job.table.cells}
    in_any_case = {value.casefold() for value in known}
    for node in ast.walk(tree):
        match node:
            case ast.Compare(ast.Subscript(), [ast.Eq()], [ast.Constant(str(value))]):
                is_asked = value in job.question and value.casefold() not in in_any_case
                if not (value in known or is_asked or _NUMBER.search(value)):
                    yield f"The code looks for {value!r}, which was not seen in the table."
