"""Mends what Python does badly under Landlock alone. It is each such sandbox's `sitecustomize`.

The host's /dev/shm is denied, so multiprocessing's locks and shared memory become files in $TMPDIR.
"""

import os
import sys
from typing import Any

_SEMAPHORE_BYTES = 64


def move_shared_memory() -> None:
    sys.meta_path.insert(0, _Finder())


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name == "multiprocessing":  # before anything has bound the names that this replaces
            _replace_primitives()
        if name not in ("multiprocessing.heap", "multiprocessing.context"):
            return None
        from importlib.machinery import PathFinder

        spec: Any = PathFinder.find_spec(name, path)
        execute = spec.loader.exec_module

        def execute_and_mend(module: Any) -> None:
            execute(module)
            if name == "multiprocessing.heap":
                module.Arena._dir_candidates = []
            else:  # Python 3.14 prefers a fork server, which needs a Unix socket
                module._default_context._default_context = module._concrete_contexts["fork"]

        spec.loader.exec_module = execute_and_mend
        return spec


def _file_for(name: str) -> str:
    return f"{os.environ['TMPDIR']}/.shared-{name.lstrip('/')}"


def _replace_primitives() -> None:
    import ctypes
    import mmap
    from importlib import import_module

    libc = ctypes.CDLL(None)
    # Only glibc's sem_close ignores a semaphore that sem_open did not make.
    if not hasattr(libc, "gnu_get_libc_version"):
        return
    locks: Any = import_module("_multiprocessing")
    memory: Any = import_module("_posixshmem")
    native: Any = locks.SemLock

    class SemLock(native):  # type: ignore[misc]
        name: str | None = None

        def __new__(cls, kind: int, value: int, maxvalue: int, name: str, unlink: bool) -> Any:
            with open(_file_for(name), "xb") as file:
                file.write(bytes(_SEMAPHORE_BYTES))
            lock = cls._rebuild(0, kind, maxvalue, name)
            if unlink:
                os.unlink(_file_for(name))
                lock.name = None
            if libc.sem_init(ctypes.c_void_p(lock.handle), 1, value):
                raise ValueError("A semaphore cannot have this value.")
            return lock

        @classmethod
        def _rebuild(cls, handle: int, kind: int, maxvalue: int, name: str) -> Any:
            with open(_file_for(name), "r+b") as file:
                shared = mmap.mmap(file.fileno(), _SEMAPHORE_BYTES)
            address = ctypes.addressof(ctypes.c_char.from_buffer(shared))
            lock = super()._rebuild(address, kind, maxvalue, None)
            lock.shared, lock.name = shared, name
            return lock

    locks.SemLock = SemLock
    locks.sem_unlink = memory.shm_unlink = lambda name: os.unlink(_file_for(name))
    memory.shm_open = lambda name, flags, mode=0o777: os.open(_file_for(name), flags, mode)


def _drop_unreadable_folders() -> None:
    """An editable install puts a folder that cannot be read on the path, which breaks pip."""
    for entry in sys.path[:]:
        try:
            os.close(os.open(entry, os.O_RDONLY))
        except PermissionError:
            sys.path.remove(entry)
        except OSError:
            pass


if __name__ == "sitecustomize":
    _drop_unreadable_folders()
    move_shared_memory()
