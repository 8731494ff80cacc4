"""A file's layout, for the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables.loader.basics import TableError


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report the reader's failures as bad input, under the file's name."""
    try:
        yield
    except TableError as error:
        raise InputError(f"Cannot read {path}. {error}") from error
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except MemoryError:
        raise InputError(
            f"Cannot read {path}: it does not fit in this machine's memory. Split the file."
        ) from None


def sniff(path: Path, config: DataConfig) -> dict[str, Any]:
    """Return the layout of a file, as JSON data. It holds for this file's content only."""
    from sandsmith.tables.sniffer.sniff import sniff_table

    with reading(path):
        return sniff_table(path, config.model_dump(mode="json"))
