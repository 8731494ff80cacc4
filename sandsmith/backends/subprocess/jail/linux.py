"""The system calls that Python does not wrap."""

import contextlib
import ctypes
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_libc.syscall.restype = ctypes.c_long

MACHINES = ("x86_64", "aarch64")

NEW_MOUNTS = 0x0002_0000
NEW_CGROUP = 0x0200_0000
NEW_HOSTNAME = 0x0400_0000
NEW_IPC = 0x0800_0000
NEW_USERS = 0x1000_0000
NEW_PIDS = 0x2000_0000
NEW_NETWORK = 0x4000_0000

SET_PARENT_DEATH_SIGNAL, SET_DUMPABLE, SET_NO_NEW_PRIVILEGES = 1, 4, 38
_HUGE_PAGE, _COLLAPSE = 2 << 20, 25

# Each call's number on x86_64 and on aarch64, where some old calls do not exist.
_TABLE = """
    acct 163 89  add_key 248 217  bpf 321 280  capset 126 91  chmod 90 -  chown 92 -
    chroot 161 51  clone 56 220  clone3 435 435  delete_module 176 106  fallocate 285 47
    fanotify_init 300 262  fchmod 91 52  fchmodat 268 53  fchown 93 55  fchownat 260 54
    fcntl 72 25  finit_module 313 273  fremovexattr 199 16  fsconfig 431 431  fsetxattr 190 7
    fsmount 432 432  fsopen 430 430  fspick 433 433  futimesat 261 -  init_module 175 105
    inotify_add_watch 254 27  io_uring_enter 426 426  io_uring_register 427 427
    io_uring_setup 425 425  ioctl 16 29  ioperm 173 -  iopl 172 -  ioprio_set 251 30  kcmp 312 272
    kexec_file_load 320 294  kexec_load 246 104  keyctl 250 219  kill 62 129
    landlock_add_rule 445 445  landlock_create_ruleset 444 444  landlock_restrict_self 446 446
    lchown 94 -  lremovexattr 198 15  lsetxattr 189 6  memfd_create 319 279  memfd_secret 447 447
    migrate_pages 256 238  mount 165 40  mount_setattr 442 442  move_mount 429 429
    move_pages 279 239  mq_open 240 180  mq_unlink 241 181  msgctl 71 187  msgget 68 186
    msgrcv 70 188  msgsnd 69 189  name_to_handle_at 303 264  open 2 -  open_by_handle_at 304 265
    open_tree 428 428  openat 257 56  openat2 437 437  perf_event_open 298 241
    pidfd_getfd 438 438  pidfd_open 434 434  pidfd_send_signal 424 424  pivot_root 155 41
    prctl 157 167  prlimit64 302 261  process_madvise 440 440  process_mrelease 448 448
    process_vm_readv 310 270  process_vm_writev 311 271  ptrace 101 117  quotactl 179 60
    quotactl_fd 443 443  reboot 169 142  removexattr 197 14  request_key 249 218
    rt_sigqueueinfo 129 138  rt_tgsigqueueinfo 297 240  sched_setaffinity 203 122
    sched_setattr 314 274  sched_setparam 142 118  sched_setscheduler 144 119  seccomp 317 277
    semctl 66 191  semget 64 190  semop 65 193  semtimedop 220 192  setns 308 268
    setpriority 141 140  setxattr 188 5  shmat 30 196  shmctl 31 195  shmget 29 194  socket 41 198
    socketpair 53 199  swapoff 168 225  swapon 167 224  syslog 103 116  tgkill 234 131
    tkill 200 130  truncate 76 45  umount2 166 39  unshare 272 97  userfaultfd 323 282
    utime 132 -  utimensat 280 88  utimes 235 -  getxattr 191 8  lgetxattr 192 9
    listxattr 194 11  llistxattr 195 12  connect 42 203  accept 43 202  accept4 288 242
    bind 49 200  listen 50 201  getsockname 51 204  getpeername 52 205  setsockopt 54 208
""".split()  # noqa: SIM905


def _numbers() -> dict[str, int]:
    machine = os.uname().machine
    if machine not in MACHINES or struct.calcsize("P") != 8:
        return {}
    column = _TABLE[1 + MACHINES.index(machine) :: 3]
    return {name: int(n) for name, n in zip(_TABLE[::3], column, strict=True) if n != "-"}


NUMBERS = _numbers()


def call(name: str, *arguments: object) -> int:
    """Make a system call, or raise an `OSError` that names it."""
    converted = [
        ctypes.c_long(a) if isinstance(a, int) else os.fsencode(a) if isinstance(a, str) else a
        for a in arguments
    ]
    result: int = _libc.syscall(ctypes.c_long(NUMBERS[name]), *converted)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, f"{name}: {os.strerror(code)}")
    return result


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def use_huge_pages() -> None:
    """Back the heap with huge pages where the kernel can, which makes each fork cheaper."""
    with contextlib.suppress(OSError), open("/proc/self/maps") as maps:
        for fields in [line.split() for line in maps]:
            start, end = (int(address, 16) for address in fields[0].split("-"))
            heap = fields[1] == "rw-p" and fields[5:] in ([], ["[heap]"])
            if heap and 2 << 20 <= end - start < 256 << 20:  # a larger one is only reserved
                for address in range(start + -start % _HUGE_PAGE, end - _HUGE_PAGE + 1, _HUGE_PAGE):
                    _libc.madvise(ctypes.c_size_t(address), ctypes.c_size_t(_HUGE_PAGE), _COLLAPSE)


def drop_privileges() -> None:
    """Give up every capability, and with it any way to regain one by running a program."""
    prctl(SET_NO_NEW_PRIVILEGES, 1)
    header = ctypes.create_string_buffer(struct.pack("Ii", 0x2008_0522, 0))
    call("capset", header, bytes(24))
