"""What `plan` asks about its interpreter between steps. Each answer is written to a JSON file."""

import hashlib
import importlib
import json
import os
import re
import sys


def place(answer_file: str) -> None:
    _answer(answer_file, {"workspace": os.getcwd(), "python": sys.executable})


def variables(answer_file: str) -> None:
    """Give the name of each variable's type."""
    named = list(vars(sys.modules["__main__"]).items())
    types = {name: type(value).__name__ for name, value in named if not name.startswith("__")}
    _answer(answer_file, types)


def files(answer_file: str, root: str, most: int, digested: list[str]) -> None:
    """List the regular files that are not hidden, up to one more than `most`.

    Those in `digested` have their SHA-256, and the others an empty text.
    """
    found: dict[str, str] = {}
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        for path in (os.path.join(folder, name) for name in sorted(names) if name[0] != "."):
            if len(found) <= most and os.path.isfile(path) and not os.path.islink(path):
                name = os.path.relpath(path, root)
                found[name] = _digest(path) if name in digested else ""
    _answer(answer_file, found)


def modules(answer_file: str, packages: list[str]) -> None:
    """Name the top-level modules that these installed packages provide."""
    from importlib.metadata import distributions

    importlib.invalidate_caches()
    wanted = set(map(_normalised, packages))
    found = {
        file.parts[0].partition(".")[0]: ""
        for package in distributions()
        if _normalised(package.metadata["Name"] or "") in wanted
        for file in package.files or ()
        if file.suffix in (".py", ".so")
    }
    _answer(answer_file, found)


def _normalised(requirement: str) -> str:
    name = re.split(r"[^\w.-]", requirement)[0]
    return re.sub(r"[-_.]+", "-", name).lower()


def _digest(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _answer(path: str, found: dict[str, str]) -> None:
    with open(path, "w") as file:
        json.dump(found, file)
