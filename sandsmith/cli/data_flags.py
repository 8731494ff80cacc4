"""The flags that say how to read a data file. Each sets the `data` config key of the same name."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

from typer import BadParameter, Option

Sheet = Annotated[
    str | None, Option(metavar="NAME", help="One sheet or table of the file, by name or number.")
]
DateOrder = Annotated[
    Literal["dmy", "mdy", "ymd"] | None, Option(help="How to read a date such as 01/02/2024.")
]
DecimalMark = Annotated[
    Literal["point", "comma"] | None, Option(help="The decimal mark in a number such as 1,234.")
]
Missing = Annotated[
    list[str] | None, Option(metavar="TEXT", help="A value that means missing. Repeatable.")
]
Delimiter = Annotated[
    str | None, Option(metavar="CHARACTER", help="What separates columns; or tab, or space.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="The encoding, such as cp1250.")]
SkipRows = Annotated[int | None, Option(metavar="N", min=0, help="Rows above the header.")]
HeaderRows = Annotated[int | None, Option(metavar="N", min=0, help="Rows in the header; 0: none.")]
FooterRows = Annotated[
    int | None, Option(metavar="N", min=0, help="Rows at the bottom that are not data.")
]
Types = Annotated[
    list[str] | None,
    Option("--type", metavar="COLUMN=TYPE", help="Read a column as text or number. Repeatable."),
]
SkipBadRows = Annotated[
    bool, Option("--skip-bad-rows", help="Leave out rows with too many cells, and say so.")
]


def overrides(
    *,
    sheet: Sheet = None,
    date_order: DateOrder = None,
    decimal: DecimalMark = None,
    missing: Missing = None,
    delimiter: Delimiter = None,
    encoding: Encoding = None,
    skip_rows: SkipRows = None,
    header_rows: HeaderRows = None,
    footer_rows: FooterRows = None,
    types: Types = None,
    skip_bad_rows: SkipBadRows = False,
) -> dict[str, Any]:
    """Return the flags that were given, as `session` takes them."""
    given = {key: flag for key, flag in locals().items() if flag is not None and flag is not False}
    if types:
        given["types"] = dict(map(_column_and_type, types))
    return {"data": given}


def _column_and_type(flag: str) -> tuple[str, str]:
    column, _, kind = flag.rpartition("=")
    if not column or kind not in ("text", "number"):
        raise BadParameter("Write COLUMN=text or COLUMN=number.", param_hint="--type")
    return column, kind


def reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's keyword-only `reading` with the flags. It receives their `overrides`."""
    flags = inspect.signature(overrides).parameters
    own = dict(inspect.signature(command, eval_str=True).parameters)
    del own["reading"]

    @functools.wraps(command)
    def wrapper(**given: Any) -> None:
        reading = overrides(**{name: given.pop(name) for name in flags})
        command(**given, reading=reading)

    parameters = [*own.values(), *flags.values()]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return wrapper
