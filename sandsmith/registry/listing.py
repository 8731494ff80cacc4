"""The JSON listing of the active tools, which is there for other programs to read."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from sandsmith.registry.files import write_atomically

_OPENING, _BETWEEN, _CLOSING = b'{"format": 1, "tools": [\n', b",\n", b"\n]}\n"


def write_listing(
    path: Path,
    folder: Path,
    active: Iterable[tuple[str, int]],
    describe: Callable[[str, int], dict[str, Any]],
) -> None:
    """List these names and versions, one to a line, whose files are in `folder`.

    An active version never changes, so the lines that are there already are kept as they are.
    """
    known = _lines(path, folder)
    lines = []
    for name, version in active:
        line = known.get(f'{{"name": "{name}", "version": {version}'.encode())
        lines.append(line or json.dumps(describe(name, version)).encode())
    write_atomically(path, _OPENING + _BETWEEN.join(lines) + _CLOSING)


def listed(path: Path) -> set[tuple[str, int]]:
    """Return the names and versions in a listing, or none if it cannot be read."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return {(tool["name"], tool["version"]) for tool in json.loads(path.read_bytes())["tools"]}
    return set()


def _lines(path: Path, folder: Path) -> dict[bytes, bytes]:
    try:
        content = path.read_bytes()
    except OSError:
        return {}
    if not (content.startswith(_OPENING) and content.endswith(_CLOSING)):
        return {}
    place = f'"path": {json.dumps(str(folder))[:-1]}'.encode()  # the registry may have moved
    lines = content[len(_OPENING) : -len(_CLOSING)].split(_BETWEEN)
    return {line[: line.find(b', "status"')]: line for line in lines if place in line}
