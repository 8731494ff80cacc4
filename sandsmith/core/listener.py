"""The listener contract."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from sandsmith.core.component import PluginOptions
from sandsmith.core.events import Event


class Listener(ABC):
    """Hears every event of an application, to record or export it.

    Attributes:
        Options: The model that validates `listeners.options.NAME`.
        options: Those options.
        required: If it raises on hearing `CodeStarted`, that code does not run. Any other
            failure of a listener is reported once, and the work goes on.
    """

    Options: ClassVar[type[PluginOptions]] = PluginOptions
    required: bool = False

    def __init__(self, options: Any = None) -> None:
        self.options: Any = self.Options() if options is None else options

    @abstractmethod
    def hear(self, event: Event) -> None:
        """Take in one event. Calls never overlap, and the work waits for each, so be quick."""

    def check(self) -> None:  # noqa: B027
        """Raise `SandsmithError` if it could not do its job now. `sandsmith doctor` calls this."""

    def close(self) -> None:  # noqa: B027
        """Send what is left, and release what it holds."""
