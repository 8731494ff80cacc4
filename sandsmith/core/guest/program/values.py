"""The arguments and results of host functions: JSON, with bytes, and of a bounded size."""

from __future__ import annotations

import binascii
import json
from collections.abc import Callable
from typing import Any

MAX_BYTES = 8 << 20
MAX_CALLS = 32  # that one sandbox may have waiting

_BYTES = "\0bytes"


def encode(value: Any, convert: Callable[[Any], Any], what: str) -> bytes:
    """`convert` gives JSON data for any other kind of value, or raises."""

    def default(item: Any) -> Any:
        if isinstance(item, bytes | bytearray | memoryview):
            return {_BYTES: binascii.b2a_base64(item, newline=False).decode()}
        return convert(item)

    text = json.dumps(value, default=default, ensure_ascii=False)
    data = text.encode("utf-8", "surrogatepass")
    if len(data) > MAX_BYTES:
        raise ValueError(f"{what} is over {MAX_BYTES >> 20} MB. Pass large data as a file.")
    return data


def decode(payload: bytes) -> Any:
    return _DECODER.decode(payload.decode("utf-8", "surrogatepass"))


def as_data(item: Any) -> Any:
    """Convert the values that analysis code makes: NumPy's, sets and dates."""
    if isinstance(item, set | frozenset):
        return list(item)
    for method in ("tolist", "isoformat"):
        if hasattr(item, method):
            return getattr(item, method)()
    raise TypeError(
        f"A {type(item).__name__} cannot pass between a sandbox and its host. "
        "Convert it to JSON data or bytes."
    )


def _with_bytes(fields: dict[str, Any]) -> Any:
    return binascii.a2b_base64(fields[_BYTES]) if _BYTES in fields else fields


_DECODER = json.JSONDecoder(object_hook=_with_bytes)
