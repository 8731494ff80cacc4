"""What the host calls: `trial` for one version, and `compare` for two."""

from __future__ import annotations

import contextlib
import inspect
import json
import pickle
from dataclasses import dataclass
from typing import Any

from sandsmith.payloads.improve.comparison import CALL_SECONDS, Comparison
from sandsmith.payloads.improve.constants import Constants
from sandsmith.payloads.improve.guessed_tables import TableGuesser, takes_tables
from sandsmith.payloads.improve.mutation import Mutator
from sandsmith.payloads.improve.observation import Observation, observed
from sandsmith.payloads.improve.search import (
    TABLE_SECONDS,
    has_tables,
    shrink,
    try_changed,
    try_generated,
    try_large_collections,
    try_large_tables,
)
from sandsmith.payloads.improve.suite import run_tests
from sandsmith.payloads.improve.timing import measure
from sandsmith.payloads.improve.values import Call, written
from sandsmith.payloads.improve.workers import MODULE, Died, Version, run_module

_SMOKE_CALLS = 25
_MISTAKES = ("NameError", "UnboundLocalError", "AttributeError", "TypeError", "RecursionError")


@dataclass(frozen=True)
class Settings:
    """The function's name, the tests, the name that they import it by, and the `improve` keys."""

    entry: str
    tests: str | None
    alias: str
    examples: int
    search_seconds: float
    test_seconds: float
    noise: float


def trial(report_file: str, code: str, smoke: bool, **given: Any) -> None:
    """Load one version and run the tests. With `smoke` and no tests, call it on a few inputs."""
    settings = Settings(**given)
    version = Version(lambda: run_module(MODULE, code), settings.entry, settings.test_seconds)
    report: dict[str, Any] = {}
    if version.error:
        report = {"error": version.error}
    elif settings.tests is not None:
        report = {"tests": {**_tested(version, settings), "calls": None}}
    elif smoke:
        report = _smoke(version, code, settings)
    _write(report_file, report)


def compare(report_file: str, old: str, new: str, tests_finish: list[bool], **given: Any) -> None:
    """Compare two versions. `tests_finish` says of each whether the tests end on it."""
    settings = Settings(**given)
    seconds, sources = settings.test_seconds, f"{old}\n{new}\n{settings.tests}"
    # Both are forked before this process loads anything, so that neither sees the other's effects.
    masks = "pandas" in sources or "numpy" in sources
    comparison = Comparison(old, new, settings.entry, seconds, masks=masks)
    if error := comparison.old.error or comparison.new.error:
        return _write(report_file, {"gap": f"A version could not be loaded again: {error}"})
    versions = [(comparison.old, old), (comparison.new, new)]
    function = getattr(run_module(MODULE, old), settings.entry)
    samples = []
    finishing = [version for (version, _), ends in zip(versions, tests_finish, strict=True) if ends]
    for packed in dict.fromkeys(c for each in finishing for c in _tested(each, settings)["calls"]):
        with contextlib.suppress(Exception):  # it may hold a class that only the tests have
            samples.append(pickle.loads(packed))
    differing = [
        c for c in samples if comparison.differs(c, seconds if all(tests_finish) else None)
    ]
    if differing:
        shrink(comparison, differing[0], exact=True)
    tables = any(map(has_tables, samples)) or (not samples and takes_tables(function))
    search = _search_tables if tables else _search_values
    notes = search(comparison, function, samples, old, new, settings)
    total, missed = comparison.coverage()
    calls = comparison.workload(heaviest_only=tables)
    report = {
        "gap": notes.get("gap") or _gap(comparison, function, missed, tables),
        "caveat": notes.get("caveat"),
        "compared": len(comparison.calls),
        "skipped": comparison.skipped,
        "branches": {"taken": total - len(missed), "total": total},
        "difference": comparison.smallest,
        "timing": measure(versions, calls, settings.noise, seconds) if calls else None,
    }
    return _write(report_file, report)


def _search_tables(
    comparison: Comparison,
    function: Any,
    samples: list[Call],
    old: str,
    new: str,
    settings: Settings,
) -> dict[str, str]:
    """Change the tests' tables or, without tests, ones that are made up from the code."""
    notes, constants = {}, Constants(old, new)
    if not samples:

        def attempt(call: Call) -> Observation:
            return observed(comparison.old, pickle.dumps(call), TABLE_SECONDS, confined=False)

        if (guessed := TableGuesser(function, Constants(old), attempt).guess()) is None:
            return {"gap": "No table could be made up that suits it. Add a test that gives one."}
        notes["caveat"] = "Its tables were made up from the code. Add a test that gives real ones."
        samples = [guessed]
        if comparison.differs(guessed, TABLE_SECONDS):
            shrink(comparison, guessed, exact=True)
    if not comparison.smallest:
        mutator = Mutator(function, constants)
        try_changed(comparison, mutator, samples, 2 * settings.examples, settings.search_seconds)
    finished = [call for call in samples if has_tables(call) and comparison.returned_on(call)]
    if finished:
        try_large_tables(comparison, max(finished, key=lambda call: len(pickle.dumps(call))))
    return notes


def _search_values(
    comparison: Comparison,
    function: Any,
    samples: list[Call],
    old: str,
    new: str,
    settings: Settings,
) -> dict[str, str]:
    """Generate calls from the parameters' types, and then change those of the tests."""
    notes, from_tests = {}, len(comparison.calls)
    try:
        from sandsmith.payloads.improve.generated_inputs import Inputs

        inputs = Inputs(function, samples, Constants(old, new, settings.tests or ""))
        if inputs.takes_nothing:
            comparison.differs(((), {}), settings.test_seconds)
            return {}
        try_generated(comparison, inputs, settings.examples, settings.search_seconds)
        if inputs.guessed:
            notes["caveat"] = f"The type of {', '.join(inputs.guessed)} was guessed. Add hints."
    except (EOFError, OSError):  # a version's processes are gone, which no caveat can excuse
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "hypothesis":
            return {"gap": "No inputs were generated: install hypothesis in the sandbox's image."}
        reason = str(error).partition("\n")[0][:200]
        notes["caveat" if samples else "gap"] = f"Inputs could not be generated: {reason}"
    if not comparison.smallest and (samples or comparison.coverage()[1]):
        mutator = Mutator(function, Constants(old, new))
        try_changed(comparison, mutator, samples, 2 * settings.examples, settings.search_seconds)
    if not comparison.smallest and comparison.coverage()[1]:
        # Most code was never meant for NaN, so it is tried only for a branch that nothing reached.
        mutator = Mutator(function, Constants(old, new), nan=True)
        try_changed(comparison, mutator, samples, settings.examples, settings.search_seconds)
    try_large_collections(comparison)
    if samples and len(comparison.calls) == from_tests:
        notes.setdefault("caveat", "Only the tests' calls were compared.")
    return notes


def _gap(comparison: Comparison, function: Any, missed: list[str], tables: bool) -> str | None:
    """Say why finding no difference would mean nothing."""
    signature, given = inspect.signature(function), set[str]()
    for args, kwargs in comparison.calls:
        with contextlib.suppress(TypeError):
            given.update(signature.bind(*args, **kwargs).arguments)
    if comparison.unseen:
        return comparison.unseen
    if not comparison.results:
        return "The earlier version returned on none of the inputs. Add tests."
    if never_given := [name for name in signature.parameters if name not in given]:
        return f"No call gave {', '.join(never_given)}. Add a hint or a test."
    if missed:
        return f"The inputs did not exercise the code. {' '.join(missed[:3])} Add a test for that."
    if tables and len(comparison.results) == 1 and comparison.results != {"returned None"}:
        return "The inputs did not exercise the code: all gave the same result. Add a test."
    return None


def _tested(version: Version, settings: Settings) -> dict[str, Any]:
    seconds = settings.test_seconds
    try:
        return dict(
            version.ask(run_tests, settings.tests, settings.alias, seconds=seconds, last=True)
        )
    except Died as death:
        message = f"They did not finish in {seconds:g} s." if death.late else f"They {death}."
        failure = {"name": "the tests", "message": message}
        return {"failed": 1, "failures": [failure], "finished": False, "calls": []}


def _smoke(version: Version, code: str, settings: Settings) -> dict[str, Any]:
    tried: list[tuple[Call, Observation]] = []
    try:
        from sandsmith.payloads.improve.generated_inputs import REACHES, Enough, Inputs

        function = getattr(run_module(MODULE, code), settings.entry)
        if takes_tables(function):  # an empty table, which is all that hints give, proves nothing
            return {}
        inputs = Inputs(function, [], Constants(code))

        def probe(call: Call) -> None:
            seconds = settings.test_seconds if inputs.takes_nothing else CALL_SECONDS
            found = observed(version, pickle.dumps(call), seconds, not inputs.takes_nothing)
            tried.append((call, found))
            if sum(each.ending == "stopped" for _, each in tried) > 2:
                raise Enough

        inputs.search(REACHES[0], _SMOKE_CALLS, probe)
    except Exception:  # the comparison will say why no input can be generated
        return {}
    if not tried:
        return {}
    fine = [each for each in tried if each[1].ending == "returned"]
    call, found = (fine or tried)[-1]
    said = f"{written(settings.entry, call)} {found.words}"
    if found.printed:
        said += f" and printed:\n{found.printed[:1000].rstrip()}"
    broken = inputs.takes_nothing or (found.value in _MISTAKES and not inputs.guessed)
    return {"error": said} if broken and not fine else {"sample": said}


def _write(path: str, report: dict[str, Any]) -> None:
    with open(path, "w", encoding="utf-8", errors="replace") as file:
        json.dump(report, file, ensure_ascii=False)
