"""A sandbox as a deepagents backend."""

import errno
import uuid

from sandsmith.app.sandbox_handles import BlockingSandbox, BridgedSandbox
from sandsmith.core.errors import InputError, SandboxFileError
from sandsmith.core.sandbox import Sandbox
from sandsmith.integrations._files import read_visible
from sandsmith.integrations._support import needing

with needing("deepagents"):
    from deepagents.backends.protocol import (
        ExecuteResponse,
        FileDownloadResponse,
        FileUploadResponse,
    )
    from deepagents.backends.sandbox import BaseSandbox

__all__ = ["SandsmithBackend"]

# The command comes on stdin, since an argument holds only 128 KiB. Models write for bash.
_SHELL = [
    "sh",
    "-c",
    """exec "$(command -v bash || echo sh)" -c 'eval "$(cat)"' 2>&1""",
]
_TIMED_OUT = 124
_FILE_ERRORS: dict[int | None, str] = {
    errno.ENOENT: "file_not_found",
    errno.EACCES: "permission_denied",
    errno.EPERM: "permission_denied",
    errno.EROFS: "permission_denied",
    errno.EISDIR: "is_directory",
    errno.EINVAL: "invalid_path",
    errno.ENOTDIR: "invalid_path",
    errno.ENAMETOOLONG: "invalid_path",
}


class SandsmithBackend(BaseSandbox):
    """Runs an agent's commands and file tools in a sandbox, which the caller opens and closes.

    Args:
        box: What `open_sandbox` or `open_async_sandbox` gave. Either serves sync and async agents.
    """

    def __init__(self, box: BlockingSandbox | Sandbox) -> None:
        if not isinstance(box, BlockingSandbox | BridgedSandbox):
            raise InputError(
                "SandsmithBackend takes an open sandbox, from sandsmith.open_sandbox() or "
                f"open_async_sandbox(), not {type(box).__name__}."
            )
        self._box, self._loop = box._box, box._loop
        self._id = f"sandsmith-{uuid.uuid4().hex}"

    @property
    def id(self) -> str:
        return self._id

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Run a shell command. With no timeout, or 0, `sandbox.timeout_seconds` applies."""
        return self._loop.call(self._execute(command, timeout))

    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        """Like `execute`. Cancelling it stops the command."""
        return await self._loop.wait(self._execute(command, timeout))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._loop.call(self._upload(path, content)) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._loop.call(self._download(path)) for path in paths]

    async def _execute(self, command: str, timeout: int | None) -> ExecuteResponse:
        result = await self._box.exec(_SHELL, stdin=command, timeout=timeout or None)
        output, code = result.stdout + result.stderr, result.exit_code
        if result.status == "timeout":
            output += f"\nThe command timed out after {result.duration_s:.0f} seconds."
            code = _TIMED_OUT
        elif result.status == "out_of_memory":
            output += "\nThe command ran out of memory."
        return ExecuteResponse(output=output, exit_code=code, truncated=result.truncated)

    async def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        try:
            await self._box.write(_absolute(path), content)
        except SandboxFileError as error:
            return FileUploadResponse(path=path, error=_FILE_ERRORS.get(error.errno, str(error)))
        return FileUploadResponse(path=path)

    async def _download(self, path: str) -> FileDownloadResponse:
        try:
            content = await read_visible(self._box, _absolute(path))
        except SandboxFileError as error:
            return FileDownloadResponse(path=path, error=_FILE_ERRORS.get(error.errno, str(error)))
        return FileDownloadResponse(path=path, content=content)


def _absolute(path: str) -> str:
    if not path.startswith("/"):
        raise SandboxFileError(errno.EINVAL, "deepagents takes only absolute paths.")
    return path
