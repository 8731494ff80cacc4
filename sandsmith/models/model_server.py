"""What Ollama and Docker Model Runner share: each keeps a library of models, and can add to it."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from sandsmith.core.component import PluginOptions
from sandsmith.core.errors import ConfigError, SandsmithError, ServiceError
from sandsmith.core.events import report_progress
from sandsmith.core.model import ModelProvider, ModelReply, ModelRequest, ModelSpec
from sandsmith.core.results import Health
from sandsmith.models.endpoint import Endpoint, is_local
from sandsmith.models.failures import Refusal, variable


class ModelServerOptions(PluginOptions):
    """The settings that `ollama` and `docker-model-runner` share.

    Attributes:
        base_url: The server's address, in place of `llm.base_url` and the server's own variable.
        pull: Whether a missing model is downloaded. Otherwise the error gives the command.
    """

    base_url: str | None = Field(default=None, repr=False)
    pull: bool = False


class PullProgress:
    """Adds up the layers of one download."""

    def __init__(self, name: str) -> None:
        self._task = f"Pulling {name}"
        self._layers: dict[str, tuple[int, int]] = {}
        report_progress(self._task)

    def advance(self, layer: str, done: int, size: int, total: int = 0) -> None:
        self._layers[layer] = (done, size)
        done, size = map(sum, zip(*self._layers.values(), strict=True))
        report_progress(self._task, done, max(size, total))


class ModelServer(ModelProvider):
    """With no model named, it uses one of the chat models that the server has."""

    options: ModelServerOptions
    address_variable: ClassVar[str]
    pull_command: ClassVar[str]
    example_model: ClassVar[str]
    context_fix: ClassVar[str]

    def __init__(self, options: ModelServerOptions, spec: ModelSpec) -> None:
        super().__init__(options, spec)
        self._name = spec.name

    async def complete(self, request: ModelRequest) -> ModelReply:
        with self._explaining():
            name = await self._model()
            try:
                return await self._generate(name, request)
            except Refusal as refusal:
                if not (refusal.status == 404 and self.options.pull):
                    raise
            await self.pull()
            return await self._generate(name, request)

    async def check(self) -> Health:
        try:
            with self._explaining():
                name = await self._model()
                detail = await self._describe(name)
        except SandsmithError as error:
            fix = f"Check the server, and {self.address_variable} or llm.base_url."
            return Health(ok=False, detail=str(error), fix=fix)
        where = self._endpoint.where
        if detail is not None:
            return Health(ok=True, detail=f"{name} on {where}; {detail}")
        if self.options.pull:
            return Health(ok=True, detail=f"{name} will be pulled on first use, by {where}")
        return Health(ok=False, detail=f"{where} has no '{name}'.", fix=self._pull_fix(name))

    async def pull(self) -> None:
        if not self._name:
            raise ConfigError(f"Name the model to pull, such as {self.example_model}.")
        progress = PullProgress(self._name)
        finished = False
        try:
            path, body = self._pull_request(self._name)
            async with self._endpoint.lines(path, body, timeout=None) as lines:
                async for line in lines:
                    if line.strip():
                        with self._endpoint.expecting_shape():
                            finished = self._read_pull(self._endpoint.decode(line), progress)
        except Refusal as refusal:
            raise ServiceError(
                f"{self._endpoint.where} could not pull {self._name}: {refusal.text.rstrip('.')}. "
                "Check the model's name and the server's network."
            ) from None
        if not finished:
            raise self._endpoint.cut_short("the pull did not finish")

    async def offer(self) -> str | None:
        """Return a chat model that runs on this machine, if the server is here and has one."""
        try:
            return await self._choose() if is_local(self._endpoint.url) else None
        except SandsmithError:
            return None

    async def close(self) -> None:
        if "_endpoint" in self.__dict__:
            await self._endpoint.close()

    @cached_property
    def _endpoint(self) -> Endpoint:
        return self._connect(self._address)

    @cached_property
    def _address(self) -> str | None:
        return self.options.base_url or self.spec.base_url or variable(self.address_variable)

    async def _model(self) -> str:
        self._name = self._name or await self._choose() or ""
        if not self._name:
            fix = self._pull_fix(self.example_model)
            raise ServiceError(f"{self._endpoint.where} has no chat model. {fix}")
        return self._name

    async def _choose(self) -> str | None:
        for name in sorted(await self._library(), key=lambda name: "code" not in name.lower()):
            if "embed" not in name.lower() and await self._chats(name):
                return name
        return None

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise refusal.explained(
                key="Give its credentials in the address, as http://USER:PASSWORD@HOST.",
                missing=self._pull_fix(self._name) if self._name else "Check the address.",
                context=self.context_fix,
            ) from None

    def _pull_fix(self, name: str) -> str:
        return f"Run: {self.pull_command} {name}"

    @abstractmethod
    def _connect(self, address: str | None) -> Endpoint:
        """Return the server's root, given what the user set, if anything."""

    @abstractmethod
    async def _generate(self, name: str, request: ModelRequest) -> ModelReply:
        """Generate one reply, raising `Refusal` with status 404 if the model is missing."""

    @abstractmethod
    async def _library(self) -> list[str]:
        """Return the names of the models that the server runs itself."""

    async def _chats(self, name: str) -> bool:
        return True

    @abstractmethod
    async def _describe(self, name: str) -> str | None:
        """Return what `doctor` shows of a model, or `None` if the server lacks it."""

    @abstractmethod
    def _pull_request(self, name: str) -> tuple[str, dict[str, Any]]:
        """Return the path and body that start a pull."""

    @abstractmethod
    def _read_pull(self, message: Any, progress: PullProgress) -> bool:
        """Report one line of a pull, and say whether it announces success."""
