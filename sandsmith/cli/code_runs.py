"""What `sandsmith run` reads and prints."""

import binascii
import io
import itertools
import sys
import tokenize
from pathlib import Path

from sandsmith.cli.output import plain, say, tell
from sandsmith.core.config.sandbox import SandboxConfig
from sandsmith.core.errors import InputError
from sandsmith.core.results import Result


def read_source(file: Path | None, code: str | None) -> str:
    if (file is None) == (code is None):
        raise InputError("Give either a FILE or -c CODE.")
    if file is None:
        return code or ""
    data = sys.stdin.buffer.read() if str(file) == "-" else _read(file)
    try:
        return data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0])
    except (SyntaxError, UnicodeDecodeError) as error:
        raise InputError(f"{file} is not Python source in UTF-8 or a declared encoding.") from error


def read_inputs(paths: list[Path]) -> dict[str, bytes]:
    """Return each file's content under the name that it will have in the workspace."""
    files = {}
    for path in paths:
        if path.name in files:
            raise InputError(f"Two of the --file arguments are named {path.name}. Rename one.")
        files[path.name] = _read(path)
    return files


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


class Terminal:
    """Passes the code's output on. A pipe gets it as it is; a terminal obeys none of it."""

    def __init__(self) -> None:
        self._open_lines: dict[str, bool] = {}

    def show(self, stream: str, text: str) -> None:
        target = getattr(sys, stream)
        self._open_lines[stream] = not text.endswith("\n")
        target.write(plain(text.replace("\r\n", "\n")) if target.isatty() else text)
        target.flush()

    def conclude(self, result: Result, settings: SandboxConfig, *, verbose: bool) -> None:
        for stream, text in (("stdout", result.stdout), ("stderr", result.stderr)):
            if text and stream not in self._open_lines:  # the backend does not stream
                self.show(stream, text)
        if result.value is not None:
            say("\n" * self._open_lines.get("stdout", False) + result.value)
        notes = []
        if result.error and result.exit_code is None:
            notes.append(result.error.traceback.rstrip().removesuffix("\nKeyboardInterrupt"))
        elif result.error:
            notes.append(f"The code exited with: {result.error.message}")
        if result.status == "timeout":
            notes.append(f"Stopped after {settings.timeout_seconds:g} s. Raise it with --timeout.")
        elif result.status == "out_of_memory":
            notes.append("The code ran out of memory. Raise sandbox.memory_limit_mb.")
        elif result.status == "killed":
            code = "" if result.exit_code is None else f" with exit code {result.exit_code}"
            notes.append(f"The interpreter was ended{code}.")
        if result.truncated:
            notes.append(f"Output was cut at sandbox.output_limit_kb ({settings.output_limit_kb}).")
        if verbose:
            notes.append(f"{result.status} in {result.duration_s:.3f} s")
        if notes:
            tell("\n" * self._open_lines.get("stderr", False) + "\n".join(notes))


def save_figures(result: Result, folder: Path | None) -> None:
    """Write each figure to a new file in `folder`, or without one, say how to keep them."""
    images = [bundle["image/png"] for bundle in result.displays if "image/png" in bundle]
    if images and folder is None:
        tell(f"The code made {len(images)} figure(s). Save them with --out DIR.")
    if folder is None:
        return
    names = (folder / f"figure-{number}.png" for number in itertools.count(1))
    for image in images:
        try:
            content = binascii.a2b_base64(image)
            folder.mkdir(parents=True, exist_ok=True)
            with next(name for name in names if not name.exists()).open("xb") as file:
                file.write(content)
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot save a figure in {folder}: {error}") from error
        tell(f"Saved {file.name}")
