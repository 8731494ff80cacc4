"""Checks a caller's arguments, and turns them into frames for the guest."""

import errno
import json
import math
import os
from collections.abc import Mapping, Sequence

from sandsmith.core.errors import InputError, SandboxFileError
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.session import Frame


def run_request(code: str) -> list[Frame]:
    if not isinstance(code, str):
        raise InputError(f"The code must be a str, not {type(code).__name__}.")
    return [(frames.RUN, _fitting(code.encode("utf-8", "surrogatepass"), "The code"))]


def exec_request(
    argv: Sequence[str],
    stdin: bytes | str | None,
    cwd: str | None,
    env: Mapping[str, str] | None,
    *,
    background: bool = False,
) -> list[Frame]:
    if isinstance(argv, str | bytes) or not argv:
        raise InputError(
            "argv must be a list such as ['ls', '-l']. For a shell, use ['sh', '-c', COMMAND]."
        )
    request = {
        "argv": [_text(word, "Each of argv") for word in argv],
        "cwd": None if cwd is None else _text(cwd, "cwd"),
        "env": checked_env(env or {}),
        "background": background,
    }
    data = stdin.encode(errors="replace") if isinstance(stdin, str) else stdin or b""
    if not isinstance(data, bytes | bytearray):
        raise InputError(f"stdin must be bytes or a str, not {type(stdin).__name__}.")
    return with_data((frames.EXEC, _fitting(json.dumps(request).encode(), "The command")), data)


def file_request(kind: int, path: str, **fields: object) -> Frame:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if not isinstance(text, str) or not 0 < len(text) < 4096 or "\0" in text:
        raise SandboxFileError(errno.EINVAL, f"{str(path)[:200]!r} is not a usable path.")
    return kind, json.dumps({"path": text, **fields}).encode()


def with_data(head: Frame, data: bytes) -> list[Frame]:
    view = memoryview(data).cast("B")
    starts = range(0, len(view), frames.CHUNK)
    return [
        head,
        *((frames.DATA, view[at : at + frames.CHUNK]) for at in starts),
        (frames.END, b""),
    ]


def checked_timeout(seconds: float) -> float:
    if not isinstance(seconds, int | float) or not 0 < seconds < math.inf:
        raise InputError(f"The timeout must be a positive number of seconds, not {seconds!r}.")
    return seconds


def checked_env(env: Mapping[str, str]) -> dict[str, str]:
    for name in env:
        if not _text(name, "A variable's name") or "=" in name:
            raise InputError(f"{name!r} cannot be the name of an environment variable.")
    return {name: _text(value, f"The value of {name}") for name, value in env.items()}


def _text(value: object, what: str) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise InputError(f"{what} must be a str without NUL characters.")
    return text


def _fitting(payload: bytes, what: str) -> bytes:
    if len(payload) > frames.MAX_PAYLOAD:
        raise InputError(f"{what} is over {frames.MAX_PAYLOAD >> 20} MB. Send data with write().")
    return payload
