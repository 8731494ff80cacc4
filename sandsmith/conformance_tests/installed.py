"""Runs a suite on an installed plugin, under the user's configuration."""

import os
from collections.abc import Callable, Sequence
from typing import Any

from sandsmith.app.application import Runtime
from sandsmith.conformance_tests import model, sandbox, validator
from sandsmith.conformance_tests.checks import Check, CheckResult, Conditions, Rig, within
from sandsmith.conformance_tests.report import Report
from sandsmith.conformance_tests.sandbox.network import parse_address
from sandsmith.conformance_tests.validator.samples import ENTRY_POINT
from sandsmith.core.config.loading import validate
from sandsmith.core.errors import InputError, SandsmithError, did_you_mean
from sandsmith.core.events import Idle, emit, report_progress, report_warning
from sandsmith.core.validator import Candidate

SUITES: dict[str, Sequence[Check[Any]]] = {
    "sandbox": sandbox.CHECKS,
    "model": model.CHECKS,
    "validator": validator.CHECKS,
}


def select(kind: str, words: Sequence[str]) -> list[Check[Any]]:
    """Return a suite's checks whose names hold any of the words; with no words, all."""
    if kind not in SUITES:
        raise InputError(f"There is no suite for '{kind}'. {did_you_mean(kind, SUITES)}")
    names = [check.name for check in SUITES[kind]]
    for word in words:
        if not any(word in name for name in names):
            raise InputError(
                f"No {kind} check has '{word}' in its name. {did_you_mean(word, names)}"
            )
    return [c for c in SUITES[kind] if not words or any(word in c.name for word in words)]


def run_suite(
    runtime: Runtime,
    kind: str,
    name: str,
    checks: Sequence[Check[Any]],
    conditions: Conditions,
    on_result: Callable[[CheckResult], None] | None = None,
) -> Report:
    """Carry out the checks, and pass each result to `on_result` as it comes.

    A plugin that cannot be used at all raises its own error instead.
    """
    if conditions.probe_address:
        parse_address(conditions.probe_address)
    rig = runtime.loop.call(_rig(runtime, kind, name, conditions))
    outcomes = []
    try:
        runtime.loop.call(_warm_up(rig))
        for number, check in enumerate(checks, 1):
            report_progress(f"[{number}/{len(checks)}] {check.name}")
            outcomes.append(runtime.loop.call(rig.carry_out(check)))
            emit(Idle())  # so that a result is not printed into the line of progress
            if on_result:
                on_result(outcomes[-1])
        if not isinstance(rig, sandbox.SandboxRig):
            return Report(kind, name, outcomes, stand_in=conditions.stand_in)
        declared, lacks = frozenset(rig.backend.capabilities), frozenset(rig.backend.lacks)
        return Report(kind, name, outcomes, declared, conditions.stand_in, lacks)
    finally:
        try:
            runtime.loop.call(within(conditions.patience, rig.close(), "close() to return"))
        except Exception as error:  # which must not cost the user the results
            report_warning(f"Closing the plugin failed. {type(error).__name__}: {error}")


async def _rig(runtime: Runtime, kind: str, name: str, conditions: Conditions) -> Rig:
    config, plugins = runtime.config, runtime.plugins
    if kind == "sandbox":
        # Otherwise hypothesis leaves a cache in the user's current folder.
        os.environ.setdefault("HYPOTHESIS_STORAGE_DIRECTORY", str(config.home / "hypothesis"))
        settings = runtime.sandboxes.settings(name)
        made = plugins.load("sandbox", name)
        options = validate(
            made.Options, runtime.sandboxes.options_for(name, settings), "sandbox.options"
        )
        backend = made(options, config.path("sandbox_workspace") / name)
        return sandbox.SandboxRig(backend, conditions, settings.env)
    if kind == "model":
        plugins.load("model", name.partition(":")[0])
        return model.ModelRig(await runtime.models.provider(name), conditions)
    made = plugins.load("validator", name)
    values = config.validation.options.get(name, {})
    subject = made(validate(made.Options, values, f"validation.options.{name}"))
    return validator.ValidatorRig(
        subject, conditions, lambda: runtime.sandboxes.open(config.sandbox)
    )


async def _warm_up(rig: Rig) -> None:
    """Let downloads and builds happen outside any check, and a stopped service be said once."""
    try:
        if isinstance(rig, sandbox.SandboxRig):
            await (await rig.backend.open(rig.spec())).close()
        elif isinstance(rig, model.ModelRig):
            await rig.ask()
        elif isinstance(rig, validator.ValidatorRig):
            await rig.validator.check(Candidate(rig.tools[0], ENTRY_POINT), rig.context())
    except SandsmithError:
        raise
    except Exception:
        return  # the checks will say what is wrong
