"""Runs Python as on a more restricted machine. The first argument lists the restrictions.

`user` leaves root for an ordinary account. `no-namespaces` and `no-landlock` have the kernel
refuse those, as a container's seccomp profile does.
"""

import os
import sys
from pathlib import Path

from sandsmith.backends.subprocess.jail import linux, rootfs, seccomp

ACCOUNT = 54321


def become_ordinary_user():
    """Python may be under a private home, so first give this process its own way to it."""
    linux.call("unshare", linux.NEW_MOUNTS)
    linux.call("mount", None, "/", None, rootfs._RECURSIVE | rootfs._PRIVATE, None)
    needed = [Path(sys.base_prefix), Path(sys.prefix), Path(__file__).parents[2], Path.cwd()]
    handles = {path: os.open(path, os.O_PATH) for path in needed}
    os.umask(0o022)
    for path in handles:
        for parent in reversed(path.parents):
            if parent.exists() and not parent.stat().st_mode & 0o001:
                linux.call("mount", "tmpfs", str(parent), "tmpfs", 0, "mode=755")
    # Outermost first, or an inner one's mount point would pass for the folder that holds it.
    for path, fd in sorted(handles.items()):
        if not path.exists():
            rootfs._bind(f"/proc/self/fd/{fd}", str(path))
    os.chown(needed[-1], ACCOUNT, ACCOUNT)
    os.chdir(needed[-1])
    os.setgroups([])
    os.setgid(ACCOUNT)
    os.setuid(ACCOUNT)


if __name__ == "__main__":
    restrictions = sys.argv[1].split(",")
    if "user" in restrictions and os.getuid() == 0:
        become_ordinary_user()
    rules = seccomp._Filter()
    if "no-namespaces" in restrictions:
        rules.add("unshare", otherwise=seccomp._DENY)
    if "no-landlock" in restrictions:
        rules.add("landlock_create_ruleset", otherwise=seccomp._ABSENT)
    linux.prctl(linux.SET_NO_NEW_PRIVILEGES, 1)
    seccomp.enforce(rules.compile())
    os.execve(sys.executable, [sys.executable, *sys.argv[2:]], {**os.environ, "HOME": os.getcwd()})
