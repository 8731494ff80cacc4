"""Makes up inputs for a function: from its type hints, else from its tests, else by guessing."""

from __future__ import annotations

import contextlib
import inspect
import string
import typing
from collections.abc import Callable, Sequence
from typing import Any

from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from sandsmith.payloads.improve.constants import Constants
from sandsmith.payloads.improve.values import Call

# Small integers come first, because on large ones much code never finishes.
REACHES = (12, 2000, 2**70)

_AWKWARD_TEXT = string.printable + "\x00éßİ²\u00a0中\U0001f600"
_VAGUE: dict[Any, Any] = {
    list: list[int],
    tuple: tuple[int, ...],
    set: set[int],
    frozenset: frozenset[int],
    dict: dict[str, int],
}
_ANYTHING = int | str | float | bool | None | list[int]
_GUESS = int | list[int] | str


class Enough(BaseException):
    """Ends a search. hypothesis would take an ordinary exception for a failing example."""


class Inputs:
    """Generates calls.

    Attributes:
        guessed: The parameters whose types neither hints nor tests gave.
    """

    def __init__(self, function: Any, samples: Sequence[Call], constants: Constants) -> None:
        signature = inspect.signature(function)
        seen: dict[str, list[Any]] = {}
        for args, kwargs in samples:
            with contextlib.suppress(TypeError):
                for name, value in signature.bind(*args, **kwargs).arguments.items():
                    seen.setdefault(name, []).append(value)
        self.guessed: list[str] = []
        self._parameters: list[tuple[inspect.Parameter, Any]] = []
        hints = _hints(function)
        for name, parameter in signature.parameters.items():
            hint = hints.get(name)
            if parameter.kind is parameter.VAR_KEYWORD:
                continue
            if parameter.kind is parameter.VAR_POSITIONAL:
                hint = _generic(tuple, hint or int, ...)
            elif name in seen and (hint is None or _bare(hint) in _VAGUE):
                hint = _type_of(seen[name])
            elif hint is None and isinstance(parameter.default, int | float | str):
                hint = type(parameter.default)
            elif hint is None and parameter.default is not parameter.empty:
                continue
            elif hint is None or _bare(hint) in _VAGUE:
                self.guessed.append(name)
            self._parameters.append((parameter, _sharpened(hint or _GUESS)))
        self._constants = constants

    @property
    def takes_nothing(self) -> bool:
        return not self._parameters

    def search(self, reach: int, examples: int, probe: Callable[[Call], None]) -> None:
        """Pass calls to `probe`. When it raises, go on with ever smaller ones."""
        self._register(reach)

        @settings(
            max_examples=examples,
            database=None,
            derandomize=True,
            deadline=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            phases=(Phase.generate, Phase.shrink),
        )
        @given(st.tuples(*(self._strategy(*each) for each in self._parameters)))
        def attempt(values: tuple[Any, ...]) -> None:
            probe(self._call(values))

        with contextlib.suppress(Enough):
            attempt()

    def _strategy(self, parameter: inspect.Parameter, hint: Any) -> st.SearchStrategy[Any]:
        made = st.from_type(hint)
        return made if parameter.default is parameter.empty else st.just(parameter.empty) | made

    def _call(self, values: Sequence[Any]) -> Call:
        args: list[Any] = []
        kwargs: dict[str, Any] = {}
        for (parameter, _), value in zip(self._parameters, values, strict=True):
            if value is parameter.empty:
                continue
            if parameter.kind is parameter.VAR_POSITIONAL:
                args += value
            elif parameter.kind is parameter.POSITIONAL_ONLY or (
                parameter.kind is not parameter.KEYWORD_ONLY
                and parameter.default is parameter.empty
            ):
                args.append(value)
            else:
                kwargs[parameter.name] = value
        return tuple(args), kwargs

    def _register(self, reach: int) -> None:
        """Favour the constants in the code and its tests: that is where the edge cases are."""
        constants = self._constants
        integers = st.integers(-reach, reach)
        floats = st.integers(-4 * REACHES[0], 4 * REACHES[0]).map(lambda quarters: quarters / 4)
        letters = sorted({*"".join(constants.texts)})[:8] or ["A"]
        pieces = st.sampled_from(["a", "b", " ", *letters])
        if reach > REACHES[0]:
            near = {
                sign * n + step
                for n in constants.integers
                for step in (-1, 0, 1)
                for sign in (1, -1)
            }
            integers |= st.sampled_from(sorted({0, *near}, key=abs))
            bound = min(reach, 1e12)
            floats = st.floats(-bound, bound, allow_subnormal=False) | st.sampled_from(
                [*constants.floats, *map(float, sorted({0, *near}, key=abs))]
            )
            pieces = st.sampled_from(_AWKWARD_TEXT) | st.sampled_from([" ", *constants.texts])
        st.register_type_strategy(int, integers)
        st.register_type_strategy(float, floats)
        st.register_type_strategy(str, st.lists(pieces).map("".join))


def _hints(function: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(function)
    except Exception:  # one names something that exists only for type checkers
        return {}


def _bare(hint: Any) -> Any:
    return None if typing.get_args(hint) else typing.get_origin(hint) or hint


def _generic(origin: Any, *arguments: Any) -> Any:
    return origin[arguments]


def _sharpened(hint: Any) -> Any:
    """Replace `Any` and collections of nothing in particular, at any depth."""
    if hint is Any or hint is object or isinstance(hint, typing.TypeVar):
        return int if isinstance(hint, typing.TypeVar) else _ANYTHING
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in _VAGUE and arguments:
        return _generic(origin, *map(_sharpened, arguments))
    return _VAGUE.get(_bare(hint), hint)


def _type_of(values: Sequence[Any]) -> Any:
    found = []
    for kind in dict.fromkeys(map(type, values)):
        same: list[Any] = [value for value in values if type(value) is kind]
        if kind not in _VAGUE:
            found.append(kind)
        elif kind is tuple and len({*map(len, same)}) == 1 and same[0]:
            found.append(_generic(tuple, *map(_type_of, zip(*same, strict=True))))
        else:
            inner = [_type_of([item for value in same for item in value])]
            if kind is dict:
                inner.append(_type_of([item for value in same for item in value.values()]))
            found.append(_generic(kind, *inner, *([...] if kind is tuple else [])))
    return _generic(typing.Union, *found) if found else int
