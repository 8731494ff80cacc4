"""Reads and edits package.json, of which a model may change only the lists of packages."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

FILE = "package.json"
UNPINNED = "latest"

_LISTS = ("dependencies", "devDependencies")
_NAME = re.compile(r"(@[a-z0-9][a-z0-9._-]{0,99}/)?[a-z0-9][a-z0-9._-]{0,99}")
_ARCHIVES = (".tgz", ".tar", ".gz")
# A range of versions. Anything else could name a path, an address, a repository or an alias.
_RANGE = re.compile(r"(([~^]|[<>]?=?) ?\d+(\.(\d+|[x*])){0,2}(-[0-9a-z.]+)?( \|\| | |$)){1,4}")
_BUILT_IN = """
    assert buffer child_process crypto events fs http https module net os path process querystring
    readline stream string_decoder timers tls url util zlib
"""


def is_package(name: str) -> bool:
    known = name in _BUILT_IN.split() or name.endswith(_ARCHIVES)
    return bool(_NAME.fullmatch(name)) and not known


def declared(files: Mapping[str, str]) -> dict[str, str]:
    manifest = json.loads(files.get(FILE, "{}"))
    return {name: version for key in _LISTS for name, version in manifest.get(key, {}).items()}


def declare(files: dict[str, str], name: str, version: str | None = UNPINNED) -> None:
    """Set the version of a package, or with `None` remove it."""
    manifest = json.loads(files[FILE])
    usual = "devDependencies" if name.startswith("@types/") else "dependencies"
    key = next((key for key in _LISTS if name in manifest.get(key, {})), usual)
    listed = {**manifest.get(key, {}), name: version}
    manifest[key] = {name: listed[name] for name in sorted(listed) if listed[name] is not None}
    save(files, manifest)


def add(files: dict[str, str], names: Iterable[str]) -> list[str]:
    """Declare those of these packages that are new, and return them."""
    new = [name for name in dict.fromkeys(names) if is_package(name)]
    new = [name for name in new if name not in declared(files)]
    for name in new:
        declare(files, name)
    return new


def save(files: dict[str, str], manifest: Mapping[str, Any]) -> None:
    files[FILE] = json.dumps(manifest, indent=2) + "\n"


def rebuild(files: dict[str, str], skeleton: Mapping[str, str]) -> list[str]:
    """Make the file the skeleton's, plus the packages that the model's version asks for."""
    written, files[FILE] = files.get(FILE, ""), skeleton[FILE]
    try:
        manifest = json.loads(written)
        lists = {key: dict(manifest.get(key, {})) for key in _LISTS}
    except (ValueError, TypeError, AttributeError, RecursionError):
        return [f"restored {FILE}, which was missing or not valid"]
    own, rebuilt, notes = declared(skeleton), json.loads(skeleton[FILE]), []
    for key, listed in lists.items():
        for name, version in listed.items():
            if not (isinstance(name, str) and is_package(name)):
                notes.append(f"dropped {str(name)[:60]!r}, which is not a package's name")
            elif name in own:
                pass
            elif version in (UNPINNED, "*") or (isinstance(version, str) and _is_range(version)):
                rebuilt[key] = dict(sorted({**rebuilt.get(key, {}), name: version}.items()))
            else:
                notes.append(f"dropped {name}, whose version is not one in the registry")
    save(files, rebuilt)
    if not notes and rebuilt != manifest:
        notes.append(f"kept only the new packages of {FILE}")
    return notes


def _is_range(version: str) -> bool:
    return len(version) < 60 and bool(_RANGE.fullmatch(version)) and not version.endswith(_ARCHIVES)
