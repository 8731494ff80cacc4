"""The file in which a batch keeps its answers, a line each, and from which it resumes."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sandsmith.core.errors import ConfigError, InputError
from sandsmith.registry.files import write_atomically

FORMAT = 1

Record = dict[str, Any]

_KEYS = {"id", "question", "status", "result", "usage"}
_STREAMS = ("/dev/std", "/dev/fd/", "/proc/")


class AnswersFile:
    """A file that this process alone may write. Opening it changes nothing in it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.set_aside = path.with_name(f"{path.name}.old")
        self._real = path.resolve()  # replacing a link would leave its target behind
        with self._real.open("a+b") as file:
            file.seek(0)
            *lines, self._rest = file.read().split(b"\n")
        try:
            self.records: list[Record] = [json.loads(line) for line in lines if line.strip()]
            with suppress(ValueError):  # only its line end is missing
                self.records.append(json.loads(self._rest))
                self._rest = b'{"id":'
            newest = max((r.get("format", FORMAT) for r in self.records if "id" in r), default=0)
            if newest > FORMAT:
                raise ConfigError(
                    f"{path} has format {newest}, and this Sandsmith reads up to {FORMAT}. "
                    "Upgrade Sandsmith. Nothing was changed."
                )
            # A kill leaves the start of a line, and a power cut may leave zeros.
            cut = b'{"id":'.startswith(self._rest.rstrip(b"\0")[:6])
            if not (cut and all(record.keys() >= _KEYS for record in self.records)):
                raise ValueError(self._rest)
        except (ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(
                f"{path} holds something other than answers. Choose another --out."
            ) from error

    def keep(self, wanted: Callable[[Record], bool], *, setting_aside: bool = True) -> int:
        """Leave the last wanted record of each id, and no cut line. Count the answers set aside."""
        kept = {str(record["id"]): record for record in self.records if wanted(record)}
        dropped = [record for record in self.records if kept.get(str(record["id"])) is not record]
        answers = [r for r in dropped if setting_aside and r["status"] == "answered"]
        for record in answers:
            _append(self.set_aside, record)
        self.records = list(kept.values())
        if dropped or self._rest:
            write_atomically(self._real, "".join(map(line_of, self.records)), keeping_mode=True)
            self._rest = b""
        return len(answers)

    def add(self, record: Record) -> None:
        """Return once the record is on disk."""
        _append(self._real, record)
        self.records.append(record)


@contextmanager
def open_answers(path: Path) -> Iterator[AnswersFile]:
    with ExitStack() as held:
        try:
            if path.exists() and (not path.is_file() or str(path).startswith(_STREAMS)):
                raise InputError(f"{path} is not a regular file. Give --out a file's name.")
            real = path.resolve()
            real.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(real.with_name(f".{real.name}.lock"), timeout=0))
            answers = AnswersFile(path)
        except Timeout:
            raise InputError(
                f"Another run is writing {path}. Wait for it, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from error
        yield answers


def line_of(record: Record) -> str:
    return json.dumps(record) + "\n"


def _append(path: Path, record: Record) -> None:
    try:
        with path.open("ab", buffering=0) as file:
            size, data = file.tell(), line_of(record).encode()
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)  # or the next line would be joined to a part of this one
                raise
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}. Run again to go on.") from error
