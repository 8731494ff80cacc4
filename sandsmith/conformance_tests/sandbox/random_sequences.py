"""Random sequences of runs, file operations and snapshots, compared with two dictionaries."""

import asyncio
import errno
from collections.abc import Callable, Coroutine
from typing import Any

from sandsmith.conformance_tests.checks import (
    Checklist,
    Failed,
    NotVerified,
    lacking,
    refusal,
    same,
)
from sandsmith.conformance_tests.sandbox.backend_under_test import SandboxRig, evaluate, succeeded
from sandsmith.core.errors import SandboxFileError
from sandsmith.core.sandbox import Ability, Feature, Sandbox, Snapshot

check = Checklist[SandboxRig]()


class Mirror:
    """A sandbox beside what it should hold. Each step acts on both and compares them."""

    def __init__(self, box: Sandbox) -> None:
        self.box = box
        self.variables: dict[str, int] = {}
        self.files: dict[str, bytes] = {}
        self.saved: list[tuple[Snapshot, dict[str, int], dict[str, bytes]]] = []

    async def assign(self, name: str, number: int) -> None:
        await evaluate(self.box, f"{name} = {number}")
        self.variables[name] = number

    async def assign_and_raise(self, name: str, number: int) -> None:
        result = await self.box.run(f"{name} = {number}; print({name}); 1 / 0; {name} = None")
        same("the status and output", (result.status, result.stdout), ("error", f"{number}\n"))
        self.variables[name] = number

    async def recall(self, name: str) -> None:
        found = await evaluate(self.box, f"globals().get({name!r})")
        same(f"the variable {name}", found, self.variables.get(name))

    async def crash(self) -> None:
        result = await self.box.run("import os; os._exit(1)")
        same("state_lost", result.state_lost, True)
        self.variables.clear()

    async def write(self, path: str, data: bytes) -> None:
        await self.box.write(path, data)
        self.files[path] = data

    async def append(self, path: str, data: bytes) -> None:
        script = 'mkdir -p folder && cat >> "$0"'
        succeeded(await self.box.exec(["sh", "-c", script, path], stdin=data))
        self.files[path] = self.files.get(path, b"") + data

    async def remove(self, path: str) -> None:
        result = await self.box.run(f"import os; os.remove({path!r})")
        same("the status", result.status, "ok" if path in self.files else "error")
        self.files.pop(path, None)

    async def read(self, path: str) -> None:
        if path in self.files:
            same(f"the content of {path}", await self.box.read(path), self.files[path])
        else:
            error = await refusal(SandboxFileError, self.box.read(path), f"reading {path}")
            same("its errno", error.errno, errno.ENOENT)

    async def snapshot(self) -> None:
        if Feature.SNAPSHOTS in self.box.features and len(self.saved) < _MOST_SNAPSHOTS:
            self.saved.append((await self.box.snapshot(), dict(self.variables), dict(self.files)))

    async def restore(self, number: int) -> None:
        if self.saved:
            snapshot, variables, files = self.saved[number % len(self.saved)]
            await self.box.restore(snapshot)
            self.variables, self.files = dict(variables), dict(files)
            await self.compare()

    async def release(self, number: int) -> None:
        if self.saved:
            await self.box.release(self.saved.pop(number % len(self.saved))[0])

    async def compare(self) -> None:
        for name in _NAMES:
            await self.recall(name)
        for path in _PATHS:
            await self.read(path)

    async def restore_each(self) -> None:
        for number in range(len(self.saved)):
            await self.restore(number)


_MOST_SNAPSHOTS = 4
_NAMES = ("a", "b")
_PATHS = ("one", "folder/two")


@check("Something is cached on the host, or is not restored after an error or a crash.")
async def random_sequences_match_a_model(rig: SandboxRig) -> None:
    """Any order of runs, errors, crashes, file operations and snapshots leaves what it should."""
    if lack := lacking("hypothesis"):
        raise NotVerified(lack)
    loop = asyncio.get_running_loop()

    def wait(work: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(work, loop).result(rig.patience * 4)

    await asyncio.to_thread(_explore, rig, wait)


def _explore(rig: SandboxRig, wait: Callable[[Coroutine[Any, Any, Any]], Any]) -> None:
    from hypothesis import HealthCheck, Phase, Verbosity, settings, stateful
    from hypothesis import strategies as st

    arguments: dict[str, Any] = {
        "name": st.sampled_from(_NAMES),
        "number": st.integers(-9, 9),
        "path": st.sampled_from(_PATHS),
        "data": st.binary(max_size=8),
    }
    failures: list[Failed] = []

    def rule(step: str, *needs: str) -> Any:
        def act(self: Any, **values: Any) -> None:
            self.take(step, **values)

        act.__name__ = step
        decorate: Any = stateful.rule(**{need: arguments[need] for need in needs})
        return decorate(act)

    class Machine(stateful.RuleBasedStateMachine):
        assign = rule("assign", "name", "number")
        assign_and_raise = rule("assign_and_raise", "name", "number")
        recall = rule("recall", "name")
        crash = rule("crash")
        write = rule("write", "path", "data")
        if rig.has(Ability.EXEC):
            append = rule("append", "path", "data")
        remove = rule("remove", "path")
        read = rule("read", "path")
        snapshot = rule("snapshot")
        restore = rule("restore", "number")
        release = rule("release", "number")

        def __init__(self) -> None:
            super().__init__()
            self.mirror = None if failures else Mirror(wait(rig.open()))
            self.history: list[str] = []

        def take(self, step: str, **values: Any) -> None:
            # Failures are kept from hypothesis, whose replays would each cost a remote sandbox.
            if failures:
                return
            self.history.append(f"{step}({', '.join(map(repr, values.values()))})")
            try:
                wait(getattr(self.mirror, step)(**values))
            except Exception as error:
                happened = f"after {', '.join(self.history)}:\n{error}"
                failures.append(Failed("the sandbox to agree with the model", happened))

        def teardown(self) -> None:
            self.take("compare")
            self.take("restore_each")
            if self.mirror is not None:
                wait(self.mirror.box.close())

    chosen = settings(
        max_examples=8,
        stateful_step_count=28,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    stateful.run_state_machine_as_test(Machine, settings=chosen)
    if failures:
        raise failures[0]
