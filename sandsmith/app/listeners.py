"""Makes the configured listeners, and keeps their failures away from the work."""

import threading
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, SandsmithError
from sandsmith.core.events import CodeStarted, Event, report_warning
from sandsmith.core.listener import Listener
from sandsmith.plugins.manager import Plugins


class Listeners:
    """The listeners of one application. It is false if there are none."""

    def __init__(self, config: Config, plugins: Plugins) -> None:
        self._plugins = plugins
        self._options: dict[str, dict[str, Any]] = dict(config.listeners.options)
        self._names = [*config.listeners.enabled, *plugins.given("listener")]
        if config.audit.file:
            self._names.insert(0, "audit")
            self._options["audit"] = {"file": config.audit.file}
        self._failed: set[str] = set()
        self._turn = threading.RLock()

    def __bool__(self) -> bool:
        return bool(self._names)

    @cached_property
    def made(self) -> Mapping[str, Listener]:
        """The listeners by name. A required one comes first, since it may stop a call."""
        self._plugins.require_known("listener", "listeners.options", self._options)
        made = {
            name: self._plugins.make("listener", name, self._options, "listeners.options")
            for name in dict.fromkeys(self._names)
        }
        return dict(sorted(made.items(), key=lambda pair: not pair[1].required))

    def __call__(self, event: Event) -> None:
        with self._turn:
            for name, listener in self.made.items():
                try:
                    listener.hear(event)
                except (Exception, SystemExit) as error:
                    if listener.required and isinstance(event, CodeStarted):
                        raise ConfigError(
                            f"The code was not run. {_reason(name, error)}"
                        ) from error
                    self._report(name, error)

    def close(self) -> None:
        for name, listener in vars(self).get("made", {}).items():
            try:
                listener.close()
            except (Exception, SystemExit) as error:
                self._report(name, error)

    def _report(self, name: str, error: BaseException) -> None:
        if name not in self._failed:
            self._failed.add(name)
            report_warning(_reason(name, error))


def _reason(name: str, error: BaseException) -> str:
    if isinstance(error, SandsmithError):
        return str(error)
    return f"The listener '{name}' failed with {type(error).__name__}: {error}"
