"""Opens files for the host, without being led out of the sandbox's own folders."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import time
from collections.abc import Iterator

from .reactor import write_all

_FOLDER = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_LISTABLE = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Files:
    """A relative path must stay in the workspace. An absolute one may also be under `tmp`."""

    def __init__(self, workspace: str, tmp: str) -> None:
        self._roots = [os.path.realpath(workspace), os.path.realpath(tmp)]

    def open_for_reading(self, path: str, limit: int) -> int:
        folder, name = self.locate(path)
        try:
            _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False))
            fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        finally:
            os.close(folder)
        try:
            info = os.fstat(fd)
            _require_regular(info)  # it may have been swapped meanwhile
            if info.st_size > limit:
                raise too_large(limit)
        except OSError:
            os.close(fd)
            raise
        return fd

    def locate(self, path: str, *, create: bool = False) -> tuple[int, str]:
        """Return the open folder that holds the file `path`, and the name in it."""
        if path.endswith("/") or os.path.isdir(os.path.join(self._roots[0], path)):
            raise OSError(errno.EISDIR, "it is a folder")
        root, names = self._resolve(path)
        if not names:
            raise OSError(errno.EISDIR, "it is a folder")
        return self._descend(root, names[:-1], create), names[-1]

    def make_folder(self, path: str, mode: int) -> None:
        root, names = self._resolve(path)
        if names:
            with _closing(self._descend(root, names[:-1], True)) as parent:
                with contextlib.suppress(FileExistsError):
                    os.mkdir(names[-1], dir_fd=parent)
                with _closing(os.open(names[-1], _LISTABLE, dir_fd=parent)) as folder:
                    os.fchmod(folder, mode & 0o777)

    def make_link(self, path: str, target: str) -> None:
        parent, name = os.path.split(path)
        with _closing(self._descend(*self._resolve(parent), True)) as folder:
            with contextlib.suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
            os.symlink(target, name, dir_fd=folder)

    def listing(self, path: str, recursive: bool) -> Iterator[list[object]]:
        """Yield the path, mode, size and link target of what a folder holds, following no link."""
        with _closing(self._descend(*self._resolve(path), False)) as folder:
            yield from _entries(folder, ".", "", recursive)

    def _resolve(self, path: str) -> tuple[str, list[str]]:
        """Return the root that `path` is under, and the names that lead from there to it.

        Links are resolved here and the result is then walked without following any, so code
        that swaps one in meanwhile causes only an error.
        """
        real = os.path.realpath(os.path.join(self._roots[0], path))
        allowed = self._roots if os.path.isabs(path) else self._roots[:1]
        for root in allowed:
            if f"{real}/".startswith(f"{root}/"):
                return root, real[len(root) :].split("/")[1:]
        raise OSError(errno.EACCES, f"it leads outside {' and '.join(allowed)}")

    def _descend(self, root: str, parents: list[str], create: bool) -> int:
        folder = os.open(root, _FOLDER)
        for part in parents:
            try:
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, dir_fd=folder)
                inner = os.open(part, _FOLDER, dir_fd=folder)
            finally:
                os.close(folder)
            folder = inner
        return folder

    def announce_module(self, folder: int) -> None:
        """Make `import` notice a new file in `folder`, or a new package in the workspace.

        It lists a folder again only once the folder's time has changed, and before Linux 6.13
        that clock ticks less often than calls arrive.
        """
        now = time.time_ns()
        with contextlib.suppress(OSError):
            os.utime(".", ns=(now, now), dir_fd=folder)
            os.utime(self._roots[0], ns=(now, now), follow_symlinks=False)


class Upload:
    """A file on its way in. It replaces the old one only once it is whole."""

    def __init__(self, files: Files, path: str, mode: int | None = None) -> None:
        self._files = files
        self._folder, self._name = files.locate(path, create=True)
        self._draft = f".upload-{os.urandom(8).hex()}"
        self._fd = -1
        try:
            kept = self._old_mode(must_be_writable=mode is None)
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            self._fd = os.open(self._draft, flags, kept, dir_fd=self._folder)
            if mode is not None:
                os.fchmod(self._fd, mode & 0o777)
        except OSError:
            self.close()
            raise

    def add(self, data: bytes) -> None:
        write_all(self._fd, data)

    def commit(self) -> None:
        os.replace(self._draft, self._name, src_dir_fd=self._folder, dst_dir_fd=self._folder)
        if self._name.endswith(".py"):
            self._files.announce_module(self._folder)

    def close(self) -> None:
        if self._fd >= 0:
            os.close(self._fd)
            with contextlib.suppress(OSError):
                os.unlink(self._draft, dir_fd=self._folder)
        os.close(self._folder)

    def _old_mode(self, must_be_writable: bool) -> int:
        try:
            info = os.stat(self._name, dir_fd=self._folder, follow_symlinks=False)
        except FileNotFoundError:
            return 0o644
        _require_regular(info)
        if must_be_writable and not info.st_mode & stat.S_IWUSR:
            raise OSError(errno.EACCES, os.strerror(errno.EACCES))
        return info.st_mode & 0o777


@contextlib.contextmanager
def _closing(fd: int) -> Iterator[int]:
    try:
        yield fd
    finally:
        os.close(fd)


def _entries(parent: int, name: str, prefix: str, recursive: bool) -> Iterator[list[object]]:
    with _closing(os.open(name, _LISTABLE, dir_fd=parent)) as folder:
        for child in os.listdir(folder):
            with contextlib.suppress(FileNotFoundError):
                info = os.stat(child, dir_fd=folder, follow_symlinks=False)
                link = os.readlink(child, dir_fd=folder) if stat.S_ISLNK(info.st_mode) else None
                yield [prefix + child, info.st_mode, info.st_size, link]
                if recursive and stat.S_ISDIR(info.st_mode):
                    yield from _entries(folder, child, f"{prefix}{child}/", recursive)


def too_large(limit: int) -> OSError:
    return OSError(errno.EFBIG, f"it is over the limit of {limit >> 20} MB (sandbox.read_limit_mb)")


def _require_regular(info: os.stat_result) -> None:
    if stat.S_ISDIR(info.st_mode):
        raise OSError(errno.EISDIR, "it is a folder")
    if not stat.S_ISREG(info.st_mode):
        raise OSError(errno.EINVAL, "it is not a regular file")
