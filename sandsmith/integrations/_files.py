"""Reads files as the peers' interfaces do: any that a program in the sandbox could read."""

import errno

from sandsmith.core.errors import SandboxFileError
from sandsmith.core.sandbox import Sandbox

_COPY = """
[ -e "$1" ] || exit 44
[ -f "$1" ] && copy=$(mktemp) || exit
cat -- "$1" >"$copy" && printf %s "$copy" || { rm -f "$copy"; exit 1; }
"""


async def read_visible(box: Sandbox, path: str) -> bytes:
    """Read a file, by way of a copy if it is outside the sandbox's writable folders."""
    try:
        return await box.read(path)
    except SandboxFileError as error:
        if error.errno != errno.EACCES:
            raise
        copy = await box.exec(["sh", "-c", _COPY, "sh", path])
        if copy.exit_code == 44:
            raise SandboxFileError(errno.ENOENT, f"The sandbox has no file {path!r}.") from None
        if copy.status != "ok":
            raise
    try:
        return await box.read(copy.stdout)
    finally:
        await box.exec(["rm", "-f", "--", copy.stdout])
