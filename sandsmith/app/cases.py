"""Reading a file of questions."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sandsmith.core.errors import InputError

_FIELDS: dict[str, tuple[Any, str]] = {
    "id": (str | int, "text or a whole number"),
    "data": (str | list | dict, "a file's name, a list of those, or an object of named ones"),
    "question": (str, "text"),
    "expect": (list | dict | None, "a list such as [42], an object, or null"),
}


@dataclass(frozen=True)
class Case:
    """One line of the file.

    Attributes:
        data: The data files as the line names them. `paths` is where that leads.
        problem: Why the line cannot be asked. It then has no question and no data.
    """

    id: str | int
    question: str | None = None
    data: Any = None
    paths: Any = None
    expect: Any = None
    problem: str | None = None

    @property
    def key(self) -> str:
        return str(self.id)


def read_cases(path: Path, *, scored: bool = True) -> list[Case]:
    """Read a JSON Lines file.

    A score needs every case, so with `scored` a bad line raises. Otherwise it becomes a case
    with a problem, `id` may be left out, and `expect` is ignored.
    """
    try:
        lines = path.read_bytes().removeprefix(b"\xef\xbb\xbf").splitlines()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    folder = Path() if str(path).startswith("/dev/") else path.parent
    required = list(_FIELDS) if scored else ["data", "question"]
    cases: dict[str, Case] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        name: str | int = f"line {number}"
        try:
            given = _object(line, required, scored)
            if "id" in given:
                if str(_field(given, "id")) in cases:
                    raise ValueError(f"the id {given['id']!r} is used twice")
                name = given["id"]
            case = _case(_unused(name, cases), given, required, folder)
        except ValueError as error:
            problem = f"{path}, line {number}: {error}."
            if scored:
                raise InputError(problem) from error
            case = Case(_unused(name, cases), problem=problem)
        cases[case.key] = case
    if all(case.problem for case in cases.values()):
        first = next((case.problem for case in cases.values()), "")
        raise InputError(f"{path} has no cases. {first}".strip())
    return list(cases.values())


def _object(line: bytes, required: list[str], scored: bool) -> dict[str, Any]:
    def refuse(constant: str) -> None:  # no answer equals NaN; elsewhere it is only an ignored key
        raise ValueError(f"it holds {constant}")

    form = f"A case is a JSON object on one line, with {_listed(required)}"
    try:
        given = json.loads(line.decode(), parse_constant=refuse if scored else None)
    except UnicodeDecodeError:
        raise ValueError("this is not UTF-8 text. Save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"this is not JSON ({getattr(error, 'msg', error)}). {form}") from None
    if not isinstance(given, dict):
        raise ValueError(f"this is not an object. {form}")
    return given


def _case(name: str | int, given: dict[str, Any], required: list[str], folder: Path) -> Case:
    if missing := [key for key in required if key not in given]:
        raise ValueError(f"this has no {missing[0]}. A case needs {_listed(required)}")
    fields = {key: _field(given, key) for key in required if key != "id"}
    if fields.get("expect") in ([], {}):
        raise ValueError("expect is empty, so any answer would pass")
    data = fields["data"]
    if isinstance(data, dict) and data:
        return Case(name, paths={key: _path(item, folder) for key, item in data.items()}, **fields)
    listed = data if isinstance(data, list) and data else [data]
    return Case(name, paths=[_path(item, folder) for item in listed], **fields)


def _path(text: object, folder: Path) -> str:
    """A name such as `warehouse://sales` is for a data source to read, and stays as it is."""
    if not isinstance(text, str) or not _is_file_name(text):
        raise ValueError("data is not a file's name")
    return text if "://" in text else str(folder / os.path.expanduser(text))


def _listed(keys: list[str]) -> str:
    return f"the keys {', '.join(keys[:-1])} and {keys[-1]}"


def _is_file_name(text: str) -> bool:
    try:
        return bool(text) and b"\0" not in os.fsencode(text)
    except UnicodeEncodeError:
        return False


def _field(given: dict[str, Any], key: str) -> Any:
    kind, in_words = _FIELDS[key]
    if not isinstance(given[key], kind) or isinstance(given[key], bool):
        raise ValueError(f"{key} must be {in_words}")
    return given[key]


def _unused(name: str | int, cases: dict[str, Case]) -> str | int:
    while str(name) in cases:  # someone's own id looks like a line's
        name = f"{name}+"
    return name
