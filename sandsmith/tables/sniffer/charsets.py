"""Names the encoding of a text file that is not UTF-8, with charset-normalizer."""

import codecs
from typing import BinaryIO

from sandsmith.tables.loader.errors import TableError

# One code page for each script, since a table's few accents cannot tell neighbours apart.
_ENCODINGS = [
    *("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "big5"),
]
_SAMPLE_BYTES = 1 << 17


def find_encoding(file: BinaryIO, given: str | None, warnings: list[str]) -> str:
    """Return the codec to read a file with. A guess comes with a warning."""
    if given:
        try:
            "".encode(given)
        except (LookupError, ValueError):
            raise TableError(
                f"{given!r} is not an encoding. Try utf-8, utf-16, cp1252 or cp1250."
            ) from None
        return codecs.lookup(given).name
    # Valid UTF-8 is not put to the library, which may take its € or é for another script.
    if not (sample := _first_block_not_in_utf8(file)):
        return "utf-8"
    from charset_normalizer import from_bytes

    # The library tries a declared encoding first. Without that, a lone é or ° passes for Russian
    # or Chinese. A table is full of signs, so no reading is ruled out for being unlike prose.
    declared = b"" if b"\0" in sample else b"charset=cp1252\n"
    best = from_bytes(declared + sample, cp_isolation=_ENCODINGS, threshold=99).best()
    if best is None:
        raise TableError("It is not text in a known encoding. If it is text, pass --encoding.")
    name = codecs.lookup(best.encoding).name
    if not name.startswith("utf"):
        warnings.append(
            f"The file is not UTF-8, and is read as {name}. If letters or signs look wrong, pass "
            "--encoding. Western European text from Windows is cp1252."
        )
    return name


def _first_block_not_in_utf8(file: BinaryIO) -> bytes:
    while block := file.read(_SAMPLE_BYTES):
        while block[-1] > 127 and (more := file.read(4)):  # end on a whole character
            block += more
        try:
            if "\0" in block.decode():  # as in UTF-16
                return block
        except UnicodeDecodeError:
            return block
    return b""
