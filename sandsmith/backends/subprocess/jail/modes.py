"""The three ways to confine a fork of the warm interpreter."""

import errno
import fcntl
import math
import os
import resource
import signal
import socket
import struct
import sys
from typing import Any

from sandsmith.backends.subprocess.jail import landlock, linux, rootfs, seccomp, site_fixes
from sandsmith.backends.subprocess.jail.broker import Broker
from sandsmith.backends.subprocess.jail.loopback import ImitatedLoopback
from sandsmith.core.guest.program.settings import FONT_CACHE, Settings, packages_folder
from sandsmith.core.guest.program.supervisor import Supervisor
from sandsmith.core.guest.program.tree import LINUX, PAGE, read_file

_NOBODY = 65534
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_HARMLESS = ["/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/sys/devices/system/cpu"]


class Unconfined:
    """No isolation. Each sandbox has its own folder, and the supervisor's watchdog.

    Attributes:
        layers: What is in force, in words.
    """

    def __init__(self, plan: dict[str, Any]) -> None:
        self.plan = plan
        self.layers = ["no isolation"]

    def prepare(self) -> None:
        """Confine the warm interpreter, before it imports anything."""
        if self.plan["fonts"]:
            os.environ[FONT_CACHE] = self.plan["fonts"]
        os.environ["MPLCONFIGDIR"] = f"{self.plan['folder']}/matplotlib"

    def fork(self) -> int:
        return os.fork()

    def enter(self, settings: Settings, number: int, fds: tuple[int, int]) -> Supervisor:
        """Confine this fork, and return the supervisor that will run in it."""
        os.setsid()
        _set_limits(settings, number)
        folder = f"{self.plan['folder']}/{number}"
        for name in ("workspace", "tmp"):
            os.makedirs(f"{folder}/{name}")
        os.chdir(f"{folder}/workspace")
        return Supervisor(settings, fds, f"{folder}/tmp")


class Landlocked(Unconfined):
    """Landlock and seccomp, for where namespaces are denied."""

    def prepare(self) -> None:
        super().prepare()
        os.environ["GIT_CONFIG_NOSYSTEM"] = "1"  # git gives up on a file that it may not read
        self._abi = min(landlock.abi(), self.plan["landlock_abi"])
        if not self._abi:
            raise OSError("this kernel has no Landlock")
        linux.prctl(linux.SET_NO_NEW_PRIVILEGES, 1)
        _try_in_child(lambda: seccomp.enforce(self._filter(False, False), brokered=True))
        self._site_fixes = read_file(site_fixes.__file__, 1 << 20)
        site_fixes.move_shared_memory()
        self.layers = [f"Landlock v{self._abi}", "seccomp", "no capabilities", "rlimits"]

    def enter(self, settings: Settings, number: int, fds: tuple[int, int]) -> Supervisor:
        supervisor = super().enter(settings, number, fds)
        folder = os.path.dirname(os.getcwd())
        with open(f"{packages_folder(f'{folder}/tmp')}/sitecustomize.py", "wb") as file:
            file.write(self._site_fixes)
        if settings.disk_limit:
            _lower(resource.RLIMIT_FSIZE, settings.disk_limit)
        linux.drop_privileges()
        readable = [*self.plan["paths"], *_HARMLESS, *filter(None, [self.plan["fonts"]])]
        if settings.network == "all":
            readable += ["/etc/hosts", "/etc/nsswitch.conf"]
        writable = [f"{folder}/workspace", f"{folder}/tmp", *rootfs.DEVICES]
        loopback = ImitatedLoopback(f"{folder}/ports")
        if settings.network == "none":
            supervisor.tunnel.loopback = loopback
        # The supervisor needs /proc, where its children could read the host's command lines. It
        # writes to their memory there, to give them the results of socket calls.
        own = [*writable, "/proc", f"{folder}/ports"]
        landlock.enforce(landlock.ruleset(self._abi, readable, own, scope=True))
        program = self._filter(settings.network == "all", settings.cpu_limit is not None)
        broker = Broker(supervisor, folder, loopback)

        def confine() -> None:
            landlock.enforce(landlock.ruleset(self._abi, readable, writable, scope=False))
            broker.enrol(program)

        supervisor.confine = confine
        return supervisor

    def _filter(self, network: bool, pinned: bool) -> bytes:
        return seccomp.without_namespaces(network=network, pinned=pinned, abi=self._abi)


class Namespaced(Unconfined):
    """Namespaces, with Landlock and seccomp inside them.

    The warm interpreter is process 1 of a namespace of its own, within which the sandboxes'
    are nested, so the kernel ends them all when it ends.
    """

    def prepare(self) -> None:
        self._abi = min(landlock.abi(), self.plan["landlock_abi"])
        self._user = (os.getuid(), os.getgid())
        self._demote = False
        paths: list[str] = self.plan["paths"]
        taken = any(f"{os.path.realpath(path)}/".startswith("/workspace/") for path in paths)
        self._workspace = "/sandbox-workspace" if taken else "/workspace"
        try:
            linux.call("unshare", linux.NEW_MOUNTS | linux.NEW_PIDS)
            self._demote = os.getuid() == 0 and _nobody_can_read(self.plan["shared"])
        except PermissionError:
            _enter_user_namespace(linux.NEW_MOUNTS | linux.NEW_PIDS, os.open("/proc", os.O_PATH))
        if self._demote:
            self._user = (_NOBODY, _NOBODY)
        _become_first_process()
        self._hosts = read_file("/etc/hosts", 1 << 20)
        os.umask(0o022)
        rootfs.build(paths, self.plan["fonts"], self._workspace, self._user)
        rootfs.lend_tmp()
        os.environ.update({FONT_CACHE: rootfs.FONTS, "MPLCONFIGDIR": "/dev/shm/matplotlib"})
        self._pids = os.open("/proc/self/ns/pid", os.O_RDONLY)
        trial = Settings({"network": "none", "disk_limit": 1 << 20, "cpu_limit": None})
        self._filter(trial)  # compiled once, here, for the usual case
        _try_in_child(lambda: self._isolate(trial), self.fork)
        self.layers = [
            "namespaces (user, mount, PID, network, IPC, UTS)",
            *([f"Landlock v{self._abi}"] if self._abi else []),
            "seccomp",
            "user nobody" if self._demote else "no capabilities",
            "rlimits",
        ]

    def fork(self) -> int:
        linux.call("unshare", linux.NEW_PIDS)
        pid = -1
        try:
            pid = os.fork()
        finally:
            if pid:
                linux.call("setns", self._pids, linux.NEW_PIDS)
        return pid

    def enter(self, settings: Settings, number: int, fds: tuple[int, int]) -> Supervisor:
        os.setsid()
        _set_limits(settings, number)
        self._isolate(settings)
        if settings.process_limit:  # counted within the user namespace, supervisor included
            _lower(resource.RLIMIT_NPROC, settings.process_limit + 1)
        return Supervisor(settings, fds, "/tmp", measure_disk=False)

    def _isolate(self, settings: Settings) -> None:
        offline = settings.network == "none"
        flags = linux.NEW_MOUNTS | linux.NEW_IPC | linux.NEW_HOSTNAME | linux.NEW_CGROUP
        linux.call("unshare", flags | (linux.NEW_NETWORK if offline else 0))
        socket.sethostname("sandbox")
        if offline:
            with socket.socket() as probe:
                fcntl.ioctl(probe, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
        writable_proc = os.open("/proc", os.O_PATH)
        _write_proc(writable_proc, "oom_score_adj", "900")
        assert settings.disk_limit
        hosts = b"" if offline else self._hosts
        rootfs.add_scratch(self._workspace, settings.disk_limit, self._user, hosts)
        os.chdir(self._workspace)
        if self._demote:
            os.setgroups([])
            os.setgid(_NOBODY)
            os.setuid(_NOBODY)
            linux.prctl(linux.SET_DUMPABLE, 1)
        _enter_user_namespace(0, writable_proc)
        linux.drop_privileges()
        if self._abi > 1:  # version 1 would forbid moving a file to another folder
            writable = [self._workspace, "/tmp", "/dev"]
            landlock.enforce(landlock.ruleset(self._abi, ["/"], writable, scope=True))
        seccomp.enforce(self._filter(settings))

    def _filter(self, settings: Settings) -> bytes:
        # The host's network comes with its abstract Unix sockets, unless Landlock hides them.
        private = settings.network == "none" or self._abi >= landlock.SCOPE_ABI
        return seccomp.inside_namespaces(
            unix_sockets=private, pinned=settings.cpu_limit is not None
        )


MODES = {"namespaces": Namespaced, "landlock": Landlocked, "none": Unconfined}


def _write_proc(proc: int, name: str, text: str) -> None:
    fd = os.open(f"self/{name}", os.O_WRONLY, dir_fd=proc)
    try:
        os.write(fd, text.encode())
    finally:
        os.close(fd)


def _enter_user_namespace(flags: int, proc: int) -> None:
    user, group = os.getuid(), os.getgid()
    linux.call("unshare", linux.NEW_USERS | flags)
    _write_proc(proc, "setgroups", "deny")
    _write_proc(proc, "uid_map", f"{user} {user} 1")
    _write_proc(proc, "gid_map", f"{group} {group} 1")
    os.close(proc)


def _become_first_process() -> None:
    """Fork into the new PID namespace. The parent stays outside, to watch for the host's end."""
    host = os.getppid()
    if not (child := os.fork()):
        linux.prctl(linux.SET_PARENT_DEATH_SIGNAL, signal.SIGKILL)
        return
    os.closerange(0, 16)  # the host must see the control socket close when the child ends
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    while os.getppid() == host and not os.waitpid(child, os.WNOHANG)[0]:
        signal.sigtimedwait([signal.SIGCHLD], 0.5)
    os._exit(0)


def _nobody_can_read(shared: list[str]) -> bool:
    """Say whether the user exists here, and Python and `shared` are readable by everyone."""
    ranges = [map(int, line.split()) for line in read_file("/proc/self/uid_map").splitlines()]
    paths = [
        sys.executable,
        os.__file__,
        *shared,
        *(p for p in sys.path if p.endswith("-packages")),
    ]
    return any(first <= _NOBODY < first + count for first, _, count in ranges) and all(
        os.stat(path).st_mode & 0o004 for path in paths if os.path.exists(path)
    )


def _try_in_child(step: Any, fork: Any = os.fork) -> None:
    """Try a step in a child, so that a machine that forbids it is found out at the start."""
    answer, report = os.pipe()
    if not (child := fork()):
        try:
            step()
            os.write(report, b"ok")
        except Exception as error:
            os.write(report, f"{getattr(error, 'errno', None) or 0} {error}".encode())
        finally:
            os._exit(0)
    os.close(report)
    outcome = os.read(answer, 1000).decode()
    os.close(answer)
    if outcome != "ok":
        os.waitpid(child, 0)
        code, _, reason = (outcome or f"{errno.EPERM} a trial process was killed").partition(" ")
        raise OSError(int(code), reason.removeprefix(f"[Errno {code}] "))


def _lower(limit: int, value: int) -> None:
    hard = resource.getrlimit(limit)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(limit, (value, value))


def _set_limits(settings: Settings, number: int) -> None:
    _lower(resource.RLIMIT_CORE, 0)
    if not LINUX:
        return
    _lower(resource.RLIMIT_NOFILE, 16384)
    if settings.memory_limit:
        # Only a backstop to the watchdog: runtimes reserve far more than they touch.
        inherited = int(read_file("/proc/self/statm").split()[5]) * PAGE
        _lower(resource.RLIMIT_DATA, inherited + 2 * settings.memory_limit + (4 << 30))
    if settings.cpu_limit:
        cores = sorted(os.sched_getaffinity(0))
        chosen = range(number, number + math.ceil(min(settings.cpu_limit, len(cores))))
        os.sched_setaffinity(0, {cores[index % len(cores)] for index in chosen})
