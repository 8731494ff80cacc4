"""The files in the tools' folders, which a person or git may have put there."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from sandsmith.core.events import report_warning
from sandsmith.registry.files import write_atomically
from sandsmith.registry.tool_file import FILE_NAME, digest, same_code


def file_name(name: str, version: int) -> str:
    return f"{name}_v{version}.py"


def files_in(folder: Path, prefix: str = "") -> Iterator[tuple[str, int]]:
    """Yield the name and version of each tool file whose name begins with `prefix`."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.startswith(prefix) and (found := FILE_NAME.fullmatch(name)):
                yield found[1], int(found[2])


def content_of(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def keep_other_file(path: Path, content: bytes) -> None:
    """Copy aside other code that has appeared where a tool's file is to go."""
    there = content_of(path)
    if there and not same_code(there.decode(errors="replace"), content.decode(errors="replace")):
        # The name does not end in .py, so that importing the folder does not make it a tool.
        kept = path.with_name(f"{path.name}.kept-{digest(there)[:8]}")
        write_atomically(kept, there)
        report_warning(
            f"{path} held code that is not in the index. It is now {kept}. To use it, give it a "
            "new name that ends in .py, and import it."
        )
