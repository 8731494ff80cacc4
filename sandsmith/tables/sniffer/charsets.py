"""Works out a text file's encoding."""

import codecs
import re
from typing import BinaryIO

from sandsmith.tables.loader.errors import TableError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_SCRIPTS = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"]


def find_encoding(file: BinaryIO, given: str | None, warnings: list[str]) -> str:
    """Return the codec to read a file with. A guess comes with a warning."""
    head = file.read(4096)
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if head.startswith(mark)), None)
    if given:
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise TableError(
                f"{given!r} is not an encoding. Try utf-8, utf-16, cp1252 or cp1250."
            ) from None
        name = codecs.lookup(given).name
        return marked if marked and name.startswith(marked[:5]) else name
    if marked:
        return marked
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 > min(even, odd) * 4:
        return "utf-16-le" if odd > even else "utf-16-be"
    file.seek(0)
    sample = _first_foreign_block(file)
    if sample is None:
        return "utf-8"
    name = _guess_encoding(sample)
    warnings.append(
        f"The file is not UTF-8, and is read as {name}. If letters look wrong, pass --encoding."
    )
    return name


def _first_foreign_block(file: BinaryIO) -> bytes | None:
    """Return bytes around the first that is not UTF-8, which may be on the last line."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        while block := file.read(1 << 18):
            if decoder.getstate()[0] or not block.isascii():
                decoder.decode(block)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return error.object
    return None


def _guess_encoding(sample: bytes) -> str:
    # Western text has accents here and there, where other scripts have runs of high bytes.
    # Detectors often take short Western text for a neighbouring code page, so it skips them.
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in runs if len(run) > 3) * 4 > sum(map(len, runs)):
        try:
            from charset_normalizer import from_bytes
        except ImportError:
            raise TableError("It is neither UTF-8 nor Western text. Pass --encoding.") from None
        lines = [line for line in sample.splitlines()[:-1] or [sample] if not line.isascii()]
        if best := from_bytes(b"\n".join(lines) or sample, cp_isolation=_OTHER_SCRIPTS).best():
            return best.encoding
    return "latin-1" if re.search(rb"[\x81\x8d\x8f\x90\x9d]", sample) else "cp1252"
