"""Keeps what the model has read on disk, so that a new process skips a prompt's fixed start."""

import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from uuid import uuid4

from sandsmith.core.errors import ServiceError
from sandsmith.core.model import ModelRequest
from sandsmith.models.embedded.store import fingerprint
from sandsmith.models.endpoint import Endpoint

log = logging.getLogger("sandsmith.model")

# Prompts that open with the same characters share a file. llama.cpp compares the tokens itself,
# and reuses only those that match.
_KEY_CHARACTERS = 300
# A state is hundreds of megabytes, so it is not written again for the sake of a new question.
# It is for a new table, whose description would otherwise be read again with each question.
_LEAST_NEW_CHARACTERS = 200
_TRANSFER_SECONDS = 60


class PromptCache:
    """A failure here only costs time, so none is raised. `folder` is `None` when it is off."""

    def __init__(self, folder: Path, limit_bytes: int, model: str) -> None:
        self.folder: Path | None = None
        self._limit = limit_bytes
        self._model = model
        self._current = ""
        self._saved: dict[Path, str] = {}
        if limit_bytes:
            with suppress(OSError):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # prompts hold users' data
                self.folder = folder

    @asynccontextmanager
    async def around(self, request: ModelRequest, server: Endpoint) -> AsyncIterator[None]:
        """Load the state of a similar prompt before a request, and save the state after it."""
        text = "\n".join(message.content for message in request.messages)
        if self.folder is None or len(text) < _KEY_CHARACTERS:
            self._current = ""
            yield
            return
        file = self.folder / f"{fingerprint(self._model, text[:_KEY_CHARACTERS])}.kv"
        if file.name != self._current and file.exists():
            await self._transfer(server, "restore", file)
        self._current = file.name
        yield
        start = text[:-_LEAST_NEW_CHARACTERS]
        if file in self._saved and self._saved[file].startswith(start) and file.exists():
            return
        draft = self.folder / f"{uuid4().hex}.part"
        with suppress(OSError):
            try:
                if await self._transfer(server, "save", draft):
                    draft.replace(file)
                    self._saved[file] = text
                self._trim(self.folder)
            finally:
                draft.unlink(missing_ok=True)

    async def _transfer(self, server: Endpoint, action: str, file: Path) -> bool:
        body = {"filename": file.name}
        try:
            await server.json(f"/slots/0?action={action}", body, timeout=_TRANSFER_SECONDS)
        except ServiceError as error:
            log.info("Could not %s the prompt cache: %s", action, error)
            return False
        return True

    def _trim(self, folder: Path) -> None:
        files = [(entry.stat(), entry.path) for entry in os.scandir(folder)]
        total = 0
        for status, path in sorted(files, key=lambda pair: -pair[0].st_mtime):
            if path.endswith(".kv") and total + status.st_size <= self._limit:
                total += status.st_size
            elif path.endswith(".kv") or time.time() - status.st_mtime > _TRANSFER_SECONDS:
                os.unlink(path)
