"""Finds the answer in a model's reply: past its thinking, its prose and its code fences."""

import ast
import json
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from sandsmith.core.syntax import parsed

_THINK_TAG = re.compile(r"<(/?)think(?:ing)?>")
_THINK_END = re.compile(r"</think(?:ing)?>")
_FENCE = re.compile(r"[^`]*?(?P<mark>`{3,}+|(?<!~)~{3,}+)[ \t]*+(?P<language>[\w+-]*+)[^`]*+")
_PYTHON = ("python", "python3", "py", "py3")
_CODE_START = re.compile(r"(import|from|def|async def|class)\s|[@#]|[\w.\[\]'\", ]+=|[\w.]+\(")
_STRING = r'(?<!\\)"(?:[^"\\]|\\.)*+"'
_JSON_TOKEN = re.compile(rf"{_STRING}|(?<![\w\\])'(?:[^'\\\n]|\\.)*+'|[\[\]{{}}]", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])", re.DOTALL)
_JSON_START = re.compile(r"""\{\s*["']|\[\s*["{\[]""")
_OPENER = re.compile(r"[\[{]")
# Each try reads the rest of the reply, so this bounds the work on a degenerate one.
_MAX_TRIES = 200


def strip_thinking(text: str) -> str:
    """Remove `<think>` blocks, an unclosed one, and all that precedes a lone closing tag.

    A tag inside quotes or a code fence is part of the answer, and stays.
    """
    answer = ""
    position = quoted = 0
    while quoted < _MAX_TRIES and (tag := _THINK_TAG.search(text, position)):
        answer += text[position : tag.start()]
        position = tag.end()
        if _is_quoted(answer, text[position:]):
            answer += tag[0]
            quoted += 1
        elif tag[1]:
            answer = ""
        else:
            end = _THINK_END.search(text, position)
            position = end.end() if end else len(text)
    answer += text[position:]
    return text if answer == text else answer.strip()


def _is_quoted(before: str, after: str) -> bool:
    line = re.sub(r"\\.|(?<=\w)'(?=\w)", "", before.rpartition("\n")[2])
    rest = after.partition("\n")[0]
    in_quotes = any(line.count(quote) % 2 and quote in rest for quote in "\"'`")
    return in_quotes or before.count("```") % 2 == 1


class AnswerStream:
    """Passes streamed text on, except for a `<think>` block at its start."""

    def __init__(self, on_token: Callable[[str], None]) -> None:
        self._on_token = on_token
        self._held = ""
        self.started = False

    def __call__(self, piece: str) -> None:
        if not self.started:
            self._held += piece
            head = self._held.lstrip()
            if any(tag.startswith(head) for tag in ("<think>", "<thinking>")):
                return
            piece = self._held
            if head.startswith(("<think>", "<thinking>")):
                end = _THINK_END.search(head)
                piece = head[end.end() :].lstrip() if end else ""
        if piece:
            self.started = True
            self._on_token(piece)

    def restart(self) -> None:
        """Forget what was held back from a reply that failed."""
        self._held = ""

    def finish(self, answer: str) -> None:
        """Deliver an answer that was held back, or that the provider did not stream."""
        if answer and not self.started:
            self._on_token(answer)


def extract_code(text: str) -> str:
    """Return the Python in a reply: fenced, in an unclosed fence, or bare with prose around it.

    Of several blocks, the longest that defines something wins, after any blocks of imports.
    Code with a syntax error is returned whole, so that the error can be reported.
    """
    text = strip_thinking(text).replace("\r\n", "\n")
    if parsed(whole := _tidy(text)):
        return whole
    if _defines(text.partition("```")[0]) and "```" in (bare := _bare_code(text)) and parsed(bare):
        return bare  # its only fences are inside its strings
    blocks = list(_fenced(text))
    chosen = [body for language, body in blocks if language in _PYTHON and body]
    chosen = chosen or [body for language, body in blocks if not language and body]
    if not chosen:
        return _bare_code(text)
    best = max(reversed(chosen), key=lambda body: (_defines(body), len(body)))
    imports = [body for body in chosen[: chosen.index(best)] if _only_imports(body)]
    return "\n\n".join([*imports, best])


def _fenced(text: str) -> Iterator[tuple[str, str]]:
    """Yield each fenced block's language and body."""
    lines = text.split("\n")
    index, tries = 0, iter(range(_MAX_TRIES))
    while index < len(lines):
        fence = _FENCE.fullmatch(lines[index])
        index += 1
        if fence is None:
            continue
        mark, language = fence["mark"], fence["language"].lower()
        ends = (n for n in range(index, len(lines)) if lines[n].rstrip().endswith(mark))
        if (end := next(ends, None)) is None:
            # Unless the fence closes code that never had an opening one.
            if language or not _defines("\n".join(lines[: index - 1])):
                body = "\n".join(lines[index:])
                yield language, _bare_code(body) if language in _PYTHON else _tidy(body)
            return
        # A fence inside a docstring is not the end: the code up to it would not parse.
        if language in _PYTHON and _body(lines[index : end + 1], mark).count('"""') % 2:
            tried = (n for n, _ in zip(chain([end], ends), tries, strict=False))
            end = next((n for n in tried if parsed(_body(lines[index : n + 1], mark))), end)
        yield language, _body(lines[index : end + 1], mark)
        index = end + 1


def _body(lines: list[str], mark: str) -> str:
    return _tidy("\n".join([*lines[:-1], lines[-1].rstrip().rstrip(mark[0])]))


def _bare_code(text: str) -> str:
    lines = text.split("\n")
    start = next((n for n, line in enumerate(lines) if _CODE_START.match(line)), None)
    if start is None or parsed(_tidy(text)):
        return _tidy(text)
    lines = lines[start:]
    prose = [n for n in range(1, min(len(lines), 10 * _MAX_TRIES)) if _is_prose(lines[n])]
    for end in [len(lines), *prose[:_MAX_TRIES]]:
        if parsed(code := _tidy("\n".join(lines[:end]))):
            return code
    while len(lines) > 1 and (not lines[-1].strip() or _is_prose(lines[-1])):
        lines.pop()
    return _tidy("\n".join(lines))


def _is_prose(line: str) -> bool:
    return bool(re.match(r"```|\*\*|[A-Z][A-Za-z']*([,:]? [\w`]|[.!:]\s*$)", line))


def _tidy(code: str) -> str:
    if re.match(r"\s*\n[ \t]+\S|[ \t]+\S", code):
        code = textwrap.dedent(code)
    return code.strip()


def _defines(code: str) -> bool:
    return bool(re.search(r"^(async def|def|class) \w", code, re.MULTILINE))


def _only_imports(code: str) -> bool:
    tree = parsed(code)
    return tree is not None and all(isinstance(n, ast.Import | ast.ImportFrom) for n in tree.body)


def json_values(text: str) -> list[Any]:
    """Return the JSON values in a reply, likeliest first: fenced before bare, later before earlier.

    Trailing commas and Python literals are forgiven. An unfinished value is never completed,
    and its parts are never offered in its place.
    """
    if whole := _decode(text):
        return whole
    fenced = [value for _, body in _fenced(text) for value in _decode(body)]
    bare = []
    position = 0
    for _ in range(_MAX_TRIES):
        opener = _OPENER.search(text, position)
        if opener is None:
            break
        end = _closing(text, opener.start())
        found = _decode(text[opener.start() : end]) if end else []
        bare += found
        if found or _JSON_START.match(text, opener.start()):
            position = end or len(text)
        else:
            position = opener.end()
    return [*reversed(fenced), *reversed(bare)]


def _closing(text: str, start: int) -> int | None:
    depth = 0
    for token in _JSON_TOKEN.finditer(text, start):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if depth == 0:
            return token.end()
    return None


def _decode(text: str) -> list[Any]:
    """Return a list of the one value that `text` spells, or an empty list."""
    readers: tuple[Callable[[], Any], ...] = (
        lambda: _strict(text),
        lambda: _strict(_TRAILING_COMMA.sub(r"\1", text)),
        lambda: _strict(json.dumps(ast.literal_eval(text.strip()))),
    )
    for read in readers:
        try:
            with warnings.catch_warnings(action="ignore"):
                return [read()]
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return []


def _strict(text: str) -> Any:
    return json.loads(text, strict=False, parse_constant=_finite, parse_float=_finite)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number} is not a JSON number")
    return value
