"""Builds the sandbox image from the Dockerfile in this package."""

import hashlib
import io
import tarfile
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sandsmith.backends.requirements import PYTHON_VERSION, pinned_libraries
from sandsmith.core.errors import ServiceError
from sandsmith.core.events import report_progress

_TASK = "Building the sandbox image (first use only)"


class Recipe:
    """An image with the host's versions of the data libraries, so that results agree.

    Attributes:
        tag: Changes whenever anything that goes into the image does.
    """

    def __init__(self, base: str | None, packages: Sequence[str]) -> None:
        self._base = base or f"python:{PYTHON_VERSION}-slim"
        self._files = {
            "Dockerfile": Path(__file__).with_name("Dockerfile").read_bytes(),
            "requirements.txt": "\n".join([*pinned_libraries(), *packages, ""]).encode(),
        }
        digest = hashlib.sha256(repr((self._base, self._files)).encode()).hexdigest()
        self.tag = f"sandsmith-sandbox:{digest[:12]}"

    def build(self, api: Any, network: str | None) -> None:
        report_progress(_TASK)
        log: deque[str] = deque(maxlen=8)
        for event in api.build(
            fileobj=self._context(),
            custom_context=True,
            tag=self.tag,
            buildargs={"BASE": self._base},
            network_mode=network,
            forcerm=True,
            decode=True,
        ):
            if "error" in event:
                raise ServiceError(
                    f"The sandbox image could not be built from {self._base}: {event['error']}\n"
                    + "".join(f"  {line}\n" for line in log)
                    + "Set sandbox.options.base_image to an image that Docker can get, or "
                    "sandbox.options.image to a finished one."
                )
            for line in filter(None, map(str.strip, event.get("stream", "").splitlines())):
                log.append(line[:300])
                if line.startswith(("Step ", "Collecting ", "Installing ")):
                    report_progress(f"{_TASK}: {' '.join(line.split()[:2])}")
            report_download(event, self._base)

    def _context(self) -> io.BytesIO:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for name, content in self._files.items():
                entry = tarfile.TarInfo(name)
                entry.size = len(content)
                tar.addfile(entry, io.BytesIO(content))
        archive.seek(0)
        return archive


def pull(api: Any, image: str) -> None:
    report_progress(f"Pulling {image}")
    for event in api.pull(image, stream=True, decode=True):
        if "error" in event:
            raise ServiceError(f"Docker could not pull {image}: {event['error']}")
        report_download(event, image)


def report_download(event: dict[str, Any], image: str) -> None:
    detail = event.get("progressDetail") or {}
    if event.get("status") == "Downloading" and detail.get("total"):
        report_progress(f"Pulling {image} ({event.get('id')})", detail["current"], detail["total"])
