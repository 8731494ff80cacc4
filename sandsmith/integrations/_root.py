"""The one folder whose files a model or a client may name."""

import os
from pathlib import Path

from sandsmith.core.config.loading import CONFIG_FILE
from sandsmith.core.errors import InputError


class Root:
    """A folder, less its hidden files and its config file, which may hold secrets."""

    def __init__(self, folder: Path | None = None, config: Path | None = None) -> None:
        self._config = config and Path(os.path.realpath(config.expanduser()))
        self.folder = Path(os.path.realpath(os.path.expanduser(folder or ".")))
        if not self.folder.is_dir():
            raise InputError(f"The root {self.folder} is not a folder.")

    def file(self, given: object) -> Path:
        """Return the real path of a regular file. No error tells what exists outside."""
        if not isinstance(given, str) or not given or not given.isprintable() or len(given) > 4096:
            raise InputError(f"Give the path of a file under {self.folder}.")
        path = Path(os.path.realpath(self.folder / given))
        if not path.is_relative_to(self.folder):
            raise InputError(f"{given} leads outside {self.folder}, where files must be.")
        parts = path.relative_to(self.folder).parts
        settings = path.name == CONFIG_FILE or path == self._config
        if settings or any(part.startswith(".") for part in parts):
            raise InputError(f"{given} is hidden or holds settings, so it is not read.")
        # A loop of links ends realpath early, and what follows it is then unresolved.
        if not os.path.isfile(path) or os.path.realpath(path) != str(path):
            raise InputError(f"There is no file {given} under {self.folder}.")
        return path

    def files(self, given: object) -> Path | list[Path] | dict[str, Path]:
        """Return the real paths of a file, a list of files, or a mapping from names to files."""
        if isinstance(given, dict) and given:
            return {name: self.file(item) for name, item in given.items()}
        if isinstance(given, list) and given:
            return [self.file(item) for item in given]
        return self.file(given)


def read_bounded(path: Path, megabytes: int) -> bytes:
    try:
        if path.stat().st_size > megabytes << 20:
            raise InputError(f"{path} is over {megabytes} MB. Raise data.max_file_mb.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
