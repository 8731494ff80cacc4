"""Opens a table's bytes, which are in a file or were unpacked from one into memory."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, TextIO

from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.layouts import Layout

FilePath = str | os.PathLike[str]
File = FilePath | int  # a path, or an open descriptor
Content = File | bytes


class _Descriptor(io.RawIOBase):
    """Reads a descriptor from a position of its own, so that several readers can share it."""

    def __init__(self, fd: int) -> None:
        self._fd = fd
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = os.preadv(self._fd, [buffer], self._position)
        self._position += count
        return count

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        starts = {os.SEEK_SET: 0, os.SEEK_CUR: self._position}
        position = offset + (starts[whence] if whence in starts else os.fstat(self._fd).st_size)
        if position < 0:
            raise OSError("A position before the start of the file.")
        self._position = position
        return position


def open_bytes(content: Content) -> BinaryIO:
    if isinstance(content, int):
        return io.BufferedReader(_Descriptor(content))
    return io.BytesIO(content) if isinstance(content, bytes) else open(content, "rb")


def open_text(content: Content, encoding: str, errors: str = "strict") -> TextIO:
    codec = "utf-8-sig" if encoding == "utf-8" else encoding
    return io.TextIOWrapper(open_bytes(content), codec, errors, newline="")


@contextmanager
def unpacking() -> Iterator[None]:
    """Report damage, which surfaces as many kinds of error, in plain words."""
    try:
        yield
    except (TableError, MemoryError):
        raise
    except Exception as error:
        raise TableError(
            f"It is a damaged workbook or archive ({error}). Save or copy it again."
        ) from error


def unpack(content: Content, step: dict[str, str]) -> bytes:
    """Take one step of a layout's `packing`: undo gzip, or read a member of a zip."""
    import gzip
    import zipfile

    with open_bytes(content) as file, unpacking():
        if step["format"] == "gzip":
            return gzip.GzipFile(fileobj=file).read()
        archive = zipfile.ZipFile(file)
        member = archive.getinfo(step["member"])
        # Only deflate stops at the size that the archive declares, which limits are checked on.
        if member.flag_bits & 1 or member.compress_type > zipfile.ZIP_DEFLATED:
            raise TableError("It has a password or an unusual compression. Unpack it first.")
        return archive.open(member).read(member.file_size)


def unpacked(path: File, layout: Layout) -> Content:
    """Return the file itself, or what is packed in it. The sniffer has checked the size."""
    content: Content = path
    for step in layout.get("packing", ()):
        content = unpack(content, step)
    return content
