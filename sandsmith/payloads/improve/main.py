"""Does the job in job.json, and writes report.json."""

from __future__ import annotations

import contextlib
import json
import pickle
from typing import TYPE_CHECKING, Any

from sandsmith.payloads.improve.comparison import CALL_SECONDS, Comparison, outcome
from sandsmith.payloads.improve.outcomes import Call, Observation, written
from sandsmith.payloads.improve.suite import run_tests
from sandsmith.payloads.improve.timing import measure
from sandsmith.payloads.improve.workers import MODULE, Died, Version, run_module

if TYPE_CHECKING:
    from sandsmith.payloads.improve.inputs import Inputs

Job = dict[str, Any]

_SMOKE_CALLS = 25


def main(**job: Any) -> None:
    report = compare(job) if "old" in job else trial(job)
    with open("report.json", "w", encoding="utf-8", errors="replace") as file:
        json.dump(report, file, ensure_ascii=False)


def trial(job: Job) -> dict[str, Any]:
    """Load one version and run the tests. With `smoke` and no tests, call it on a few inputs."""
    version = Version(job["new"], job["entry"], job["test_seconds"])
    if version.error:
        return {"error": version.error}
    if job["tests"] is not None:
        return {"tests": {**_tested(version, job), "calls": None}}
    return _smoke(version, job) if job["smoke"] else {}


def _tested(version: Version, job: Job) -> dict[str, Any]:
    seconds = job["test_seconds"]
    try:
        return dict(version.ask(run_tests, job["tests"], job["alias"], seconds=seconds, last=True))
    except Died as death:
        message = f"They did not finish in {seconds:g} s." if death.late else f"They {death}."
        failure = {"name": "the tests", "message": message}
        return {"failed": 1, "failures": [failure], "finished": False, "calls": []}


def _smoke(version: Version, job: Job) -> dict[str, Any]:
    tried: list[tuple[Call, Observation]] = []
    try:
        from sandsmith.payloads.improve.inputs import REACHES, Enough

        inputs = _inputs(job, job["new"], [])

        def probe(call: Call) -> None:
            seconds = job["test_seconds"] if inputs.takes_nothing else CALL_SECONDS
            found = outcome(version, pickle.dumps(call), seconds, not inputs.takes_nothing)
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
    said = f"{written(job['entry'], call)} {found.words}"
    if found.printed:
        said += f" and printed:\n{found.printed[:1000].rstrip()}"
    mistakes = ("NameError", "UnboundLocalError", "AttributeError", "TypeError", "RecursionError")
    broken = inputs.takes_nothing or (found.value in mistakes and not inputs.guessed)
    return {"error": said} if broken and not fine else {"sample": said}


def _inputs(job: Job, code: str, samples: list[Call]) -> Inputs:
    from sandsmith.payloads.improve.inputs import Inputs

    function = getattr(run_module(MODULE, code), job["entry"])
    return Inputs(function, samples, [code, job["new"], job["tests"] or ""])


def compare(job: Job) -> dict[str, Any]:
    entry, seconds = job["entry"], job["test_seconds"]
    # Both are forked before this process loads anything, so that neither sees the other's effects.
    old, new = Version(job["old"], entry, seconds), Version(job["new"], entry, seconds)
    if old.error or new.error:
        return {"gap": f"A version could not be loaded again: {old.error or new.error}"}
    recorded = [
        call
        for version, wanted in zip((old, new), job["record"], strict=True)
        if wanted
        for call in _tested(version, job)["calls"]
    ]
    run_module(MODULE, job["old"])
    samples = []
    for packed in dict.fromkeys(recorded):
        with contextlib.suppress(Exception):  # it may hold a class that only the tests have
            samples.append(pickle.loads(packed))
    comparison, report = Comparison(old, new, entry), {}
    for call in samples:
        comparison.differs(call, seconds if all(job["record"]) else None)
    from_tests = comparison.compared
    try:
        inputs = _inputs(job, job["old"], samples)
        if inputs.takes_nothing:
            comparison.differs(((), {}), seconds)
        else:
            comparison.search(inputs, job["examples"], job["search_seconds"])
            if comparison.skipped and comparison.compared == from_tests:
                report["caveat"] = "Only the tests' calls were compared."
        if inputs.unvaried:
            report["gap"] = f"No call gave {', '.join(inputs.unvaried)}. Add a hint or a test."
        if inputs.guessed:
            report["caveat"] = f"The type of {', '.join(inputs.guessed)} was guessed. Add hints."
    except (EOFError, OSError):  # a version's processes are gone, which no caveat can excuse
        raise
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "hypothesis":
            report["gap"] = "No inputs were generated: install hypothesis in the sandbox's image."
        else:
            reason = str(error).partition("\n")[0][:200]
            report["caveat" if samples else "gap"] = f"Inputs could not be generated: {reason}"
    if comparison.opaque:
        report.setdefault("gap", f"It returns a {comparison.opaque}, which cannot be compared.")
    if not comparison.returned:
        report.setdefault("gap", "The earlier version returned on none of the inputs. Add tests.")
    calls = comparison.workload()
    versions = [(old, job["old"]), (new, job["new"])]
    return {
        **report,
        "compared": comparison.compared,
        "skipped": comparison.skipped,
        "difference": comparison.smallest,
        "timing": measure(versions, calls, job["noise"], seconds) if calls else None,
    }
