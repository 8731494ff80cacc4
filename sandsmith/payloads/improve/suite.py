"""Runs a file of tests on the loaded version, and notes the calls that they make."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import functools
import inspect
import os
import pickle
import sys
import types
import unittest
from collections.abc import Callable, Iterator
from typing import Any

from sandsmith.payloads.improve.values import brief, written
from sandsmith.payloads.improve.workers import MODULE, explain, run_module

_TESTS = "test_solution"
_MOST_CALLS = 200


class _Watched(types.ModuleType):
    """The module as tests see it. Its own calls to the entry point stay direct."""

    def __init__(self, module: types.ModuleType, entry: str, watched: Any) -> None:
        super().__init__(MODULE)
        public = [name for name in vars(module) if name[0] != "_"]
        vars(self).update({entry: watched, "_module": module, "__all__": public})

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._module, name, value)


class _Tally:
    def __init__(self, entry: str) -> None:
        self.entry = entry
        self.passed = 0
        self.failures: list[dict[str, str]] = []
        self.calls: list[bytes] = []
        self.last = ""

    def watch(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def watched(*args: Any, **kwargs: Any) -> Any:
            self.last, shown = "", written(self.entry, (args, kwargs))
            if len(self.calls) < _MOST_CALLS:
                with contextlib.suppress(Exception):
                    self.calls.append(pickle.dumps((args, kwargs)))
            value = function(*args, **kwargs)
            self.last = f"\n{shown} returned {brief(value)}"
            return value

        return watched

    def note(self, name: str, error: BaseException | None) -> None:
        if error is None:
            self.passed += 1
        elif not isinstance(error, unittest.SkipTest):
            self.failures.append({"name": name, "message": explain(error) + self.last})
        self.last = ""

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        error = call.excinfo and call.excinfo.value
        excused = type(error).__name__ in ("Skipped", "XFailed") or item.get_closest_marker("xfail")
        if not excused and (error or call.when == "call"):
            self.note(item.name, error)


def run_tests(entry: str, source: str, alias: str) -> dict[str, Any]:
    """Tests may use the code's names directly, or import them from `solution` or `alias`."""
    module, tally = sys.modules[MODULE], _Tally(entry)
    watched = tally.watch(getattr(module, entry))
    sys.modules[MODULE] = sys.modules[alias] = _Watched(module, entry, watched)
    names = {k: v for k, v in vars(module).items() if not k.lower().startswith(("__", "test"))}
    unusable = None
    try:
        tests = run_module(_TESTS, source, {**names, entry: watched})
    except BaseException as error:
        tally.note("the test file", error)
        if isinstance(error, ModuleNotFoundError) and f"{MODULE}.py" not in explain(error).replace(
            f"{_TESTS}.py", ""
        ):
            unusable = f"They import {error.name}, which the sandbox does not have."
    else:
        asserted = sum(isinstance(node, ast.Assert) for node in ast.parse(source).body)
        tally.passed += asserted or bool(tally.calls)
        found = dict(_tests_in(tests, watched, names))
        if "pytest" in source or any(map(_wants_fixtures, found.values())):
            unusable = _with_pytest(source, tally)
        else:
            for name, test in found.items():
                try:
                    if inspect.iscoroutine(started := test()):
                        asyncio.run(started)
                except BaseException as error:
                    tally.note(name, error)
                else:
                    tally.note(name, None)
    if not (unusable or tally.passed or tally.failures):
        unusable = "They hold no assert, test_ function, Test class or check(candidate)."
    report = {"passed": tally.passed, "failed": len(tally.failures), "unusable": unusable}
    return {**report, "failures": tally.failures[:5], "calls": tally.calls}


def _tests_in(
    tests: types.ModuleType, watched: Any, given: dict[str, Any]
) -> Iterator[tuple[str, Callable[..., Any]]]:
    for name, item in list(vars(tests).items()):
        if item is watched or item is given.get(name):
            continue
        if isinstance(item, type) and item.__module__ == _TESTS:
            case = issubclass(item, unittest.TestCase)
            for method in dir(item) if case or name.startswith("Test") else ():
                if method.startswith("test") and callable(getattr(item, method)):
                    test = functools.partial(_run_case, item(method)) if case else None
                    yield f"{name}.{method}", test or getattr(item(), method)
        elif inspect.isfunction(item) and name.startswith("test"):
            yield name, item
        elif name == "check" and inspect.isfunction(item) and _takes_candidate(item):
            yield name, functools.partial(item, watched)


def _takes_candidate(function: Callable[..., Any]) -> bool:
    return list(inspect.signature(function).parameters) == ["candidate"]


def _run_case(case: unittest.TestCase) -> None:
    unittest.TestSuite([case]).debug()


def _wants_fixtures(test: Callable[..., Any]) -> bool:
    return any(p.default is p.empty for p in inspect.signature(test).parameters.values())


def _with_pytest(source: str, tally: _Tally) -> str | None:
    try:
        import pytest
    except ImportError:
        return "They need pytest, which the sandbox does not have."
    with open(f"{_TESTS}.py", "w", encoding="utf-8") as file:
        file.write(source)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    flags = ["-q", "--assert=plain", "--capture=sys", "--noconftest", "-p", "no:cacheprovider"]
    # Without --confcutdir, pytest lists the folders above this one, which Landlock refuses.
    flags += ["-c", os.devnull, "--rootdir=.", "--confcutdir=."]
    status = pytest.main([*flags, file.name], plugins=[tally])
    return None if status in (0, 1, 5) else f"pytest could not run them (status {int(status)})."
