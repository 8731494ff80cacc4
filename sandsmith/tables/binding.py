"""Decides which of the tables that a user gave stands for each one that a tool was made for."""

from collections.abc import Collection, Mapping


class Unbound(ValueError):
    """A table that a tool needs is missing, or several could be meant."""


def bind(
    wanted: Mapping[str, Collection[str]], given: Mapping[str, Collection[str] | None]
) -> list[str]:
    """Return a given table's name for each wanted one, by its name or else by its columns.

    Both map a name to columns. Those of a given table are None where they are not yet known. A
    tool that was made for a lone table wants the name "", and takes the first table that fits.
    """
    if len(wanted) == len(given) == 1:
        return list(given)
    by_name = {name.casefold(): name for name in given}
    bound = {name: by_name[name.casefold()] for name in wanted if name.casefold() in by_name}
    bound |= {name: name for name in wanted if name in given}
    while unbound := [name for name in wanted if name not in bound]:
        free = {name: columns for name, columns in given.items() if name not in bound.values()}
        choices = {name: fitting(wanted[name], free) for name in unbound}
        name = min(choices, key=lambda name: len(choices[name]))
        if not choices[name] or (name and len(choices[name]) > 1):
            raise Unbound(_complaint(name, wanted[name], choices[name], given))
        bound[name] = choices[name][0]
    return [bound[name] for name in wanted]


def fitting(needed: Collection[str], given: Mapping[str, Collection[str] | None]) -> list[str]:
    """Return the names of the tables that have, or may have, these columns."""
    return [name for name, held in given.items() if held is None or set(needed) <= set(held)]


def _complaint(
    name: str, columns: Collection[str], choices: list[str], given: Collection[str]
) -> str:
    if choices:
        return (
            f"The tool's table {name!r} could be any of {_listed(choices)}. "
            f"Say which by giving its file as {name}=FILE, or a sheet with --sheet."
        )
    table = f"the table {name!r}" if name else "a table"
    having = f" with the columns {_listed(columns)}" if columns else ""
    return f"The tool needs {table}{having}, and that is not among {_listed(given)}."


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
