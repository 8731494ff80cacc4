"""Gathers a reply from its pieces."""

from collections.abc import Callable


class Transcript:
    """Thinking that a server sends apart goes back between tags, so that all models look alike."""

    def __init__(self, on_token: Callable[[str], None] | None) -> None:
        self._on_token = on_token
        self._pieces: list[str] = []
        self._thinking = False
        self._answering = False

    def add(self, thought: str, answer: str) -> None:
        if thought and not self._answering:
            self._append(thought if self._thinking else f"<think>{thought}")
            self._thinking = True
        if answer:
            self._append(f"</think>{answer}" if self._thinking else answer)
            self._thinking, self._answering = False, True

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def _append(self, piece: str) -> None:
        self._pieces.append(piece)
        if self._on_token:
            self._on_token(piece)
