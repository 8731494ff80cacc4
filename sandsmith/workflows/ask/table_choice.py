"""Chooses one table among several for a small model, which can neither choose nor join."""

from sandsmith.tables.search import matching_names
from sandsmith.workflows.ask.job import Job, Table


def choose_table(job: Job) -> str | None:
    """Put in question the table that has all that the question names, or say why none will do."""
    mentions = {name: _mentions(table) for name, table in job.tables.items()}
    everything = set().union(*mentions.values())
    fitting = [name for name, found in mentions.items() if found == everything]
    if not fitting:
        partial = ", ".join(repr(name) for name, found in mentions.items() if found)
        return (
            f"The question names things in several tables ({partial}), and the model is too small "
            "to join them. Use a stronger model (--model), or give one table (--sheet)."
        )
    named = matching_names(fitting, job.question)
    job.in_question = (named or fitting)[:1]
    if not named and len(fitting) > 1:
        job.caveats.append(
            f"Only the table {fitting[0]!r} was used, and not {', '.join(map(repr, fitting[1:]))}. "
            "To use another, name it in the question, or give it alone (--sheet)."
        )
    return None


def _mentions(table: Table) -> set[str]:
    cells = (cell.value for cell in table.cells if cell.is_close)
    return {text.casefold() for text in (*table.names, *cells)}
