"""The base class for backends that reach their machines through a service's API."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from sandsmith.core.errors import SandsmithError, ServiceError, TransientError
from sandsmith.core.guest.backend import GuestBackend
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.relay.channel import Channel
from sandsmith.core.relay.remote_machine import RemoteMachine
from sandsmith.core.sandbox import SandboxSpec


class RelayBackend(GuestBackend):
    """Gives the whole `Sandbox` contract to a backend that supplies `create` and `capabilities`.

    Each sandbox gets a new machine, which needs Linux, Python 3.10 or later and a home folder
    that it can write to. A small program there, the relay, numbers the data that passes and sends
    again what the service loses. The machine is deleted when its sandbox is closed, is lost, or
    fails to open.

    Attributes:
        service_name: What messages call the service.
        python: The interpreter in the machine.
        lifetime_seconds: What `RemoteMachine.renew` is asked for, four times in each such period.
        request_timeout_seconds: How long the service may take to start a process.
    """

    service_name: str = "remote"
    python: str = "python3"
    lifetime_seconds: int = 300
    request_timeout_seconds: int = 60

    @abstractmethod
    async def create(self, spec: SandboxSpec) -> RemoteMachine:
        """Return a new, running machine that enforces what `capabilities` declares."""

    def translating(self) -> AbstractContextManager[None]:
        """Turn the errors of `create` and of a machine's methods into Sandsmith's.

        An `OSError` is taken to be a failure that may pass. Override this to tell an SDK's own
        errors apart, or to keep a key out of their messages.
        """
        return _as_service_errors(self.service_name)

    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        with self.translating():
            channel = Channel(self, await self.create(spec))
        try:
            await channel.open(arguments)
        except BaseException:
            await channel.destroy()
            raise
        return channel


@contextmanager
def _as_service_errors(service_name: str) -> Iterator[None]:
    try:
        yield
    except SandsmithError:
        raise
    except Exception as error:
        kind = TransientError if isinstance(error, OSError) else ServiceError
        raise kind(f"The {service_name} service failed with {error!r}.") from error
