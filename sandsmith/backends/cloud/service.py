"""What a cloud backend needs from a vendor, and how the vendor's failures are reported."""

import asyncio
import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, TypeVar

from pydantic import Field, SecretStr

from sandsmith.core.component import PluginOptions
from sandsmith.core.config.env_file import env_file
from sandsmith.core.errors import (
    ConfigError,
    SandsmithError,
    ServiceError,
    TransientError,
    UnsupportedError,
)
from sandsmith.core.relay.remote_machine import GoneError, RemoteMachine
from sandsmith.core.relay.retries import patiently
from sandsmith.core.sandbox import SandboxSpec

T = TypeVar("T")

REQUEST = "sandsmith.request"  # a label that is different on every sandbox
UNREACHABLE = 0  # in place of an HTTP status
RESERVED_MB = 512  # for the machine's own services, the guest and the preloaded modules


class CloudOptions(PluginOptions):
    """`sandbox.options` for every cloud backend.

    Attributes:
        image: The vendor's template or image. By default it is the one that `sandsmith
            build-image` last made, or else the vendor's own.
        python: The interpreter in that image.
        api_key: Used in place of the vendor's variable.
        labels: Added to each sandbox's own, for billing or search.
        lifetime_seconds: How long the service keeps a sandbox after the last renewal.
        request_timeout_seconds: The limit on one request, such as creating a sandbox.
        pool_size: How many started sandboxes to keep ready. They are billed while they wait.
    """

    image: str | None = Field(default=None, min_length=1)
    python: str = Field(default="python3", min_length=1)
    api_key: SecretStr | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    lifetime_seconds: int = Field(default=300, ge=1, le=86400)
    request_timeout_seconds: int = Field(default=60, ge=1, le=3600)
    pool_size: int = Field(default=0, ge=0, le=64)


@dataclass(frozen=True)
class Listed:
    """An entry of a vendor's listing. A halted sandbox is paused, stopped or broken."""

    id: str
    labels: Mapping[str, str]
    deadline: datetime | None
    halted: bool
    delete: Callable[[], Awaitable[Any]]


class Service(ABC):
    """A vendor's account, through its SDK.

    Attributes:
        key_variables: Where the key is looked for, in order.
        memory_mb: The size of a machine when no memory limit is set.
        default_image_lacks_tables: The vendor's own image is known not to have pandas 3 and
            pyarrow, so no machine is rented to find that out.
    """

    name: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]
    default_image_lacks_tables: ClassVar[bool] = False
    memory_mb = 4096

    def __init__(self, options: Any) -> None:
        self.options = options
        self.key_place, self.key = self._find_key()

    @abstractmethod
    async def create(
        self, spec: SandboxSpec, image: str | None, labels: dict[str, str]
    ) -> RemoteMachine:
        """Return a running sandbox with these labels and the lifetime in the options."""

    async def build_image(self, name: str, requirements: list[str]) -> str:
        """Build an image with the host's version of Python, and return what `create` calls it."""
        raise UnsupportedError(self.how_to_build(requirements))

    def how_to_build(self, requirements: list[str]) -> str:
        """Tell the user how to get an image with these requirements."""
        return (
            f"Run `sandsmith build-image --sandbox {self.name.lower()}` once to build an image "
            "with this machine's libraries, or name your own in sandbox.options.image."
        )

    @abstractmethod
    async def find(self, label: str, value: str) -> list[Listed]:
        """Return the sandboxes that have this label, from every page. It may return others."""

    @abstractmethod
    def status(self, error: Exception) -> int | None:
        """Return the HTTP status that an SDK error stands for, or `UNREACHABLE`."""

    async def close(self) -> None:  # noqa: B027
        """Release the SDK's connections."""

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the SDK's errors into Sandsmith's."""
        try:
            yield
        except SandsmithError:
            raise
        except Exception as error:
            if isinstance(error.__cause__, asyncio.CancelledError) and _is_cancelled():
                raise error.__cause__ from None  # an SDK has wrapped the cancellation
            # The cause is dropped if it holds the key, since tracebacks reach logs.
            raise self.translate(error) from (None if self.key in str(error) else error)

    async def patiently(self, call: Callable[[], Awaitable[T]]) -> T:
        """Make a call that is safe to repeat, again after each failure that may pass."""
        return await patiently(call, self.translating)

    def quoted(self, error: Exception) -> str:
        """Return an SDK error's message, short and without the key."""
        said = " ".join(str(error).replace(self.key, "[key]").split())[:400].rstrip(".")
        return said or type(error).__name__

    def translate(self, error: Exception) -> SandsmithError:
        said, status = self.quoted(error), self.status(error)
        if status is None and isinstance(error, OSError):
            status = UNREACHABLE
        if status in (401, 403):
            return ConfigError(
                f"{self.name} refused the key ({said}). Check {self.key_place} and its permissions."
            )
        if status == 404:
            return GoneError(f"{self.name} answered: {said}.")
        if status == 402:
            return ServiceError(
                f"The {self.name} account is at a quota ({said}). Close some sandboxes, run "
                "`sandsmith clean`, or raise the quota."
            )
        if status == 429:
            return TransientError(f"{self.name} is limiting requests ({said}). Try again shortly.")
        if status == UNREACHABLE:
            return TransientError(f"Cannot reach {self.name} ({said}). Check the network.")
        if status is not None and status >= 500:
            return TransientError(f"{self.name} is unavailable ({said}). Try again shortly.")
        return ServiceError(f"{self.name} refused the request ({said}).")

    def _find_key(self) -> tuple[str, str]:
        given = self.options.api_key
        places = {"sandbox.options.api_key": given.get_secret_value() if given else None}
        places |= {name: os.environ.get(name) for name in self.key_variables}
        if not any(places.values()):
            saved = env_file()
            places = {f"{name} in .env": saved.get(name) for name in self.key_variables}
        for place, value in places.items():
            if key := (value or "").strip():
                if not (key.isascii() and key.isprintable()):
                    raise ConfigError(f"{place} has a character that no key has. Copy it again.")
                return place, key
        raise ConfigError(
            f"The {self.name} sandbox needs a key. Set {self.key_variables[-1]} in the environment "
            "or in .env."
        )


def _is_cancelled() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
