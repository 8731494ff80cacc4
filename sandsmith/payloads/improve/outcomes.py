"""What one call did, in a form that can be compared between versions."""

from __future__ import annotations

import cmath
import contextlib
import dataclasses
import enum
import io
import itertools
import pickle
import random
import re
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Set
from typing import Any, NamedTuple

from sandsmith.payloads.improve.workers import MODULE

Call = tuple[tuple[Any, ...], dict[str, Any]]

_MOST_YIELDED = 2000
_DEEPEST = 60
_TOO_LARGE = (RecursionError, MemoryError, OverflowError)
_SCALARS: tuple[Any, ...] = (int, float, complex, str, bytes)
_ROOM = 256 << 20
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


class Observation(NamedTuple):
    """`ending` is returned, raised, exhausted (stack, memory or number range) or stopped."""

    ending: str
    words: str
    value: Any = None
    printed: str = ""
    arguments: Any = None
    arguments_shown: str = ""
    seconds: float = 0.0


def brief(value: Any, most: int = 240) -> str:
    try:
        text = repr(value)
    except Exception:  # a broken __repr__, or an integer with too many digits
        text = f"<{type(value).__name__}>"
    return text if len(text) <= most else f"{text[:most]}... ({len(text):,} characters)"


def written(entry: str, call: Call) -> str:
    shown = [*map(brief, call[0]), *(f"{name}={brief(value)}" for name, value in call[1].items())]
    return f"{entry}({', '.join(shown)})"


def finish(function: Callable[..., Any], call: Call) -> Any:
    """Call a function and, where it gives an iterator, do the work that it put off."""
    value = function(*call[0], **call[1])
    return (
        _Yielded(itertools.islice(value, _MOST_YIELDED)) if isinstance(value, Iterator) else value
    )


class _Yielded(list[Any]):
    def __repr__(self) -> str:
        return f"an iterator over {super().__repr__()}"


def observe(entry: str, packed: bytes, confined: bool) -> Observation:
    """Make one call. `confined` keeps a generated size from using up the sandbox's memory."""
    try:
        call = pickle.loads(packed)
    except Exception as error:
        return Observation("stopped", f"cannot take that input: {error}")
    random.seed(0)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(0)
    value: Any
    with _little_memory(confined), contextlib.redirect_stdout(io.StringIO()) as printed:
        began = time.process_time()
        try:
            returned = finish(getattr(sys.modules[MODULE], entry), call)
            seconds = time.process_time() - began
            ending, words, value = "returned", f"returned {brief(returned)}", plain(returned)
        except BaseException as error:
            ending = "exhausted" if isinstance(error, _TOO_LARGE) else "raised"
            value, seconds = type(error).__name__, 0
            words = f"raised {value}: {str(error)[:200]}".rstrip(": ")
    after = brief(
        call[0][0] if len(call[0]) == 1 and not call[1] else [*call[0], *call[1].values()]
    )
    return Observation(ending, words, value, printed.getvalue(), plain(call), after, seconds)


@contextlib.contextmanager
def _little_memory(wanted: bool) -> Iterator[None]:
    limits = resource.getrlimit(resource.RLIMIT_AS)
    if wanted:
        with contextlib.suppress(OSError, ValueError), open("/proc/self/statm") as sizes:
            used = int(sizes.read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + _ROOM, limits[1]))
    try:
        yield
    finally:
        if resource.getrlimit(resource.RLIMIT_AS) != limits:
            resource.setrlimit(resource.RLIMIT_AS, limits)


def difference(old: Observation, new: Observation) -> tuple[str, str] | None:
    """Return what each version did, unless they did the same. Errors' messages may differ."""
    if old.ending != new.ending or not alike(old.value, new.value):
        return old.words, new.words
    if old.printed != new.printed:
        return f"printed {brief(old.printed)}", f"printed {brief(new.printed)}"
    if old.ending == "returned" and not alike(old.arguments, new.arguments):
        left = "left its input as {}".format
        return left(old.arguments_shown), left(new.arguments_shown)
    return None


class _Opaque(NamedTuple):
    """A value that shows nothing of its content, such as a function."""

    kind: str


def opaque(value: Any) -> str | None:
    """Name the first thing in a reduced value that cannot be compared."""
    if isinstance(value, _Opaque):
        return value.kind
    return next(filter(None, map(opaque, value)), None) if isinstance(value, tuple) else None


def alike(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if isinstance(first, tuple):
        return len(first) == len(second) and all(map(alike, first, second))
    if isinstance(first, float | complex):
        both_nan = cmath.isnan(first) and cmath.isnan(second)
        return both_nan or cmath.isclose(first, second, rel_tol=1e-9, abs_tol=1e-12)
    return bool(first == second)


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Reduce a value to scalars and tuples. The order of a set is dropped."""
    if isinstance(value, enum.Enum):
        return ("enum", type(value).__name__, value.name)
    if value is None or isinstance(value, bool):
        return value
    for kind in _SCALARS:
        if isinstance(value, kind):
            return kind(value)
    if id(value) in within or len(within) > _DEEPEST:
        return ("...",)
    within = (*within, id(value))

    def each(items: Any) -> list[Any]:
        return [plain(item, within) for item in items]

    name, package = type(value).__name__, type(value).__module__.partition(".")[0]
    if isinstance(value, Mapping):
        return (name, *each(value.items()))
    if isinstance(value, Set):
        return ("set", *sorted(each(value), key=_order))
    if isinstance(value, tuple):
        return (name, tuple(getattr(value, "_fields", ())), *each(value))
    if isinstance(value, list) or name == "deque":
        return (name, *each(value))
    if package == "pandas" and hasattr(value, "axes"):
        return (name, *each([*map(list, value.axes), value.to_numpy().tolist()]))
    if hasattr(value, "tolist"):
        content = plain(value.tolist(), within)
        return (name, content) if isinstance(content, tuple) else content
    if dataclasses.is_dataclass(value):
        return (name, *each(getattr(value, f.name, None) for f in dataclasses.fields(value)))
    if package == MODULE and hasattr(value, "__dict__"):
        return (name, *each(sorted(vars(value).items())))
    text = brief(value, 10**6)
    return _Opaque(name) if _ADDRESS.search(text) else (name, text)


def _order(item: Any) -> str:
    return brief(item, 10**6)
