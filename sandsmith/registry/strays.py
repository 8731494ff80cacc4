"""Finds what a killed or failed write left behind, and never a person's own file."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from sandsmith.registry.records import Tool, title

_PARTIAL = re.compile(r"\.[0-9a-f]{16}\.partial")


def strays(
    folders: Iterable[Path],
    drafts: Path,
    shared: Iterable[Path],
    tools: Mapping[Path, Tool],
    before: float,
) -> Iterator[Path]:
    """Yield the parts of files, unrecorded drafts, and copies of `tools` in a wrong folder.

    A tool file in one of the `shared` folders is never a stray, since git may have put it there.
    """
    spared = {folder.resolve() for folder in shared}
    codes = {path.name: tool.code for path, tool in tools.items()}
    kept = {path.resolve() for path in tools}
    for file in (file for folder in set(folders) for file in folder.glob("*")):
        with suppress(OSError):
            if file.resolve() in kept or file.stat().st_mtime >= before:
                continue
            if _PARTIAL.fullmatch(file.name):
                yield file
            elif re.fullmatch(r"\w+_v\d+\.py", file.name) and file.parent.resolve() not in spared:
                text = file.read_text("utf-8", "replace")
                name, _, version = file.stem.rpartition("_v")
                copy = file.name in codes and text.endswith(f"\n\n{codes[file.name]}")
                if text.startswith(f"# {title(name, version)}\n") and (
                    copy or file.parent == drafts
                ):
                    yield file
