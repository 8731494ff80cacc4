"""Host folders for sandboxes that have no mount namespace, and removal of dead owners' ones."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "run1-"  # the digit is the layout's version
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class RunFolder:
    """A folder that is locked for as long as its process lives."""

    def __init__(self, workdir: Path) -> None:
        workdir.mkdir(parents=True, exist_ok=True)
        self.path = workdir.resolve() / f"{_PREFIX}{os.urandom(8).hex()}"
        with _locked(workdir, fcntl.LOCK_SH):  # so that `reap` never finds it not yet locked
            self.path.mkdir(mode=0o700)
            self._lock = os.open(self.path, _OPEN_FOLDER)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def remove(self) -> None:
        remove_tree(self.path)
        os.close(self._lock)


def reap(workdir: Path) -> int:
    """Remove the folders that nobody has locked, and return how many sandboxes they held."""
    if not workdir.is_dir():
        return 0
    count = 0
    with _locked(workdir, fcntl.LOCK_EX):
        folders = list(workdir.glob(f"{_PREFIX}*"))
    for folder in folders:
        with contextlib.suppress(OSError), _locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
            held = sum(name.isdigit() for name in os.listdir(folder))
            remove_tree(folder)
            count += held
    return count


@contextlib.contextmanager
def _locked(folder: Path, how: int) -> Iterator[None]:
    fd = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(fd, how)
        yield
    finally:
        os.close(fd)


def remove_tree(path: Path) -> None:
    """Remove a folder whatever its depth and permissions, following no link.

    Each inner folder is first moved to the top, so nothing recurses and no path grows.
    """
    try:
        top = os.open(path, _OPEN_FOLDER)
    except OSError:
        return
    try:
        pending = _empty(top, top)
        while pending:
            name = pending.pop()
            folder = os.open(name, _OPEN_FOLDER, dir_fd=top)
            try:
                pending += _empty(folder, top)
            finally:
                os.close(folder)
            os.rmdir(name, dir_fd=top)
        os.rmdir(path)
    finally:
        os.close(top)


def _empty(folder: int, top: int) -> list[str]:
    moved = []
    for name in os.listdir(folder):
        if stat.S_ISDIR(os.stat(name, dir_fd=folder, follow_symlinks=False).st_mode):
            os.chmod(name, 0o700, dir_fd=folder)
            moved.append(f"gone-{os.urandom(8).hex()}")
            os.rename(name, moved[-1], src_dir_fd=folder, dst_dir_fd=top)
        else:
            os.unlink(name, dir_fd=folder)
    return moved
