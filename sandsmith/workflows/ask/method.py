"""Says in plain words what a tool computed, on which rows, and what was assumed."""

from sandsmith.registry import Tool
from sandsmith.workflows.ask.job import Job


def method(job: Job, tool: Tool, rows: dict[str, int]) -> str:
    spec, read = tool.spec, rows.get("read", 0)
    # Nothing tells which rows other code than a recipe's used.
    named = f"the table{'s' * bool(spec.tables)} {', '.join(map(repr, job.in_question))}"
    if len(job.tables) == 1:
        extent = _rows_used(rows) if tool.is_recipe else f"from a table of {read:,} rows"
    elif tool.is_recipe:
        extent = f"in {named}, {_rows_used(rows)}"
    else:
        extent = f"from {named} ({read:,} rows)"
    sentences = [f"{spec.describe(job.arguments)}, {extent}."]
    if units := [f"{field.name} is in {field.unit}" for field in spec.answer if field.unit]:
        sentences.append(f"Units: {'; '.join(units)}.")
    if assumed := [spec.filled(text, job.arguments).rstrip(". ") for text in job.assumptions]:
        sentences.append(f"Assumed: {'; '.join(assumed)}.")
    if job.notes_used:
        sentences.append(f"Notes used: {'; '.join(note.rstrip('.') for note in job.notes_used)}.")
    return " ".join(sentences)


def _rows_used(rows: dict[str, int]) -> str:
    read = rows.get("read", 0)
    matching = rows.get("matching", read)
    whole = rows.get("used", matching)
    used = whole - rows.get("skipped", 0)
    left_out = [
        f"{count:,} {reason}"
        for count, reason in (
            (read - matching, "filtered out"),
            (matching - whole, "dropped for missing values"),
            (whole - used, "in groups that allow no result"),
        )
        if count
    ]
    extent = f"{used:,} of {read:,} rows ({', '.join(left_out)})" if left_out else None
    gaps = rows.get("gaps")
    partly = f"; {gaps:,} of them have missing values, which are left out" if gaps else ""
    return f"on {extent or f'all {read:,} rows'}{partly}"
