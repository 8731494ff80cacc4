"""What is fuzzed. Each module has `check(data)`, `seeds()` and the `WORDS` of its language."""

import zlib

LOOP = b"\x1e"


def looped(data, size=16_000):
    """Repeat what lies between two `LOOP` marks, as a model that is stuck does.

    Only one such input in 16 grows to `size`, since those are slow.
    """
    start, *rest = data.split(LOOP, 2)
    if len(rest) < 2 or not rest[0]:
        return data
    times = 3 if zlib.crc32(data) % 16 else size // len(rest[0])
    return start + rest[0] * times + rest[1]
