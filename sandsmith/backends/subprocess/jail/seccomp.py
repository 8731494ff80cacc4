"""The system-call filters, compiled here to classic BPF so that no library is needed."""

import ctypes
import errno
import functools
import os
import socket
import struct
from typing import NamedTuple

from sandsmith.backends.subprocess.jail import landlock, linux

_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _ASK_BROKER, _KILL, _ERRNO = 0x7FFF_0000, 0x7FC0_0000, 0x8000_0000, 0x0005_0000
_DENY, _ABSENT = _ERRNO | errno.EPERM, _ERRNO | errno.ENOSYS
_PRETEND = _ERRNO  # with no error number, the call succeeds and does nothing
_UNSUPPORTED = _ERRNO | errno.EOPNOTSUPP
_ARCHITECTURES = {"x86_64": 0xC000_003E, "aarch64": 0xC000_00B7}
_FIRST_UNREVIEWED = 451  # later calls, and the x32 ones, look absent
_NEW_LISTENER = 8
_ANY_NAMESPACE = 0x7E02_0000

_DANGEROUS = """
    acct add_key bpf chroot delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick
    init_module ioperm iopl kcmp kexec_file_load kexec_load keyctl migrate_pages mount
    mount_setattr move_mount move_pages name_to_handle_at open_by_handle_at open_tree
    perf_event_open pidfd_getfd pivot_root process_madvise process_mrelease process_vm_readv
    process_vm_writev ptrace quotactl quotactl_fd reboot request_key setns swapoff swapon syslog
    umount2 unshare userfaultfd
"""
# Programs fall back from these. The filter cannot see into the first four, and the rest hold
# memory that belongs to no process, which the watchdog would miss.
_FALLEN_BACK_FROM = """
    clone3 io_uring_enter io_uring_register io_uring_setup memfd_create memfd_secret mq_open
    mq_unlink msgctl msgget msgrcv msgsnd semctl semget semop semtimedop shmat shmctl shmget
"""
_SCHEDULING = "prlimit64 sched_setattr sched_setparam sched_setscheduler sched_setaffinity"
_TYPE_INTO_TERMINAL = (0x5412, 0x541C)
_SET_SIGNAL_OWNER = {"fcntl": (8, 15), "ioctl": (0x8901, 0x8902)}
# chattr in both forms, the inode's generation in both forms, and enabling fs-verity.
_SET_FILE_FLAGS = (0x4008_6602, 0x401C_5820, 0x4008_7602, 0x4008_6604, 0x4080_6685)

SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
CHANGING_METADATA = (
    "chmod",
    "fchmod",
    "fchmodat",
    "chown",
    "fchown",
    "lchown",
    "fchownat",
    "utimensat",
)
NETWORKING = (
    "socket",
    "bind",
    "listen",
    "connect",
    "accept",
    "accept4",
    "getsockname",
    "getpeername",
)


class _Case(NamedTuple):
    """Gives `action` when the low 32 bits of an argument, under `mask`, equal `value`."""

    argument: int
    value: int
    action: int
    mask: int = 0xFFFF_FFFF


class _Filter:
    def __init__(self) -> None:
        self._rules: dict[int, tuple[list[_Case], int]] = {}

    def add(self, names: str, *cases: _Case, otherwise: int = _ALLOW) -> None:
        for name in names.split():
            if name in linux.NUMBERS:
                earlier = self._rules.get(linux.NUMBERS[name], ([], 0))[0]
                self._rules[linux.NUMBERS[name]] = ([*earlier, *cases], otherwise)

    def compile(self) -> bytes:
        code = [
            (_LOAD, 0, 0, 4),
            (_IF_EQUAL, 1, 0, _ARCHITECTURES[os.uname().machine]),
            (_RETURN, 0, 0, _KILL),
            (_LOAD, 0, 0, 0),
            (_IF_AT_LEAST, 0, 1, _FIRST_UNREVIEWED),
            (_RETURN, 0, 0, _ABSENT),
            *self._search(sorted(self._rules)),
        ]
        return b"".join(struct.pack("HBBI", *instruction) for instruction in code)

    def _search(self, numbers: list[int]) -> list[tuple[int, int, int, int]]:
        """Branch by halves: the kernel runs the filter on every call number when loading it."""
        if len(numbers) > 4:
            middle = len(numbers) // 2
            lower = self._search(numbers[:middle])
            skip = [(_IF_AT_LEAST, 0, 1, numbers[middle]), (0x05, 0, 0, len(lower))]
            return [*skip, *lower, *self._search(numbers[middle:])]
        code = []
        for number in numbers:
            cases, otherwise = self._rules[number]
            code.append((_IF_EQUAL, 0, 4 * len(cases) + 1, number))
            for case in cases:
                code += [
                    (_LOAD, 0, 0, 16 + 8 * case.argument),
                    (_AND, 0, 0, case.mask),
                    (_IF_EQUAL, 0, 1, case.value),
                    (_RETURN, 0, 0, case.action),
                ]
            code.append((_RETURN, 0, 0, otherwise))
        return [*code, (_RETURN, 0, 0, _ALLOW)]


def _common(families: list[int], pinned: bool) -> _Filter:
    rules = _Filter()
    rules.add(_DANGEROUS, otherwise=_DENY)
    rules.add(_FALLEN_BACK_FROM, otherwise=_ABSENT)
    rules.add("clone", _Case(0, 0, _ALLOW, _ANY_NAMESPACE), otherwise=_DENY)
    rules.add("ioctl", *(_Case(1, request, _DENY) for request in _TYPE_INTO_TERMINAL))
    rules.add("socket", *(_Case(0, family, _ALLOW) for family in families), otherwise=_DENY)
    if pinned:
        rules.add("sched_setaffinity", otherwise=_DENY)
    return rules


def _only_connected_pairs(rules: _Filter) -> None:
    """Refuse a pair of datagram sockets, either of which could send to any address."""
    kinds = (socket.SOCK_STREAM, socket.SOCK_SEQPACKET)
    rules.add("socketpair", *(_Case(1, kind, _ALLOW, 0xF) for kind in kinds), otherwise=_DENY)


@functools.cache
def inside_namespaces(*, unix_sockets: bool, pinned: bool) -> bytes:
    """Return the filter for a sandbox with namespaces. `pinned` fixes its processors."""
    families = [socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK]
    rules = _common([*families, socket.AF_UNIX] if unix_sockets else [*families], pinned)
    if not unix_sockets:
        _only_connected_pairs(rules)
    # Process 1 is the supervisor, which must not be slowed down.
    rules.add(_SCHEDULING.replace("sched_setaffinity", ""), _Case(0, 1, _DENY))
    rules.add("setpriority", _Case(1, 1, _DENY), _Case(0, os.PRIO_PROCESS, _ALLOW), otherwise=_DENY)
    return rules.compile()


@functools.cache
def without_namespaces(*, network: bool, pinned: bool, abi: int) -> bytes:
    """Return the filter that covers what Landlock alone leaves open."""
    rules = _common([socket.AF_INET, socket.AF_INET6] if network else [], pinned)
    _only_connected_pairs(rules)
    if not network:  # the broker imitates a loopback, on sockets that know no TCP options
        rules.add(" ".join(NETWORKING), otherwise=_ASK_BROKER)
        levels = (_Case(1, level, _PRETEND) for level in (socket.IPPROTO_IP, socket.IPPROTO_TCP))
        rules.add("setsockopt", *levels, _Case(2, socket.SO_REUSEPORT, _PRETEND))
    rules.add(" ".join(SIGNALLING + CHANGING_METADATA), otherwise=_ASK_BROKER)
    own = _SCHEDULING.replace("sched_setaffinity", "") if pinned else _SCHEDULING
    rules.add(own, _Case(0, 0, _ALLOW), otherwise=_DENY)
    groups = (_Case(0, os.PRIO_PGRP, _DENY), _Case(0, os.PRIO_USER, _DENY))
    rules.add("setpriority", *groups, _Case(1, 0, _ALLOW), otherwise=_DENY)
    for name, requests in _SET_SIGNAL_OWNER.items():
        rules.add(name, *(_Case(1, request, _DENY) for request in requests))
    rules.add("ioctl", *(_Case(1, request, _DENY) for request in _SET_FILE_FLAGS))
    rules.add("prctl", _Case(0, linux.SET_DUMPABLE, _DENY))  # it would blind the watchdog
    rules.add("ioprio_set inotify_add_watch", otherwise=_DENY)
    rules.add("pidfd_open pidfd_send_signal openat2 utime utimes futimesat", otherwise=_ABSENT)
    rules.add("fallocate", otherwise=_UNSUPPORTED)  # it fills a disk faster than sampling sees
    rules.add(
        "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr "
        "getxattr lgetxattr listxattr llistxattr",
        otherwise=_UNSUPPORTED,
    )
    if abi < landlock.TRUNCATE_ABI:
        rules.add("truncate", otherwise=_DENY)
        mask = os.O_TRUNC | os.O_ACCMODE
        for name, flags in (("open", 1), ("openat", 2)):
            unwritable = (os.O_TRUNC | os.O_RDONLY, os.O_TRUNC | os.O_ACCMODE)
            rules.add(name, *(_Case(flags, value, _DENY, mask) for value in unwritable))
    return rules.compile()


def enforce(program: bytes, *, brokered: bool = False) -> int:
    """Load a filter. If it is brokered, return the descriptor on which its questions arrive."""
    code = ctypes.create_string_buffer(program)
    header = struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    return linux.call("seccomp", 1, _NEW_LISTENER if brokered else 0, header)
