"""The `===FILE:` blocks of `build`, and the paths in them."""

import posixpath

from benchmarks.soak.targets import LOOP, looped
from sandsmith.workflows.build.blocks import format_blocks, parse_blocks
from sandsmith.workflows.build.paths import path_problem

WORDS = [
    *(LOOP, b"===FILE: ", b"===DELETE: ", b"===\n", b"\n===END FILE===\n", b"=== end_file ==="),
    *(b"\n", b"\r\n", b"```", b"```md\n", b"\n```\n", b".md", b"./", b"../", b"`", b'"', b"="),
]


def seeds():
    return [
        b"Here:\n===FILE: a.py===\n```python\nx = 1\n```\n===END FILE===\n===DELETE: b===\n",
        b"===FILE: `a.md`===\n```sh\nls\n```\n===END FILE===\n\x1e===FILE: c===\nx\n\x1e",
    ]


def check(data):
    text = looped(data).decode(errors="replace")
    blocks = parse_blocks(text)
    assert not blocks.changes.keys() & set(blocks.cut)
    for path, content in blocks.changes.items():
        assert path in text
        if path_problem(path, blocks.changes) is None:
            assert not posixpath.normpath(path).startswith(("/", "../"))
        if content is not None:  # a file is whole lines of the reply, and holds no other block
            assert content in text.replace("\r\n", "\n")
            again = parse_blocks(format_blocks({"f": content}))
            assert (list(again.changes), again.cut) == (["f"], [])
