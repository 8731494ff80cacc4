"""A file's layout, for the host."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables.loader.errors import TableError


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


def sniff_all(path: Path, config: DataConfig) -> dict[str, dict[str, Any]]:
    """Return the layout of every table in a file, by name and in the file's order.

    A table is a visible sheet, a table or view of a SQLite file, a member of a zip, or a whole
    file, which is named by its stem. There is at least one. Each layout is JSON data, and holds
    for any copy of this file's bytes.
    """
    from sandsmith.tables.sniffer.sniff import sniff_tables

    with reading(path):
        return sniff_tables(path, config.model_dump(mode="json"))


@contextmanager
def whole_file(path: Path, config: DataConfig) -> Iterator[Path]:
    """Yield a file that holds all of the data at `path`, which is nearly always `path` itself.

    A SQLite database that is in use keeps recent changes in a log beside it. For that, a
    temporary copy of the same name is yielded, with the changes in it. Nothing at `path` changes.
    """
    from sandsmith.tables.sniffer.databases import pending_logs

    with reading(path):
        in_use = path.is_file() and pending_logs(path)
    if not in_use:
        yield path
        return
    from sandsmith.tables.live_database import copy_with_logs

    with tempfile.TemporaryDirectory(prefix="sandsmith-") as folder:
        copy = Path(folder, path.name)
        with reading(path):
            copy_with_logs(path, copy, config.model_dump(mode="json"))
        yield copy


def sniff(path: Path, config: DataConfig) -> dict[str, Any]:
    """Return the layout of a file, as JSON data. It holds for this file's content only."""
    from sandsmith.tables.sniffer.sniff import sniff_table

    with reading(path):
        return sniff_table(path, config.model_dump(mode="json"))
