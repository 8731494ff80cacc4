"""What one call did, in a form that can be compared between versions."""

from __future__ import annotations

import contextlib
import dis
import io
import itertools
import pickle
import random
import resource
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from sandsmith.payloads.improve.branches import taken_since_asked
from sandsmith.payloads.improve.effects import Effects, watched
from sandsmith.payloads.improve.values import (
    Call,
    arguments_of,
    brief,
    is_pandas,
    is_table,
    mismatch,
    plain,
)
from sandsmith.payloads.improve.workers import MODULE, Died, Version

_MOST_YIELDED = 2000
_TOO_LARGE = (RecursionError, MemoryError, OverflowError)
_ROOM = 256 << 20


class Observation(NamedTuple):
    """What a call did.

    Attributes:
        ending: `returned`, `raised`, `exhausted` (stack, memory or number range) or `stopped`.
        words: The same, for a person.
        value: What it returned, reduced; or the name of the exception.
        deliberate: The exception came from a `raise` or `assert` in the code itself.
        arguments: The arguments afterwards, reduced.
        shared: Which of the mutable objects in the arguments are also in the result.
        branches: The branches that it took.
    """

    ending: str
    words: str
    value: Any = None
    deliberate: bool = False
    printed: str = ""
    effects: Effects = Effects()
    arguments: Any = None
    arguments_shown: str = ""
    shared: frozenset[int] = frozenset()
    branches: frozenset[int] = frozenset()
    seconds: float = 0.0


def observed(version: Version, packed: bytes, seconds: float, confined: bool) -> Observation:
    """Have a version make one call. `confined` keeps a generated size from using up the memory."""
    try:
        found: Observation = version.ask(_observe, packed, confined, seconds=seconds)
    except Died as death:
        return Observation("stopped", str(death))
    return found


def difference(old: Observation, new: Observation, *, exact: bool) -> tuple[str, str] | None:
    """Return what each version did, unless they did the same. Errors' messages may differ."""
    if old.ending != new.ending:
        return old.words, new.words
    if parts := mismatch(old.value, new.value, exact=exact):
        if old.words != new.words:
            return old.words, new.words
        return f"{old.words} with {brief(parts[0])}", f"{new.words} with {brief(parts[1])}"
    for verb, before, after in (
        ("printed", old.printed, new.printed),
        ("logged", old.effects.logged, new.effects.logged),
        ("changed the files", old.effects.files, new.effects.files),
    ):
        if before != after:
            return f"{verb} {brief(before)}", f"{verb} {brief(after)}"
    if old.ending == "returned" and mismatch(old.arguments, new.arguments, exact=exact):
        return (
            f"left its input as {old.arguments_shown}",
            f"left its input as {new.arguments_shown}",
        )
    if new.shared - old.shared:
        return "returned a copy", "returned its input, or a part of it, without copying"
    return None


def finish(function: Callable[..., Any], call: Call) -> Any:
    """Call a function and, where it gives an iterator, do the work that it put off."""
    value = function(*call[0], **call[1])
    if isinstance(value, Iterator):
        return _Yielded(itertools.islice(value, _MOST_YIELDED))
    return value


class _Yielded(list[Any]):
    def __repr__(self) -> str:
        return f"an iterator over {super().__repr__()}"


def _observe(entry: str, packed: bytes, confined: bool) -> Observation:
    try:
        call = pickle.loads(packed)
    except Exception as error:
        return Observation("stopped", f"cannot take that input: {error}")
    random.seed(0)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(0)
    arguments = arguments_of(call)
    given = _mutable_objects(arguments)
    printed = io.StringIO()
    with _little_memory(confined), contextlib.redirect_stdout(printed), watched() as effects:
        began = time.process_time()
        try:
            result = finish(getattr(sys.modules[MODULE], entry), call)
            seconds = time.process_time() - began
            words, shared = f"returned {brief(result)}", _shared(given, result)
            found = Observation("returned", words, plain(result), shared=shared, seconds=seconds)
        except BaseException as error:
            ending = "exhausted" if isinstance(error, _TOO_LARGE) else "raised"
            words = f"raised {type(error).__name__}: {str(error)[:200]}".rstrip(": ")
            found = Observation(ending, words, type(error).__name__, _is_deliberate(error))
    return found._replace(
        printed=printed.getvalue(),
        effects=effects,
        arguments=plain(call),
        arguments_shown=", ".join(map(brief, arguments)),
        branches=taken_since_asked(),
    )


def _is_deliberate(error: BaseException) -> bool:
    *_, (frame, _line) = traceback.walk_tb(error.__traceback__)
    operation = dis.opname[frame.f_code.co_code[frame.f_lasti]]
    return frame.f_code.co_filename == f"{MODULE}.py" and operation == "RAISE_VARARGS"


def _mutable_objects(values: list[Any]) -> list[Any]:
    """List the objects, at any depth, through which a caller could change these values."""
    found, waiting, seen = [], list(values), set()
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        # An instance of the code's own class counts if it is unhashable, as a mutable dataclass is.
        own = type(value).__module__ == MODULE and type(value).__hash__ is None
        if own or isinstance(value, list | dict | set | bytearray) or is_table(value):
            found.append(value)
        if isinstance(value, list | tuple):
            waiting += value
        elif isinstance(value, dict):
            waiting += value.values()
        elif own:
            waiting += getattr(value, "__dict__", {}).values()
    return found


def _shared(given: list[Any], result: Any) -> frozenset[int]:
    def identity(value: Any) -> int:
        """A view of a NumPy array is the array itself. pandas copies a view when it is changed."""
        is_view = is_table(value) and not is_pandas(value) and value.base is not None
        return id(value.base if is_view else value)

    returned = _mutable_objects([result])
    identities = {*map(id, returned), *map(identity, returned)}
    return frozenset(
        n
        for n, value in enumerate(given)
        if id(value) in identities or identity(value) in identities
    )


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
