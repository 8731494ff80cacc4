"""Tells the containers, pods and cloud sandboxes of live runs from those of dead ones."""

import hashlib
import os
import platform
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from sandsmith.core.errors import ConfigError

LABEL = "sandsmith.sandbox"  # its value is the version of this labelling
_PLACE, _OWNER = "sandsmith.place", "sandsmith.owner"
_ABANDONED_SECONDS = 3600


class Owner:
    """One run. It holds a lock file while it lives, and its sandboxes are labelled with it."""

    def __init__(self, workdir: Path) -> None:
        self._workdir = workdir
        self._name = os.urandom(8).hex()
        place = f"{platform.node()} {workdir.resolve()}"
        self._place = hashlib.sha256(os.fsencode(place)).hexdigest()[:16]
        self._lock = self._lock_of(self._name)

    def labels(self) -> dict[str, str]:
        if not self._lock.is_locked:
            try:
                self._workdir.mkdir(parents=True, exist_ok=True)
                self._lock.acquire()
            except OSError as error:
                raise ConfigError(
                    f"Cannot write in {self._workdir}: {error.strerror}. Set SANDSMITH_HOME or "
                    "paths.sandbox_workspace to a writable folder."
                ) from error
        return {LABEL: "1", _PLACE: self._place, _OWNER: self._name}

    def release(self, *, keep_evidence: bool = False) -> None:
        """End the run. With `keep_evidence` it counts as dead, so what it left is reaped."""
        if self._lock.is_locked:
            self._lock.release(force=True)
            if keep_evidence:
                Path(self._lock.lock_file).touch()
            else:
                Path(self._lock.lock_file).unlink(missing_ok=True)

    def is_orphan(self, container: dict[str, Any]) -> bool:
        """Judge an entry of Docker's listing. Another machine's running container never is."""
        labels = container["Labels"]
        if labels.get(_PLACE) != self._place:
            age = time.time() - container["Created"]
            return container["State"] in ("created", "exited", "dead") and age > _ABANDONED_SECONDS
        return self.left_by_dead_run(labels)

    def left_by_dead_run(self, labels: Mapping[str, str]) -> bool:
        """Say whether these are the labels of a run on this machine that has died."""
        name = labels.get(_OWNER, "")
        ours = labels.get(_PLACE) == self._place and re.fullmatch("[0-9a-f]{16}", name)
        return bool(ours) and self._has_died(name)

    def sweep(self) -> None:
        """Remove the lock files of dead runs."""
        for file in self._workdir.glob("*.lock"):
            try:  # a new one may not be locked yet
                settled = time.time() - file.stat().st_mtime > 1
            except FileNotFoundError:
                continue
            if settled and self._has_died(file.stem):
                file.unlink(missing_ok=True)

    def _has_died(self, name: str) -> bool:
        lock = self._lock_of(name)
        if not os.path.exists(lock.lock_file):
            return False  # its folder was deleted; the guest ends by itself when its host does
        try:
            with lock.acquire(blocking=False):
                return True
        except (Timeout, PermissionError):
            return False

    def _lock_of(self, name: str) -> Any:
        return FileLock(self._workdir / f"{name}.lock", thread_local=False)
