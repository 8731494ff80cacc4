"""Moves files and folders between the host and any sandbox.

Everything that a sandbox says about its files is treated as hostile.
"""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import posixpath
import stat
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeVar

from sandsmith.core.errors import InputError, SandboxFileError, UnsupportedError
from sandsmith.core.events import report_warning
from sandsmith.core.results import FileInfo

if TYPE_CHECKING:
    from sandsmith.core.sandbox import Sandbox

T = TypeVar("T")
Source = str | os.PathLike[str] | IO[bytes]

_AT_ONCE = 16
_CHUNK = 1 << 20
_SEEKING = threading.Lock()
_SMALLEST_FILE = 4096  # what even an empty one takes of the host's disk
_SAFE_MODES = 0o755
_FIND_KINDS: dict[str, Any] = {"f": "file", "d": "folder", "l": "link"}


class Item(NamedTuple):
    """Something of the host's. `info.path` is where it goes in the sandbox."""

    info: FileInfo
    source: Path | IO[bytes]

    async def chunks(self) -> AsyncIterator[bytes]:
        """Yield a file's content. Several uploads may read one open file at a time."""
        with _on_host("read", self.source), contextlib.ExitStack() as stack:
            file = self.source
            if isinstance(file, Path):
                file = stack.enter_context(file.open("rb"))
            offset = 0
            while chunk := await asyncio.to_thread(_read_at, file, offset):
                offset += len(chunk)
                yield chunk


def _read_at(file: IO[bytes], offset: int) -> bytes:
    with _SEEKING:
        file.seek(offset)
        return file.read(_CHUNK)


@contextlib.contextmanager
def _on_host(action: str, place: object) -> Iterator[None]:
    try:
        yield
    except SandboxFileError:
        raise
    except OSError as error:
        name = error.filename or (place if isinstance(place, Path) else "the file")
        raise SandboxFileError(error.errno, f"Cannot {action} {name}: {error.strerror}.") from error


async def side_by_side(work: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
    """Do several at once, which hides a remote sandbox's delay. The first failure ends all."""
    waiting = iter(items)

    async def take_turns() -> None:
        for item in waiting:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(_AT_ONCE):
                group.create_task(take_turns())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def items_to_upload(source: Source, path: str | None) -> list[Item]:
    """List what `source` holds. Links inside it are not followed, and special files are omitted."""
    if isinstance(source, str | os.PathLike):
        top = Path(source).expanduser()
        where = Path(os.path.abspath(top)).name if path is None else path
        with _on_host("read", top):
            return await asyncio.to_thread(_walk, top, where)
    if path is None or not hasattr(source, "seek") or not isinstance(source.read(0), bytes):
        raise InputError("Upload a path, or an open binary file together with a path to put it at.")
    with _SEEKING:
        size = source.seek(0, os.SEEK_END)
    return [Item(FileInfo(path=path, kind="file", size=size, mode=0o644), source)]


def _walk(top: Path, where: str) -> list[Item]:
    items, pending = [], [(top, where, top.stat())]
    while pending:
        place, path, status = pending.pop()
        info = FileInfo(path=path, kind="file", size=status.st_size, mode=status.st_mode & 0o777)
        if stat.S_ISDIR(status.st_mode):
            items.append(Item(replace(info, kind="folder", mode=info.mode | 0o700), place))
            pending += [(p, posixpath.join(path, p.name), p.lstat()) for p in place.iterdir()]
        elif stat.S_ISLNK(status.st_mode):
            items.append(Item(replace(info, kind="link", link=os.readlink(place)), place))
        elif stat.S_ISREG(status.st_mode):
            items.append(Item(info, place))
        elif place is top:
            raise OSError(errno.EINVAL, "it is neither a regular file nor a folder")
    return items


async def upload_by_writing(box: Sandbox, source: Source, path: str | None) -> None:
    """Upload through `write` and `exec`, holding one file at a time in memory."""
    for item in await items_to_upload(source, path):
        info = item.info
        if info.kind == "file":
            await box.write(info.path, b"".join([chunk async for chunk in item.chunks()]))
            commands = [] if info.mode == 0o644 else [["chmod", "--", f"{info.mode:o}", info.path]]
        elif info.kind == "folder":
            commands = [["mkdir", "-p", "-m", f"{info.mode:o}", "--", info.path]]
        else:
            commands = [["ln", "-sfn", "--", info.link or "", info.path]]
        for command in commands:
            if (result := await box.exec(command)).status != "ok":
                reason = result.stderr.strip()[-300:]
                raise SandboxFileError(errno.EIO, f"Cannot upload {info.path!r}: {reason}")


async def list_by_finding(box: Sandbox, path: str, recursive: bool) -> list[FileInfo]:
    """List a folder through `exec`, which needs GNU find in the sandbox."""
    script = """
        [ -e "$0" ] || exit 44
        [ -d "$0" ] || exit 45
        cd -- "$0" && find . -mindepth 1 "$@" -printf '%y\\0%m\\0%s\\0%P\\0%l\\0'
    """
    depth = [] if recursive else ["-maxdepth", "1"]
    result = await box.exec(["sh", "-c", script, path, *depth])
    if code := {44: errno.ENOENT, 45: errno.ENOTDIR}.get(result.exit_code or 0):
        raise SandboxFileError(code, f"Cannot list {path!r} in the sandbox: {os.strerror(code)}.")
    if result.truncated:
        raise SandboxFileError(errno.EFBIG, f"Listing {path!r} passes sandbox.output_limit_kb.")
    if result.status != "ok":
        raise UnsupportedError(f"This sandbox cannot list {path!r}: {result.stderr.strip()[-300:]}")
    fields, found = result.stdout.split("\0"), []
    try:
        for start in range(0, len(fields) - 1, 5):
            letter, mode, size, name, link = fields[start : start + 5]
            kind = _FIND_KINDS.get(letter, "other")
            length = int(size) if kind == "file" else 0
            found.append(
                FileInfo(path=name, kind=kind, size=length, mode=int(mode, 8), link=link or None)
            )
    except ValueError as error:
        raise SandboxFileError(errno.EIO, f"The listing of {path!r} is unreadable.") from error
    return sorted(found, key=lambda info: info.path)


async def download_by_reading(
    box: Sandbox, path: str, target: str | os.PathLike[str], limit_mb: int
) -> None:
    """Carry out `Sandbox.download` through `list` and `read`."""
    place = Path(os.path.realpath(Path(target).expanduser()))
    try:
        entries = await box.list(path, recursive=True)
    except SandboxFileError as error:
        if error.errno != errno.ENOTDIR:
            raise
        await _download_file(box, path, place, limit_mb)
        return
    for entry in entries:
        if not _is_plain(entry.path):
            raise SandboxFileError(errno.EINVAL, f"{entry.path[:200]!r} is not a usable name here.")
    _require_within(sum(max(entry.size, _SMALLEST_FILE) for entry in entries), limit_mb, path)
    received = 0

    async def fetch(entry: FileInfo) -> None:
        nonlocal received
        data = await box.read(posixpath.join(path, entry.path))
        received += len(data)
        _require_within(received, limit_mb, path)
        await asyncio.to_thread(_save, place / entry.path, data, entry.mode)

    with _on_host("write", place):
        await asyncio.to_thread(_make_folders, place, entries)
        await side_by_side(fetch, [entry for entry in entries if entry.kind == "file"])
        refused = await asyncio.to_thread(_make_links, place, entries)
    if refused:
        report_warning(
            f"{len(refused)} link(s) that lead outside {target} were left out, such as "
            f"{refused[0][:200]!r}."
        )


async def _download_file(box: Sandbox, path: str, place: Path, limit_mb: int) -> None:
    data = await box.read(path)
    _require_within(len(data), limit_mb, path)
    folder, name = posixpath.split(path)
    modes = {info.path: info.mode for info in await box.list(folder or ".") if info.kind == "file"}
    with _on_host("write", place):
        place.parent.mkdir(parents=True, exist_ok=True)
        await asyncio.to_thread(_save, place, data, modes.get(name, 0o644))


def _require_within(size: int, limit_mb: int, path: str) -> None:
    if size > limit_mb << 20:
        message = f"Cannot download {path!r}: it is over {limit_mb} MB. Raise limit_mb."
        raise SandboxFileError(errno.EFBIG, message)


def _is_plain(path: str) -> bool:
    """Say whether a path only descends, by the host's rules for paths as well as the sandbox's."""
    parts, native = path.split("/"), PurePath(path)
    try:
        encodable = b"\0" not in os.fsencode(path)
    except UnicodeError:
        return False
    return encodable and not native.anchor and list(native.parts) == parts and ".." not in parts


def _require_unlinked(folder: Path) -> None:
    if Path(os.path.realpath(folder)) != folder:
        raise OSError(errno.ELOOP, "it is a link, and a download follows none", str(folder))


def _make_folders(top: Path, entries: Sequence[FileInfo]) -> None:
    top.mkdir(parents=True, exist_ok=True)
    for entry in entries:
        if entry.kind == "folder":
            _require_unlinked(top / entry.path)
            (top / entry.path).mkdir(entry.mode & _SAFE_MODES | 0o700, parents=True, exist_ok=True)


def _save(place: Path, data: bytes, mode: int) -> None:
    with _replacing(place) as draft:
        with draft.open("xb") as file:
            file.write(data)
        draft.chmod(mode & _SAFE_MODES)


@contextlib.contextmanager
def _replacing(place: Path) -> Iterator[Path]:
    """Give a name to make something under. It then replaces `place`, even if that is a link."""
    _require_unlinked(place.parent)
    draft = place.with_name(f".download-{os.urandom(8).hex()}")
    try:
        yield draft
        os.replace(draft, place)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(place)) from error
    finally:
        draft.unlink(missing_ok=True)


def _make_links(top: Path, entries: Sequence[FileInfo]) -> list[str]:
    """Make the links that stay inside `top`, and return the names of the others."""
    links = {entry.path: entry.link or "" for entry in entries if entry.kind == "link"}
    made = [path for path, link in links.items() if _stays_inside(path, link)]
    for path in made:
        with _replacing(top / path) as draft:
            draft.symlink_to(links[path])
    # A link that the host already had there may still lead out.
    escaping = {p for p in made if not Path(os.path.realpath(top / p)).is_relative_to(top)}
    for path in escaping:
        (top / path).unlink()
    return sorted(links.keys() - made | escaping)


def _stays_inside(path: str, link: str) -> bool:
    """A link may climb only before it descends, since `a/..` is anywhere if `a` is a link."""
    if not link or link.startswith("/"):
        return False
    parts = [part for part in link.split("/") if part not in ("", ".")]
    climbs = next((at for at, part in enumerate(parts) if part != ".."), len(parts))
    descent = "/".join(parts[climbs:])
    return climbs <= path.count("/") and (not descent or _is_plain(descent))
