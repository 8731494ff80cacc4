import json

import pytest

from sandsmith.core.config.data import DataConfig
from sandsmith.tables import sniff
from sandsmith.tables.layout import reading
from sandsmith.tables.loader.load import column_type, load_table


class Read:
    """A loaded table in plain Python values, with None for missing."""

    def __init__(self, table, warnings):
        self.table = table
        self.values = {
            name: [None if gap else value for value, gap in zip(cells, cells.isna(), strict=True)]
            for name, cells in table.items()
        }
        self.types = {name: column_type(cells) for name, cells in table.items()}
        self.problems = table.attrs["problems"]
        self.warnings = " ".join(warnings)


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a path, as a sandbox would: no extension, the layout through JSON.

    A file must give the same table by its name, as when copied, and by descriptor, as when lent.
    """

    def read(content, columns=None, **settings):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "input"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        layout = json.loads(json.dumps(sniff(path, DataConfig(**settings))))
        with reading(path), open(path, "rb") as lent:
            df, warnings = load_table(path, layout, columns)
            if layout["format"] != "sqlite":
                same, told = load_table(lent.fileno(), layout, columns)
                assert (same.equals(df), told) == (True, warnings)
            return Read(df, warnings)

    return read


@pytest.fixture
def column(read):
    def column(cells, name="v", delimiter=",", **settings):
        lines = [f'r{number}{delimiter}"{cell}"' for number, cell in enumerate(cells)]
        return read("\n".join([f"id{delimiter}{name}", *lines]), **settings)

    return column
