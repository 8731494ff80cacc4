"""The log file."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from logging.handlers import RotatingFileHandler

from sandsmith.core.config.schema import Config
from sandsmith.core.events import current_run, log, report_warning

_LARGEST_FILE = 10 * 2**20

_current: ContextVar[logging.Handler | None] = ContextVar("sandsmith_log", default=None)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        record.run = current_run.get() or "-"
        return super().format(record)


@contextmanager
def logging_to(config: Config) -> Iterator[None]:
    """Write the log of the enclosed work, and of no other, to the configured file."""
    try:
        config.log_file.parent.mkdir(parents=True, exist_ok=True)
        handler: logging.Handler = RotatingFileHandler(
            config.log_file, "a", _LARGEST_FILE, 3, "utf-8", errors="backslashreplace"
        )
    except OSError as error:
        report_warning(f"Cannot write the log {config.log_file}: {error.strerror}.")
        handler = logging.NullHandler()
    handler.setLevel(config.logging.level)
    handler.setFormatter(_Formatter("%(asctime)s %(process)d %(run)s %(levelname)s %(message)s"))
    handler.addFilter(lambda _: _current.get() is handler)
    if log.getEffectiveLevel() > handler.level:
        log.setLevel(handler.level)
    token = _current.set(handler)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        _current.reset(token)
        handler.close()
