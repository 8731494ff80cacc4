"""What the relay needs of a machine that a service has made."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Literal

from sandsmith.core.errors import ServiceError

Sink = Callable[[Literal["stdout", "stderr"], bytes], None]


class GoneError(ServiceError):
    """The service does not have what was asked for."""


class RemoteMachine(ABC):
    """One of a service's machines, in which one process is started and then streamed to and from.

    The service may drop or repeat output, and a write may be made twice: the relay mends both.
    A method that raises `TransientError` is tried again, where that is safe.

    Attributes:
        id: The service's name for the machine, for messages.
        longest_write: The most bytes of data for one `write`, whose text is a third longer.
    """

    id: str
    longest_write: int = 512 * 1024

    @abstractmethod
    async def launch(self, argv: list[str], sink: Sink) -> None:
        """Start the process with stdin open and no deadline. `sink(stream, data)` takes output."""

    @abstractmethod
    async def follow(self) -> None:
        """Pass its output to the sink. Return if it ends, and raise if only the stream does."""

    @abstractmethod
    async def write(self, data: bytes) -> None:
        """Write ASCII text to its stdin."""

    @abstractmethod
    async def delete(self) -> None:
        """Destroy the machine, with its processes and files."""

    async def reattach(self) -> bool:
        """Prepare to `follow` again after a cut, and say whether the service allows that."""
        return False

    async def renew(self, seconds: int) -> None:  # noqa: B027
        """Move the machine's deadline, if it has one, to this many seconds from now."""

    async def is_running(self) -> bool:
        """Say whether the service still runs the machine. It is asked to explain a failure."""
        return True
