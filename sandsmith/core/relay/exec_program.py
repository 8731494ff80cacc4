"""The commands of an `ExecMachine`, which run inside it: start the relay, write to it, read it.

The relay holds both ends of its two pipes, so they stay open between commands, and each command
reaches them through /proc. The file is passed to `python -c`, and imports little, to start quickly.
"""

import os
import select
import sys

# A command's last word. It follows a "#", which the relay's lines never hold.
DONE, ENDED = "done", "ended"

_WAIT_SECONDS = 2.0
_MORE_SECONDS = 0.002
# Output of this size is part of a transfer, for which waiting is cheaper than another command.
_BULK_BYTES, _MORE_BULK_SECONDS = 32 * 1024, 0.05
_MOST_BYTES = 512 * 1024


def start(argv: list[str]) -> None:
    import subprocess

    relay_reads, host_writes = os.pipe()
    host_reads, relay_writes = os.pipe()
    relay = subprocess.Popen(
        argv,
        stdin=relay_reads,
        stdout=relay_writes,
        stderr=subprocess.DEVNULL,
        pass_fds=(host_writes, host_reads),
        start_new_session=True,
    )
    print(relay.pid)


def write(process: str, *parts: str) -> None:
    with open(os.open(f"/proc/{process}/fd/0", os.O_WRONLY), "wb") as pipe:
        pipe.write("".join(parts).encode())


def read(process: str) -> None:
    pipe = os.open(f"/proc/{process}/fd/1", os.O_RDONLY)
    output, wait = b"", _WAIT_SECONDS
    while len(output) < _MOST_BYTES and select.select([pipe], [], [], wait)[0]:
        if not (data := os.read(pipe, _MOST_BYTES)):
            break
        output += data
        wait = _MORE_SECONDS if len(output) < _BULK_BYTES else _MORE_BULK_SECONDS
    sys.stdout.write(output.decode("ascii", "ignore"))


def main(action: str, *arguments: str) -> None:
    if action == "start":
        return start(list(arguments))
    try:
        if action == "write":
            write(*arguments)
        else:
            read(*arguments)
    except (FileNotFoundError, BrokenPipeError):
        print(f"#{ENDED}")
    else:
        print(f"#{DONE}")


if __name__ == "__main__":
    main(*sys.argv[1:])
