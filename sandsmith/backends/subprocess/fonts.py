"""Builds matplotlib's list of fonts once, for all sandboxes to copy."""

import os
import subprocess
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path


class FontCache:
    """The list for this installation of matplotlib, kept in the user's cache folder.

    Attributes:
        folder: Where it is or will be; `None` if there is no matplotlib or nowhere to keep it.
    """

    def __init__(self) -> None:
        self.folder: Path | None = None
        self._builder: subprocess.Popen[bytes] | None = None
        package = find_spec("matplotlib")
        if package is None or package.origin is None:
            return
        try:
            identity = f"{package.origin} {os.stat(package.origin).st_mtime_ns}"
            cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
            folder = cache / "sandsmith" / f"fonts-{zlib.crc32(os.fsencode(identity)):08x}"
            folder.mkdir(parents=True, exist_ok=True)
            folder.chmod(0o755)
        except (OSError, RuntimeError):
            return
        self.folder = folder

    def build(self) -> None:
        """Start building the list in the background, unless it is there."""
        if self.folder is None or self._builder or any(self.folder.glob("*.json")):
            return
        self._builder = subprocess.Popen(
            [sys.executable, "-P", "-c", "import matplotlib.font_manager"],
            # This home has no fonts, so the list names only those that sandboxes can read.
            env={"MPLCONFIGDIR": str(self.folder), "HOME": str(self.folder), "PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=self.folder,
            umask=0o022,
            start_new_session=True,
        )

    def close(self) -> None:
        if self._builder:
            try:
                self._builder.wait(3)
            except subprocess.TimeoutExpired:
                self._builder.terminate()
                self._builder.wait()
