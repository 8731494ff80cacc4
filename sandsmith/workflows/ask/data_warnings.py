"""Chooses which warnings about the data bear on an answer, so that each is said once."""

from collections.abc import Iterator, Mapping, Sequence

from sandsmith.core.profile import TableProfile
from sandsmith.registry import ToolSpec
from sandsmith.tables.dirt import repeats_warning
from sandsmith.workflows.ask.job import Job


def data_warnings(job: Job, spec: ToolSpec, from_sandbox: Sequence[str]) -> list[str]:
    """Return the warnings about the tables and columns that a tool used, and the tool's own."""
    told = [f"Column {column!r}: {note}" for column, note in job.dirt.items()]
    passed_over: list[str] = []
    needs = spec.needs_by_table(job.arguments).values()
    for name, used in zip(job.in_question, needs, strict=True):
        table, prefix = job.tables[name], f"In {name!r}: " if spec.tables else ""
        unused = [column for column in table.column_names() or () if used and column not in used]
        passed_over += [f"{prefix}Column {column!r} " for column in (*unused, *job.dirt)]
        told += [f"{prefix}{text}" for text in _of_profile(table.profile, used)]
    if len(job.tables) > 1 and not (spec.table or spec.tables):
        others = ", ".join(repr(name) for name in job.tables if name not in job.in_question)
        told.append(f"Only the table {job.in_question[0]!r} was used, and not {others}.")
    return [text for text in (*told, *from_sandbox) if not text.startswith(tuple(passed_over))]


def _of_profile(table: TableProfile, used: Mapping[str, str]) -> Iterator[str]:
    yield from (c.problem for c in table.columns if c.problem and c.name in used)
    yield from table.warnings
    # Where no column identifies a row, equal rows are to be expected.
    if table.repeated_rows and any(map(table.identifies_rows, table.columns)):
        yield repeats_warning(table.repeated_rows)
