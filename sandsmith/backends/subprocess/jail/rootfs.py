"""Builds the read-only file system that sandboxes see, and each one's writable part."""

import os
import re
import stat

from sandsmith.backends.subprocess.jail import linux

_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC = 1, 2, 4, 8
_REMOUNT, _BIND, _RECURSIVE, _PRIVATE = 32, 4096, 16384, 1 << 18
_DETACH = 2
_STAGE = "/tmp"
_LOCAL_HOSTS = b"127.0.0.1 localhost sandbox\n::1 localhost\n"

DEVICES = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"]
FONTS = "/var/cache/sandsmith-fonts"
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
}


def _mount(source: str | None, target: str, kind: str | None, flags: int, data: str = "") -> None:
    linux.call("mount", source, target, kind, flags, data)


def _bind(source: str, target: str) -> None:
    if not os.path.exists(target):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        if os.path.isdir(source):
            os.mkdir(target)
        else:
            os.close(os.open(target, os.O_CREAT | os.O_WRONLY, 0o644))
    _mount(source, target, None, _BIND | _RECURSIVE)


def build(paths: list[str], fonts: str | None, workspace: str, user: tuple[int, int]) -> None:
    """Replace this mount namespace's root with one that holds only `paths`, read-only."""
    _mount(None, "/", None, _RECURSIVE | _PRIVATE)
    links = dict(_LINKS)
    sources = {FONTS: os.open(fonts, os.O_PATH)} if fonts else {}
    for path in (*paths, *DEVICES):
        real = os.path.realpath(path)
        if real != path:
            links[path] = real
        if real not in sources:
            sources[real] = os.open(real, os.O_PATH)  # now, because the stage may cover it
    _mount("tmpfs", _STAGE, "tmpfs", _NO_SUID, "mode=755")
    for folder in ("/proc", "/tmp", "/etc", "/dev/shm", workspace):
        os.makedirs(_STAGE + folder)
    bound: list[str] = []
    for path, fd in sorted(sources.items()):
        source, info = f"/proc/self/fd/{fd}", os.fstat(fd)
        if path.startswith("/etc/") and stat.S_ISREG(info.st_mode):  # each mount slows each fork
            with open(source, "rb") as original:
                _write(path, original.read())
        elif not path.startswith(tuple(bound)):
            _bind(source, _STAGE + path)
            bound.append(path + "/")
        os.close(fd)
    for path, target in sorted(links.items()):
        if not path.startswith(tuple(bound)) and not os.path.lexists(_STAGE + path):
            os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
            os.symlink(target, _STAGE + path)
            bound.append(path + "/")
    _write("/etc/passwd", b"sandbox:x:%d:%d::/tmp/home:/bin/sh\n" % user)
    _write("/etc/group", b"sandbox:x:%d:\n" % user[1])
    _write("/etc/hosts", _LOCAL_HOSTS)
    _write("/etc/nsswitch.conf", b"hosts: files dns\n")
    _mount("proc", _STAGE + "/proc", "proc", _NO_SUID | _NO_DEVICES | _NO_EXEC)
    os.chdir(_STAGE)
    linux.call("pivot_root", ".", ".")
    linux.call("umount2", ".", _DETACH)
    os.chdir("/")
    _seal()


def _write(path: str, content: bytes) -> None:
    os.makedirs(os.path.dirname(_STAGE + path), exist_ok=True)
    with open(_STAGE + path, "wb") as file:
        file.write(content)


def _seal() -> None:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split()[4] for line in table]
    for entry in escaped:
        point = os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), entry))
        if point != "/proc":
            kept = os.statvfs(point).f_flag & (_NO_DEVICES | _NO_EXEC)  # the kernel locks these
            _mount(None, point, None, _REMOUNT | _BIND | _READ_ONLY | _NO_SUID | kept)


def add_scratch(workspace: str, size: int, user: tuple[int, int], hosts: bytes) -> None:
    """Mount a fresh workspace, /tmp and /dev/shm that share `size` bytes, and a new /proc.

    `hosts`, unless it is empty, is added to /etc/hosts.
    """
    stage = "/dev/shm"
    options = f"size={size},nr_inodes={max(size >> 12, 1024)},mode=755"
    _mount("tmpfs", stage, "tmpfs", _NO_SUID | _NO_DEVICES, options)
    places = {f"{stage}/workspace": workspace, f"{stage}/tmp": "/tmp", f"{stage}/shm": stage}
    for source in places:
        os.mkdir(source)
        os.chown(source, *user)
    for name in os.listdir("/tmp"):  # a runtime under /tmp must stay in view
        _bind(f"/tmp/{name}", f"{stage}/tmp/{name}")
    if hosts:
        with open(f"{stage}/hosts", "wb") as file:
            file.write(_LOCAL_HOSTS + hosts)
        _bind(f"{stage}/hosts", "/etc/hosts")
    for source, target in places.items():
        _mount(source, target, None, _BIND | _RECURSIVE)
    _mount("proc", "/proc", "proc", _READ_ONLY | _NO_SUID | _NO_DEVICES | _NO_EXEC)


def lend_tmp() -> None:
    """Give the warm interpreter somewhere to write while it imports."""
    _mount("tmpfs", "/dev/shm", "tmpfs", _NO_SUID | _NO_DEVICES, "size=64m,mode=700")
