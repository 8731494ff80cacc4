"""The form in which files travel to and from a model. Everything here is pure."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_OPENING = re.compile(r"={3,} ?(FILE|DELETE) ?:(.*[^=])={3,}", re.IGNORECASE)
_CLOSING = re.compile(r"={3,} ?END[ _]FILE ?={3,}", re.IGNORECASE)
_FENCE = re.compile(r"(`{3,})([\w+-]*)")
_THINKING_ENDS = re.compile(r"</think(?:ing)?>")
_LINE_OR_TAG = re.compile(rf"{_THINKING_ENDS.pattern}|(?:(?!{_THINKING_ENDS.pattern}).)+")
_LONGEST_MARKER = 1000


@dataclass
class Blocks:
    """What a reply holds. Paths are as the model gave them, and not yet checked.

    Attributes:
        changes: The text of each whole file, or `None` for one to delete.
        cut: The files whose last block never ended. None of them is in `changes`.
        broken_off: The reply ends inside a marker, so more was to come.
    """

    changes: dict[str, str | None] = field(default_factory=dict)
    cut: list[str] = field(default_factory=list)
    broken_off: bool = False


def parse_blocks(reply: str) -> Blocks:
    """Read any text, without raising. Of several blocks for one path, the last counts."""
    last: dict[str, str | None] = {}
    cut: dict[str, None] = {}
    path: str | None = None
    lines: list[str] = []
    for line in reply.replace("\r\n", "\n").split("\n"):
        marker = line.strip() if len(line) < _LONGEST_MARKER else ""
        if opening := _OPENING.fullmatch(marker):
            path, lines = opening[2].strip().strip("`\"'").removeprefix("./"), []
            last[path] = None
            if opening[1].upper() == "FILE":
                cut[path] = None
            else:
                cut.pop(path, None)
                path = None
        elif path is not None and _CLOSING.fullmatch(marker):
            last[path] = "".join(f"{kept}\n" for kept in _unfenced(path, lines))
            del cut[path]
            path = None
        elif path is not None:
            lines.append(line)
    end = reply.rstrip().rpartition("\n")[2].strip()[:_LONGEST_MARKER]
    broken_off = end.startswith("=") and not (_OPENING.fullmatch(end) or _CLOSING.fullmatch(end))
    whole = {name: text for name, text in last.items() if name not in cut}
    return Blocks(whole, list(cut), broken_off)


def after_thinking(reply: str, *, cut_off: bool = False) -> str:
    """Drop a model's thinking, in which it may have drafted files.

    A chat template can open the thinking unseen, so all that precedes a closing tag goes, unless
    the tag is the text of a whole block. A reply that was cut off before any such tag may be
    nothing but thinking, so it counts only if it begins with a block.
    """
    start = last_tag = 0
    in_block = False
    for piece in _LINE_OR_TAG.finditer(reply):
        text = piece[0].strip()[:_LONGEST_MARKER]
        if _THINKING_ENDS.fullmatch(text):
            last_tag = piece.end()
        elif opening := _OPENING.fullmatch(text):
            start, in_block = last_tag, opening[1].upper() == "FILE"
        elif in_block and _CLOSING.fullmatch(text):
            last_tag, in_block = start, False
    if last_tag:
        return reply[last_tag:]
    first = reply.lstrip()
    unfinished = first.startswith("<think") or (cut_off and not first.startswith(("==", "```")))
    return "" if unfinished else reply


def format_blocks(files: Mapping[str, str]) -> str:
    ended = {path: text.removesuffix("\n") + "\n" * bool(text) for path, text in files.items()}
    return "".join(f"===FILE: {path}===\n{text}===END FILE===\n" for path, text in ended.items())


def _unfenced(path: str, lines: list[str]) -> list[str]:
    """Drop a code fence around a whole file. In Markdown it may be the file's own."""
    filled = [number for number, line in enumerate(lines) if line.strip()]
    if len(filled) < 2 or not (fence := _FENCE.fullmatch(lines[filled[0]].strip())):
        return lines
    own = path.endswith((".md", ".mdx")) and fence[2] not in ("md", "mdx", "markdown")
    closed = lines[filled[-1]].strip() == fence[1]
    return lines[filled[0] + 1 : filled[-1]] if closed and not own else lines
