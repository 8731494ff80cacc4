"""The audit file: one line of JSON for each run, sandbox and piece of code."""

import getpass
import json
import os
import re
import socket
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError
from sandsmith.core.events import Event, RunFinished, RunStarted, SandboxEvent
from sandsmith.core.listener import Listener


class AuditFile(Listener):
    """Appends to a file that other processes may be appending to, or rotating."""

    class Options(PluginOptions):
        """The options of the `audit` listener.

        Attributes:
            file: The file to append to. Setting `audit.file` sets this and enables the listener.
        """

        file: Path

    required = True

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self._who = {"user": _user(), "host": socket.gethostname()}

    def hear(self, event: Event) -> None:
        if not isinstance(event, SandboxEvent | RunStarted | RunFinished):
            return
        fields = {key: value for key, value in vars(event).items() if value is not None}
        record = {
            "time": datetime.fromtimestamp(fields.pop("time"), UTC).isoformat(),
            "event": re.sub(r"(?<=.)(?=[A-Z])", "_", type(event).__name__).lower(),
            **self._who,
            "pid": os.getpid(),
            **fields,
        }
        self._append(f"{json.dumps(record, default=str)}\n".encode())

    def check(self) -> None:
        self._append(b"")

    def _append(self, line: bytes) -> None:
        path: Path = self.options.file
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            try:
                _write_whole(descriptor, line)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise ConfigError(
                f"Cannot write the audit file {path}: {error.strerror}. Make it writable, or "
                "change audit.file."
            ) from error


def _write_whole(descriptor: int, line: bytes) -> None:
    """Add the whole line or, if the disk fills, none of it."""
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(descriptor, fcntl.LOCK_EX)
    size = os.fstat(descriptor).st_size
    try:
        while line:
            line = line[os.write(descriptor, line) :]
    except OSError:
        with suppress(OSError):
            os.ftruncate(descriptor, size)
        raise


def _user() -> str:
    """Name the account that runs this process. `getuser` would believe any `USER` variable."""
    if sys.platform == "win32":
        return getpass.getuser()
    import pwd

    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # a container may run as a number with no name
        return str(os.getuid())
