"""Streams to and from a process by way of a service that can only run commands."""

from abc import abstractmethod
from functools import cache
from pathlib import Path

from sandsmith.core.errors import ServiceError, TransientError
from sandsmith.core.relay import exec_program
from sandsmith.core.relay.exec_program import DONE, ENDED
from sandsmith.core.relay.remote_machine import GoneError, RemoteMachine, Sink

_LONGEST_ARGUMENT = 100_000  # Linux refuses one of 128 KB


class ExecMachine(RemoteMachine):
    """A machine for which a backend supplies only `execute` and `delete`.

    The service needs no stdin, streaming or signals. It must let two commands run at once, as the
    same user, and must leave a process running that a command has detached. No command takes more
    than a few seconds or prints more than a megabyte.

    Attributes:
        longest_write: Data travels in a command's arguments, of which Linux allows 2 MB. Lower
            this for a service that allows less. Starting a sandbox takes about 10 KB.
    """

    longest_write = 512 * 1024

    @abstractmethod
    async def execute(self, argv: list[str]) -> str:
        """Run a command to its end, and return what it wrote to stdout, which is ASCII."""

    async def launch(self, argv: list[str], sink: Sink) -> None:
        self.__python, self.__sink = argv[0], sink
        printed = await self.__run("start", *argv)
        self.__process = printed.strip()
        if not self.__process.isdigit():
            raise ServiceError(
                f"Sandbox {self.id} could not run '{self.__python}', which must be Python 3.10 "
                f"or later. It printed {printed[:200]!r}."
            )

    async def follow(self) -> None:
        while (output := await self.__exchange("read")) is not None:
            self.__sink("stdout", output.encode())

    async def write(self, data: bytes) -> None:
        text, size = data.decode("ascii"), _LONGEST_ARGUMENT
        parts = [text[start : start + size] for start in range(0, len(text), size)]
        if await self.__exchange("write", *parts) is None:
            raise GoneError("its Python ended")

    async def reattach(self) -> bool:
        return True

    async def __exchange(self, action: str, *arguments: str) -> str | None:
        """Return what the process has written, or `None` if it has ended."""
        output, _, outcome = (await self.__run(action, self.__process, *arguments)).rpartition("#")
        if outcome.strip() not in (DONE, ENDED):
            raise TransientError(f"A command in sandbox {self.id} did not finish.")
        return output if outcome.strip() == DONE else None

    async def __run(self, *arguments: str) -> str:
        return await self.execute([self.__python, "-I", "-S", "-c", _source(), *arguments])


@cache
def _source() -> str:
    return Path(exec_program.__file__).read_text(encoding="utf-8")
