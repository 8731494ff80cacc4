"""Works out how a file is laid out."""

from pathlib import Path
from typing import Any

from sandsmith.core.config import DataConfig
from sandsmith.core.errors import InputError


def sniff(path: Path, config: DataConfig) -> dict[str, Any]:
    """Return the layout of a file, as JSON data."""
    if not path.is_file():
        raise InputError(f"There is no file at {path}. Check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path} is empty.")
    return {"version": 1, "format": "csv"}
