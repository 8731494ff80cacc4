"""The checks as pytest classes."""

import inspect
from collections.abc import Callable, Collection, Sequence
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import pytest

from sandsmith.app.application import Runtime
from sandsmith.conformance_tests import model, sandbox, validator
from sandsmith.conformance_tests.checks import Check, CheckResult, Conditions, Rig
from sandsmith.core.config.loading import load_config


class _ClassState:
    """The runtime of one test class, and the rig around the plugin that it last saw."""

    def __init__(self) -> None:
        self._home = TemporaryDirectory(prefix="sandsmith-suite-", ignore_cleanup_errors=True)
        self._runtime = Runtime(load_config(overrides={"home": self._home.name}))
        self._loop = self._runtime.loop
        self._subject: object = None
        self._rig: Rig | None = None

    def run(self, check: Check[Any], subject: object, make: Callable[..., Rig]) -> CheckResult:
        if self._rig is None or subject is not self._subject:
            self._release()
            self._subject, self._rig = subject, make(subject, self._runtime)
        return self._loop.call(self._rig.carry_out(check))

    def close(self) -> None:
        try:
            self._release()
        finally:
            self._runtime.close()
            self._home.cleanup()

    def _release(self) -> None:
        rig, self._rig = self._rig, None
        if rig is not None:
            self._loop.call(rig.close())


_STATE = pytest.StashKey[_ClassState]()


class _Suite:
    """Gives each check a test method, and keeps subclasses from quietly replacing one."""

    patience: float = Conditions.patience
    unverifiable: Collection[str] | None = None
    _checks: ClassVar[Sequence[Check[Any]]] = ()

    def __init_subclass__(cls, fixture: str = "", checks: Sequence[Check[Any]] = ()) -> None:
        if fixture:
            cls._checks = checks
            for check in checks:
                setattr(cls, f"test_{check.name}", _as_test(check, fixture))
        for check in cls._checks:
            test = getattr(cls, f"test_{check.name}")
            if getattr(test, "check", None) is check:
                continue
            where = f"{cls.__name__}.test_{check.name}"
            if check.guard:
                raise TypeError(f"{where} checks isolation or a limit, so it cannot be replaced.")
            marks = getattr(test, "pytestmark", ())
            if not any(mark.name == "xfail" and mark.kwargs.get("reason") for mark in marks):
                raise TypeError(
                    f"{where} replaces a conformance check. Mark it with "
                    "@pytest.mark.xfail(reason=...), or give it another name."
                )

    def _rig(self, subject: Any, runtime: Runtime) -> Rig:
        raise NotImplementedError


def _as_test(check: Check[Any], fixture: str) -> Callable[..., None]:
    def test(self: _Suite, request: pytest.FixtureRequest, **_: object) -> None:
        owner = request.node.getparent(pytest.Class)
        if _STATE not in owner.stash:
            owner.stash[_STATE] = _ClassState()
            owner.addfinalizer(lambda: _close_state(owner))
        outcome = owner.stash[_STATE].run(check, request.getfixturevalue(fixture), self._rig)
        if outcome.verdict == "failed":
            pytest.fail(f"{check.promise}\n{outcome.detail}", pytrace=False)
        if outcome.verdict == "unsupported":
            pytest.skip(f"unsupported: {outcome.detail}")
        if outcome.verdict == "unverified":
            if self.unverifiable is None or check.name in self.unverifiable:
                pytest.skip(f"not verified: {outcome.detail}")
            pytest.fail(f"Not verified, nor listed as unverifiable: {outcome.detail}", False)

    # pytest reads the fixtures that a test needs from its signature.
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    names = [inspect.Parameter(name, kind) for name in ("self", "request", fixture)]
    vars(test).update(__signature__=inspect.Signature(names), check=check)
    test.__name__, test.__doc__ = f"test_{check.name}", check.promise
    return test


def _close_state(owner: pytest.Class) -> None:
    state = owner.stash[_STATE]
    del owner.stash[_STATE]
    state.close()


class SandboxSuite(_Suite, fixture="backend", checks=sandbox.CHECKS):
    """Supply a `backend` fixture that returns a new `SandboxBackend`. The suite closes it.

    Attributes:
        patience: Seconds to wait for something that must happen.
        unverifiable: If set, the only checks that may end as not verified. Any other then fails.
        stand_in: The service is an imitation, so isolation and limits end as not verified.
        probe_address: The `HOST:PORT` of a TCP listener of yours that a remote sandbox can reach.
    """

    stand_in: bool = False
    probe_address: str | None = None

    def _rig(self, subject: Any, runtime: Runtime) -> Rig:
        conditions = Conditions(
            patience=self.patience, stand_in=self.stand_in, probe_address=self.probe_address
        )
        return sandbox.SandboxRig(subject, conditions)


class ModelProviderSuite(_Suite, fixture="provider", checks=model.CHECKS):
    """Supply a `provider` fixture that returns a new `ModelProvider`. The suite closes it.

    Attributes:
        patience: Seconds to wait for something that must happen.
        unverifiable: If set, the only checks that may end as not verified. Any other then fails.
    """

    def _rig(self, subject: Any, runtime: Runtime) -> Rig:
        return model.ModelRig(subject, Conditions(patience=self.patience))


class ValidatorSuite(_Suite, fixture="validator", checks=validator.CHECKS):
    """Supply a `validator` fixture. Any sandbox that it opens is of the configured kind.

    Attributes:
        patience: Seconds to wait for something that must happen.
        unverifiable: If set, the only checks that may end as not verified. Any other then fails.
        examples: Candidates that your validator objects to, shown to it besides the suite's own.
    """

    examples: Sequence[str] = ()

    def _rig(self, subject: Any, runtime: Runtime) -> Rig:
        opener = partial(runtime.sandboxes.open, runtime.config.sandbox)
        conditions = Conditions(patience=self.patience)
        return validator.ValidatorRig(subject, conditions, opener, self.examples)
