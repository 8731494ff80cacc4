"""Writing files so that a crash leaves the old content or the new, never a part."""

import os
import re
import secrets
import shutil
import tempfile
from pathlib import Path

from sandsmith.core.errors import ConfigError


def write_atomically(path: Path, content: str | bytes, *, keeping_mode: bool = False) -> None:
    data = content.encode("utf-8", "backslashreplace") if isinstance(content, str) else content
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as file:
                if keeping_mode:
                    shutil.copymode(path, partial)
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(
            f"Cannot write {path}: {error.strerror}. Make that place writable, or choose another."
        ) from error


def why_unwritable(folder: Path) -> str | None:
    """Say why no file can be made in a folder, which need not exist yet."""
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return error.strerror or str(error)
    return None


def safe_name(text: str, fallback: str, length: int = 48) -> str:
    """Return a name made of `text` that is safe in a path and as a Python identifier."""
    name = "_".join(re.findall(r"[a-z0-9]+", text.lower()))[:length].strip("_")
    return name or fallback
