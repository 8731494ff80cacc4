"""Holds the backend under test, and what the checks share for talking to a sandbox."""

import ast
import asyncio
import contextlib
import os
import secrets
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from typing import Any

from sandsmith.conformance_tests.checks import (
    Check,
    Conditions,
    Failed,
    NotVerified,
    Rig,
    Unsupported,
    expect,
    refusal,
    show,
)
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.results import Result
from sandsmith.core.sandbox import (
    Ability,
    Capability,
    Feature,
    Sandbox,
    SandboxBackend,
    SandboxSpec,
)

MB = 2**20
SECRET_VARIABLE = "CONFORMANCE_HOST_SECRET"

# Planted on import, since a backend may copy the environment as it is made, before any rig exists.
_SECRET = os.environ.setdefault(SECRET_VARIABLE, secrets.token_hex(16))

_BOOT_ID = "/proc/sys/kernel/random/boot_id"
_ASKING_FOR: dict[Capability, dict[str, Any]] = {
    Capability.NETWORK_DENIAL: {"network": "none"},
    Capability.NETWORK_ACCESS: {"network": "all"},
    Capability.MEMORY_LIMIT: {"memory_limit_mb": 1024},
    Capability.CPU_LIMIT: {"cpu_limit": 1.0},
    Capability.PROCESS_LIMIT: {"process_limit": 64},
    Capability.DISK_LIMIT: {"disk_limit_mb": 1024},
}


class SandboxRig(Rig):
    """`secret` is the value of a host variable that no sandbox may see."""

    def __init__(
        self, backend: SandboxBackend, conditions: Conditions, env: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(conditions)
        self.backend = backend
        self.env = dict(env or {})
        self.secret = os.environ[SECRET_VARIABLE] = _SECRET
        self._features_lacking: set[Feature] = set()

    async def admit(self, check: Check[Any]) -> None:
        if check.needs is not None and not self.has(check.needs):
            if check.needs is Ability.EXEC:
                call = (await self.open()).exec(["true"])
                await refusal(UnsupportedError, call, "exec, which the backend says that it lacks,")
            raise Unsupported(f"the backend says that it lacks {check.needs}")
        need = check.capability
        if need is not None and not self.declares(need):
            if asking := _ASKING_FOR.get(need):
                what = f"asking for {asking}, without the capability {need},"
                try:
                    await refusal(UnsupportedError, self.open(**asking), what)
                except Failed as failure:
                    failure.cause = "open() does not begin with self.require(spec)."
                    raise
                raise Unsupported(f"{need} is not declared, and asking for it is refused")
            raise Unsupported(f"{need} is not declared")
        if self.conditions.stand_in and need not in (None, Capability.DISPLAYS):
            raise NotVerified("a stand-in shows the protocol, not what the real service enforces")

    async def close(self) -> None:
        await self.backend.close()

    def declares(self, capability: Capability) -> bool:
        return capability in self.backend.capabilities

    def has(self, ability: Ability) -> bool:
        return ability not in self.backend.lacks

    @property
    def ways(self) -> tuple[str, ...]:
        """The methods by which this backend's sandboxes run code."""
        return ("run", "exec") if self.has(Ability.EXEC) else ("run",)

    def spec(self, **changes: Any) -> SandboxSpec:
        """Return the least that the backend can be asked for, with some changes."""
        plain = SandboxSpec(
            timeout_seconds=self.patience * 4,
            network="none" if self.declares(Capability.NETWORK_DENIAL) else "all",
        )
        return replace(plain, **{**changes, "env": {**self.env, **changes.get("env", {})}})

    async def open(self, **changes: Any) -> Sandbox:
        """Open a sandbox that lasts until the check ends."""
        box = await self.backend.open(self.spec(**changes))
        self.cleanup.push_async_callback(_close_quietly, box)
        return box

    async def open_with(self, feature: Feature, **changes: Any) -> Sandbox:
        """Open a sandbox, and end the check as unsupported unless it has the feature."""
        if feature not in self._features_lacking:
            try:
                box = await self.open(**changes)
            except UnsupportedError as error:  # such as a limit that the backend cannot set so low
                raise Unsupported(str(error)) from error
            if feature in box.features:
                return box
            self._features_lacking = set(Feature) - box.features
        raise Unsupported(f"{feature} is not among the sandbox's features")

    async def on_host(self, code: str, **names: object) -> Any:
        """Run one of the suite's own probes with no sandbox, to show that it can succeed."""
        *body, last = ast.unparse(ast.parse(source(code, **names))).split("\n")
        program = "\n".join([*body, f"print(ascii({last}))"])
        process = await self.host_process("-I", "-S", "-c", program)
        printed, _ = await process.communicate()
        if process.returncode:
            raise NotVerified("the probe does not work on this host even without a sandbox")
        return ast.literal_eval(printed.decode())

    async def host_process(self, *arguments: str, **options: Any) -> asyncio.subprocess.Process:
        """Start Python on the host, with pipes, until the check ends."""
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            sys.executable, *arguments, stdin=pipe, stdout=pipe, **options
        )
        self.cleanup.push_async_callback(_end, process)
        return process


async def _close_quietly(box: Sandbox) -> None:
    with contextlib.suppress(Exception):  # closing has checks of its own
        await box.close()


async def _end(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    if process.stdin is not None:
        process.stdin.close()
    await process.wait()


def token() -> str:
    """Return a word that occurs nowhere else."""
    return f"sandsmith-check-{secrets.token_hex(8)}"


def source(code: str, /, **names: object) -> str:
    """Return indented code as a program, preceded by the values that it refers to."""
    return "".join(f"{name} = {value!r}\n" for name, value in names.items()) + dedent(code)


def succeeded(result: Result) -> Result:
    expect(result.status == "ok", "status 'ok'", result)
    return result


async def evaluate(box: Sandbox, code: str, /, **names: object) -> Any:
    """Run code that must succeed, and return its final expression, which must be a literal."""
    result = succeeded(await box.run(source(code, **names)))
    try:
        return ast.literal_eval(result.value or "None")
    except (ValueError, SyntaxError):
        expect(False, "the repr of the final expression", f"value was {show(result.value)}")


async def python_in(box: Sandbox, code: str, /, **names: object) -> list[str]:
    """Return the arguments that run code as a program of its own, inside the sandbox."""
    executable = await evaluate(box, "import sys; sys.executable")
    return [executable, "-S", "-c", source(code, **names)]


async def has_modules(box: Sandbox, *modules: str) -> None:
    """End the check as not verified unless the sandbox has these modules."""
    code = "from importlib.util import find_spec; [m for m in MODULES if not find_spec(m)]"
    if missing := await evaluate(box, code, MODULES=modules):
        raise NotVerified(f"the sandbox has no {' or '.join(missing)}")


async def is_alive(box: Sandbox, pid: int) -> bool:
    """Say whether the sandbox has a process with this id."""
    code = """
        import os
        try:
            found = bool(os.getpgid(PID))
        except OSError:
            found = False
        found
    """
    return bool(await evaluate(box, code, PID=pid))


async def shares_kernel(box: Sandbox) -> bool:
    """Say whether the sandbox is known to run on this machine's kernel."""
    code = """
        try:
            found = open(PATH).read()
        except OSError:
            found = None
        found
    """
    here = Path(_BOOT_ID)
    return here.exists() and await evaluate(box, code, PATH=_BOOT_ID) == here.read_text()
