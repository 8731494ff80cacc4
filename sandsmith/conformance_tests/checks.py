"""What a check is and how it can end. The command and the pytest classes both run these."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Iterator
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, Literal, TypeVar

from sandsmith.core.component import install_command
from sandsmith.core.sandbox import Ability, Capability

Verdict = Literal["passed", "failed", "unsupported", "unverified"]
VERDICTS: tuple[Verdict, ...] = ("passed", "failed", "unsupported", "unverified")

R = TypeVar("R", bound="Rig")
T = TypeVar("T")
E = TypeVar("E", bound=BaseException)
Body = Callable[[R], Coroutine[Any, Any, None]]

_LONGEST_QUOTE = 600
_WAITS_PER_CHECK = 10


class Failed(Exception):
    """The plugin broke its contract."""

    def __init__(self, expected: str, happened: str) -> None:
        super().__init__(f"Expected: {expected}\nHappened: {happened}")
        self.cause: str | None = None  # in place of the check's own


class NotVerified(Exception):
    """The check could not be carried out, so it proves nothing either way."""


class Unsupported(Exception):
    """The plugin does not offer what the check is about, and does not pretend to."""


@dataclass(frozen=True, kw_only=True)
class Conditions:
    """The circumstances of a run.

    Attributes:
        patience: Seconds to wait for something that must happen. A sound plugin never uses them up.
        stand_in: The service is an imitation, which can show a protocol but not isolation.
        probe_address: The `HOST:PORT` of a TCP listener of the user's that a remote sandbox can
            reach when its network is on.
    """

    patience: float = 30.0
    stand_in: bool = False
    probe_address: str | None = None


@dataclass(frozen=True)
class Check(Generic[R]):
    """One promise of a contract.

    A `guard` is about isolation or a limit, and a test class cannot replace it. A check does not
    apply to a sandbox backend that lacks the ability that it `needs`.
    """

    name: str
    promise: str
    cause: str
    body: Body[R]
    capability: Capability | None = None
    guard: bool = False
    needs: Ability | None = None


@dataclass(frozen=True)
class CheckResult:
    """How one check ended."""

    check: Check[Any]
    verdict: Verdict
    detail: str
    seconds: float


class Checklist(Generic[R]):
    """Collects a module's checks. A function's name is the check's, its docstring the promise."""

    def __init__(self) -> None:
        self._checks: list[Check[R]] = []

    def __call__(
        self,
        cause: str,
        capability: Capability | None = None,
        *,
        guard: bool = False,
        needs: Ability | None = None,
    ) -> Callable[[Body[R]], Body[R]]:
        guard = guard or capability not in (None, Capability.DISPLAYS)

        def add(body: Body[R]) -> Body[R]:
            promise = " ".join((inspect.getdoc(body) or body.__name__).split())
            self._checks.append(
                Check(body.__name__, promise, cause, body, capability, guard, needs)
            )
            return body

        return add

    def __iter__(self) -> Iterator[Check[R]]:
        return iter(self._checks)


class Rig:
    """Holds the plugin under test. What a check puts on `cleanup` is undone when it ends."""

    def __init__(self, conditions: Conditions) -> None:
        self.conditions = conditions
        self.patience = conditions.patience
        self.cleanup = AsyncExitStack()

    async def carry_out(self, check: Check[Any]) -> CheckResult:
        """Run a check. Nothing that the plugin raises, and no hang, gets past this."""
        started = time.monotonic()
        verdict: Verdict = "passed"
        detail = ""
        try:
            await within(self.patience * _WAITS_PER_CHECK, self._run(check), "the check to end")
        except NotVerified as reason:
            verdict, detail = "unverified", str(reason)
        except Unsupported as reason:
            verdict, detail = "unsupported", str(reason)
        except Exception as error:
            failure = error if isinstance(error, Failed) else Failed(check.promise, raised(error))
            verdict, detail = "failed", f"{failure}\nUsual cause: {failure.cause or check.cause}"
        return CheckResult(check, verdict, detail, time.monotonic() - started)

    async def admit(self, check: Check[Any]) -> None:
        """Raise if the check does not apply to this plugin."""

    async def close(self) -> None:
        """Release the plugin."""

    def folder(self) -> Path:
        """Return an empty host folder that lasts until the check ends."""
        made = TemporaryDirectory(prefix="sandsmith-check-", ignore_cleanup_errors=True)
        return Path(self.cleanup.enter_context(made)).resolve()

    def start(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        """Run `work` in the background, at most until the check ends."""
        task = asyncio.create_task(work)
        self.cleanup.push_async_callback(_abandon, task, self.patience)
        return task

    async def eventually(self, condition: Callable[[], Awaitable[bool]]) -> bool:
        """Say whether the condition came true before patience ran out."""
        deadline = time.monotonic() + self.patience
        while not await condition():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.05)
        return True

    async def _run(self, check: Check[Any]) -> None:
        try:
            async with AsyncExitStack() as self.cleanup:
                await self.admit(check)
                await check.body(self)
        except SystemExit as error:  # which would otherwise stop the event loop
            raise Failed(check.promise, raised(error)) from None


async def within(seconds: float, work: Coroutine[Any, Any, T], expected: str) -> T:
    """Await `work`, or fail. Unlike `asyncio.timeout`, this ends even if cancelling is ignored."""
    task = asyncio.create_task(work)
    try:
        if not (await asyncio.wait([task], timeout=seconds))[0]:
            raise Failed(expected, f"still waiting after {seconds:g} s")
        if task.cancelled():
            raise Failed(expected, "it raised CancelledError, though nobody cancelled it")
        return task.result()
    finally:
        await _abandon(task, min(seconds, 5))


async def _abandon(task: "asyncio.Task[Any]", seconds: float) -> None:
    if task.cancel():
        await asyncio.wait([task], timeout=seconds)
    if task.done() and not task.cancelled():
        task.exception()  # or asyncio would log it as never retrieved


def show(value: object) -> str:
    """Quote a value, with the middle of a long one left out."""
    text, half = repr(value), _LONGEST_QUOTE // 2
    return text if len(text) <= _LONGEST_QUOTE else f"{text[:half]} ... {text[-half:]}"


def raised(error: BaseException) -> str:
    return f"it raised {type(error).__name__}: {str(error)[:_LONGEST_QUOTE]}"


def expect(condition: object, expected: str, happened: object) -> None:
    """Fail unless the condition holds. `happened` is a sentence, or a value to quote."""
    if not condition:
        raise Failed(expected, happened if isinstance(happened, str) else show(happened))


def same(what: str, actual: object, expected: object) -> None:
    """Fail unless two values are equal."""
    if actual != expected:
        raise Failed(f"{what} to be {show(expected)}", f"it was {show(actual)}")


async def refusal(kind: type[E], call: Awaitable[object], what: str) -> E:
    """Return the error that a call must raise."""
    expected = f"{what} to raise {kind.__name__}"
    try:
        returned = await call
    except kind as error:
        return error
    except Exception as error:
        raise Failed(expected, raised(error)) from error
    raise Failed(expected, f"it returned {show(returned)}")


def lacking(module: str) -> str | None:
    """Say how to install a module of the `conformance` extra, if it is missing."""
    if find_spec(module) is None:
        return f"{module} is not installed; run: {install_command('conformance')}"
    return None
