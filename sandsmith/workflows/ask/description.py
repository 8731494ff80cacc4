"""Puts tables' profiles into words for a model. No row is ever shown."""

import re
from collections.abc import Sequence

from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.tables.joins import Link
from sandsmith.tables.search import Match, likeliest_names, named_cells
from sandsmith.workflows.ask.job import Job

_ADVICE = re.compile(r"(?<=\.) [^.]*--[a-z][^.]*\.")  # a sentence on a flag, meant for the user
_MOST_COLUMNS = 80
_MOST_COLUMNS_IN_ALL = 400
_MOST_NAMES = 400
_MOST_BRIEF_COLUMNS = 40
_MOST_NOTES = 12
_LONGEST_VALUE = 80
_LONGEST_BRIEF_VALUE = 32
_MOST_VALUES = 50
_CHARACTERS_OF_VALUES = 9000  # shared among the columns of text
_CHARACTERS_OF_ONE_COLUMN = 300
_BRIEF_CHARACTERS = 60
_MOST_BRIEF_DISTINCT = 12


def of_data(job: Job, names: Sequence[str], share_values: bool) -> str:
    """Describe some of a job's tables for a capable model, alike for every question."""
    texts = [in_full(job.tables[name].profile, share_values, len(names)) for name in names]
    if links := [link for link in job.links if {link.table, link.other_table} <= set(names)]:
        texts.append("\n".join(["Likely join keys:", *map(_link, links)]))
    return "\n\n".join(texts)


def _link(link: Link) -> str:
    ends = f"{link.column!r} of {link.table!r} to {link.other_column!r} of {link.other_table!r}"
    facts = ["declared"] * link.declared + (link.faults or ["each row matches exactly one"])
    return f"- {ends}: {'; '.join(facts)}"


def in_full(table: TableProfile, share_values: bool, among: int = 1) -> str:
    """Describe one table. `among` several, it gets a share of the room."""
    most = _most_columns(among)
    shown, others = table.columns[:most], table.columns[most:]
    lines = [f"The table {table.name!r} has {table.rows:,} rows and {len(table.columns)} columns."]
    if table.repeated_rows:
        lines.append(f"{table.repeated_rows:,} rows are exact copies of an earlier row.")
    texts = max(sum(column.type == "text" for column in shown), 6)
    lines += _columns_in_full(table, shown, share_values, _CHARACTERS_OF_VALUES // texts // among)
    if others:
        most_names = _MOST_NAMES // among
        names = ", ".join(f"{c.name!r} ({c.type})" for c in others[:most_names])
        unlisted = len(others) - most_names
        lines.append(f"Further columns: {names}" + (f" and {unlisted} more" * (unlisted > 0)))
    if _may_show(table, share_values):
        notes = (_ADVICE.sub("", note) for note in table.warnings[:_MOST_NOTES])
        lines += [f"On reading the file: {note}" for note in notes]
    return "\n".join(lines)


def _most_columns(among: int) -> int:
    return min(_MOST_COLUMNS, max(_MOST_COLUMNS_IN_ALL // among, 3))


def in_brief(table: TableProfile, share_values: bool) -> str:
    """Describe a table in few tokens, for a small model."""
    shown = table.columns[:_MOST_BRIEF_COLUMNS]
    return "\n".join(_column_in_brief(c, _may_show(table, share_values)) for c in shown)


def of_columns(table: TableProfile, names: Sequence[str], share_values: bool) -> str:
    """Describe a few columns closely, to go with `in_brief`."""
    columns = [table.column(name) for name in names[:_MOST_BRIEF_COLUMNS]]
    lines = _columns_in_full(table, columns, share_values, _CHARACTERS_OF_ONE_COLUMN)
    return "\n".join([f"There are {table.rows:,} rows.", *lines])


def near_question(
    job: Job, tables: Sequence[str], share_values: bool, needed: Sequence[str] = ()
) -> str:
    """Describe what resembles a question's words, or is `needed`, and `of_data` may leave out."""
    texts = []
    for name in tables:
        table = job.tables[name]
        columns = [*needed, *table.names]
        text = _near_in_one(table.profile, columns, table.cells, share_values, len(tables))
        if text:
            texts.append(f"In {name!r}:\n{text}" if len(tables) > 1 else text)
    return "\n".join(texts[:_MOST_NOTES])


def _near_in_one(
    table: TableProfile,
    names: Sequence[str],
    cells: Sequence[Match],
    share_values: bool,
    among: int,
) -> str:
    left_out = [column for column in table.columns[_most_columns(among) :] if column.name in names]
    lines = _columns_in_full(table, left_out[:20], share_values, _CHARACTERS_OF_ONE_COLUMN)
    by_column: dict[str, list[str]] = {}
    for cell in cells if _may_show(table, share_values) else ():
        rows = "1 row" if cell.rows == 1 else f"{cell.rows:,} rows"
        by_column.setdefault(cell.column, []).append(f"{_quoted(cell.value, 200)} ({rows})")
    lines += [f"- {name!r} has {', '.join(found)}" for name, found in by_column.items()]
    return "\n".join(lines)


def near_question_in_brief(
    table: TableProfile, question: str, cells: Sequence[Match], share_values: bool, *, guess: bool
) -> str:
    """Spell, as code would, the columns and cells that a question seems to name.

    With `guess`, a part of a column's name is enough.
    """
    close = named_cells(cells)[:2] if _may_show(table, share_values) else []
    every = [column.name for column in table.columns]
    # "Order" means a row more often than it means `order_id`.
    keys = {c.name for c in table.columns if c.type != "number" and table.identifies_rows(c)}
    names = likeliest_names(every, question, only_in_full=keys if guess else set(every))
    hints = [f"df[{name!r}]" for name in names[:3] if all(name != c.column for c in close)]
    return ", ".join([*hints, *(f"df[{c.column!r}] == {c.value!r}" for c in close)])


def _may_show(table: TableProfile, share_values: bool) -> bool:
    """The values of a table with one row are that row."""
    return share_values and table.rows - table.repeated_rows > 1


def _columns_in_full(
    table: TableProfile, columns: Sequence[ColumnProfile], share_values: bool, room: int
) -> list[str]:
    """`room` is how many characters of values each column may have."""
    lines = []
    for column in columns:
        facts = _facts(table, column)
        if _may_show(table, share_values):
            facts += _values(column, room)
        lines.append(f"- {column.name!r}: {'; '.join(facts)}")
    return lines


def _facts(table: TableProfile, column: ColumnProfile) -> list[str]:
    facts: list[str] = [column.type]
    if column.missing:
        facts.append(f"{column.missing:,} missing")
    unique = table.identifies_rows(column)
    if unique and not table.repeated_rows:
        facts.append("different in every row")
    else:
        facts.append(f"{column.distinct:,} distinct" + ", repeated only in the copies" * unique)
    if column.order:
        facts.append(f"the rows are in {column.order} order of it")
    if column.holds_lists:
        facts.append("cells seem to hold lists, written as text")
    if column.cleanable:
        facts.append(
            "DIRTY: mostly numbers or dates, but left as text because of stray cells or mixed "
            "units; a program can clean it, and a recipe cannot use it"
        )
    elif column.problem:
        facts.append("UNUSABLE: it can be read in two ways, and the user must say which")
    return facts


def _values(column: ColumnProfile, room: int) -> list[str]:
    if column.type != "text":
        if column.values and len(column.values) == column.distinct:
            return [f"values {', '.join(map(str, sorted(column.values, key=float)))}"]
        span = [] if column.minimum is None else [f"from {column.minimum} to {column.maximum}"]
        written = " or ".join(map(repr, column.unusual))
        return [*span, f"parsed from text like {written}"] if written else span
    listed = _fitting(column.values[:_MOST_VALUES], room, _LONGEST_VALUE)
    if len(listed) == column.distinct:
        return [f"all values: {', '.join(listed)}"] if listed else []
    listed = listed[: max(len(listed) // 3, 3)]
    unusual = [_quoted(text, _LONGEST_VALUE) for text in column.unusual]
    return [f"such as {', '.join(dict.fromkeys([*listed, *unusual]))}"]


def _column_in_brief(column: ColumnProfile, show: bool) -> str:
    kind = {"integer": "int", "number": "float", "boolean": "bool", "text": "str"}
    line = f"{column.name!r}: {kind.get(column.type, 'datetime')}"
    # A small model filters by values that it is shown, so a few out of many do more harm than good.
    if show and column.type == "text" and column.distinct <= _MOST_BRIEF_DISTINCT:
        listed = _fitting(column.values[:6], _BRIEF_CHARACTERS, _LONGEST_BRIEF_VALUE)
        more = ", ..." if len(listed) < column.distinct else ""
        return f"{line} ({', '.join(listed)}{more})"
    if show and column.type == "integer" and column.distinct == 2:
        return f"{line} ({column.minimum}, {column.maximum})"
    return line


def _fitting(values: Sequence[object], room: int, longest: int) -> list[str]:
    """Quote as many values as fit in `room` characters, and at least two."""
    listed: list[str] = []
    for value in values:
        quoted = _quoted(str(value), longest)
        room -= len(quoted) + 2
        if room < 0 and len(listed) >= 2:
            break
        listed.append(quoted)
    return listed


def _quoted(text: str, longest: int) -> str:
    return repr(text) if len(text) <= longest else f"{text[:longest]!r}..."
