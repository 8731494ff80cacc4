"""Puts a run's results among the user's files, without losing any of those."""

import hashlib
import itertools
import os
from pathlib import Path

from sandsmith.core.errors import InputError
from sandsmith.registry.files import write_atomically


def digest_of(path: Path) -> str | None:
    """Return the digest of a regular file's content, or `None` where there is none to read."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def check_destination(path: Path, *, folder: bool) -> None:
    """Refuse now a place where the result could not be written later."""
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    if nearest == path and not folder:
        if not path.is_file():
            raise InputError(f"Cannot write the result to {path}: it is not a file. Name a file.")
        nearest = path.resolve().parent
    if not nearest.is_dir():
        raise InputError(f"Cannot write the result to {path}: {nearest} is not a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write the result to {path}: {nearest} is not writable.")


def save_beside(path: Path, content: bytes) -> Path:
    """Write to `path` or, if something else is there, to the first free name like it."""
    wanted = hashlib.sha256(content).hexdigest()
    others = (path.with_name(f"{path.stem}-{n}{path.suffix}") for n in itertools.count(2))
    for name in itertools.chain([path], others):
        if not os.path.lexists(name):
            write_atomically(name, content)
            break
        if digest_of(name) == wanted:
            break
    return name
