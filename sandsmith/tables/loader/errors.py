"""The reader's one error, and its limits."""

from typing import Any

_LIMITED = {
    "max_file_mb": "MB of data",
    "max_rows": "rows",
    "max_columns": "columns",
    "max_tables": "tables",
}


class TableError(ValueError):
    """A file is malformed or past a limit. The message is for the user."""


def check_limit(amount: float, key: str, options: dict[str, Any]) -> None:
    """Refuse an amount past the limit that the `data` config key sets."""
    limit = options.get(key)
    if limit is not None and amount > limit:
        raise TableError(
            f"It has more than {limit:,} {_LIMITED[key]}, which is the limit. "
            f"Raise data.{key} (SANDSMITH_DATA__{key.upper()}) to read it."
        )
