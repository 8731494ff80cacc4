"""Ends a reply of code once the rest is of no use. Small models ramble, and repeat themselves."""

import re
from collections import Counter
from typing import Literal

from sandsmith.core.llm.replies import strip_thinking
from sandsmith.core.model import ModelReply, Usage

_LONGEST_AFTERWORD = 400
_MOST_REPEATS = 8
_CLOSED_BLOCK = re.compile(r"^```(?:python|py)\n.*?^```\n", re.MULTILINE | re.DOTALL)


class Enough(Exception):
    """Raised through a provider to stop it. The reply's usage counts only the pieces written."""

    def __init__(self, text: str, pieces: int, stop_reason: Literal["stop", "length"]) -> None:
        super().__init__("The reply was ended early.")
        usage = Usage(output_tokens=pieces)
        self.reply = ModelReply(text=text, stop_reason=stop_reason, usage=usage)


class CodeWatch:
    """A token callback that raises `Enough`."""

    def __init__(self) -> None:
        self._pieces: list[str] = []

    def __call__(self, piece: str) -> None:
        self._pieces.append(piece)
        if "\n" not in piece and len(self._pieces) % 32:
            return
        answer = strip_thinking("".join(self._pieces))
        blocks = [b for b in _CLOSED_BLOCK.finditer(answer) if b[0].count('"""') % 2 == 0]
        looping = _is_looping(answer)
        if blocks:
            afterword = answer[blocks[-1].end() :]
            rambling = len(afterword) > _LONGEST_AFTERWORD and "```" not in afterword
            if looping or rambling or blocks[-1][0] in (block[0] for block in blocks[:-1]):
                raise Enough(answer[: blocks[-1].end()], len(self._pieces), "stop")
        if looping:
            raise Enough(answer, len(self._pieces), "length")


def _is_looping(text: str) -> bool:
    lines = Counter(line for line in text.splitlines() if len(line.strip()) > 30)
    tail = text[-200:]
    return max(lines.values(), default=0) >= _MOST_REPEATS or (
        len(tail) == 200 and text.count(tail) >= 3
    )
