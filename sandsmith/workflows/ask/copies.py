"""Keeps a private copy of a user's file, so that an answer comes from the bytes that were seen."""

import hashlib
import shutil
import tempfile
from pathlib import Path
from typing import IO

from sandsmith.core.errors import InputError


def stamp(path: Path) -> tuple[int, ...] | None:
    """Return something that differs once a file has been written to or replaced."""
    try:
        status = path.stat()
    except (OSError, ValueError):  # reading it will say why
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def copy_of(path: Path) -> tuple[IO[bytes], str]:
    """Return an open copy and its SHA-256. The copy has no name, so no crash leaves it behind."""
    try:
        copy = tempfile.TemporaryFile()  # noqa: SIM115
        with path.open("rb") as original:
            shutil.copyfileobj(original, copy)
        copy.seek(0)
        return copy, hashlib.file_digest(copy, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot make a working copy of {path} in {tempfile.gettempdir()}: {error.strerror}. "
            "Check the file, or set TMPDIR to a folder with room for it."
        ) from error


def changed(path: Path) -> InputError:
    return InputError(
        f"{path} changed while the question was being answered. Ask again once it is saved."
    )
