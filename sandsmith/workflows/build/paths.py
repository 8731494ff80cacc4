"""Decides which paths may be part of a project. Models and sandboxes both propose them."""

import re
import unicodedata
from collections.abc import Iterable
from fnmatch import fnmatchcase

from sandsmith.core.config.loading import CONFIG_FILE, POLICY_FILE
from sandsmith.core.project import ProjectKind

LARGEST_FILE = 2 * 2**20

_NAME = re.compile(r"[\w.@+()\[\]][\w.@+()\[\] -]*")
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?")
# Other hidden files configure git, editors, shells and package managers, which obey them unasked.
_HARMLESS_HIDDEN = (".gitignore", ".gitkeep", ".env.example", ".editorconfig")


def path_problem(path: str, others: Iterable[str] = ()) -> str | None:
    """Say why a file cannot have this path in a project that holds `others`."""
    names = _folded(path).split("/")
    if ".." in names or path.startswith(("/", "~")) or "\\" in path or path[1:2] == ":":
        return "it leads out of the project"
    if len(path.encode(errors="replace")) > 240:
        return "it is too long"
    if not all(map(_NAME.fullmatch, path.split("/"))) or any(
        name.endswith((".", " ")) or _DEVICE.fullmatch(name) for name in names
    ):
        return "it is not a portable file name"
    hidden = [name for name in names if name.startswith(".")]
    if hidden and (hidden != names[-1:] or hidden[0] not in _HARMLESS_HIDDEN):
        return "it is a hidden file, which other programs might obey"
    if names[-1] in (CONFIG_FILE, POLICY_FILE):
        return "Sandsmith would take it for your configuration"
    own = f"{_folded(path)}/"
    for other in others:
        theirs = f"{_folded(other)}/"
        if other != path and (own.startswith(theirs) or theirs.startswith(own)):
            return f"it clashes with {other}"
    return None


def refusal(path: str, kind: ProjectKind, others: Iterable[str] = ()) -> str | None:
    """Say why a model may not write or delete this path."""
    patterns = [*kind.protected, *kind.installed_folders]
    patterns += [f"{folder}/*" for folder in kind.installed_folders]
    owned = any(fnmatchcase(_folded(path), _folded(pattern)) for pattern in patterns)
    return path_problem(path, others) or ("it belongs to the toolchain" if owned else None)


def _folded(path: str) -> str:
    """Spell a path as the file systems of macOS and Windows compare it."""
    return unicodedata.normalize("NFC", path).casefold()
