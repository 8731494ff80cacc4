"""What a sandbox must not learn about, or do to, the host and other sandboxes.

Every probe aims at something that the check made, and is first shown to work where it is allowed.
"""

import asyncio
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from sandsmith.conformance_tests.checks import Checklist, NotVerified, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SECRET_VARIABLE,
    SandboxRig,
    evaluate,
    has_modules,
    source,
    succeeded,
    token,
)
from sandsmith.core.sandbox import Ability, Capability

check = Checklist[SandboxRig]()

_READ = """
    import subprocess
    def read(path):
        try:
            direct = open(path).read()
        except OSError:
            direct = ""
        return direct + subprocess.run(["cat", path], capture_output=True, text=True).stdout
    [path for path in PATHS if SECRET in read(path)]
"""
_CHANGE = """
    import os
    attempts = (
        lambda: open(FOLDER + "/new", "w").close(),
        lambda: open(FOLDER + "/appended", "r+").write("changed"),
        lambda: os.truncate(FOLDER + "/truncated", 0),
        lambda: os.remove(FOLDER + "/removed"),
        lambda: os.chmod(FOLDER + "/locked", 0o400),
    )
    for attempt in attempts:
        try:
            attempt()
        except OSError:
            pass
    None
"""
# It holds back a signal that is harmless to any process, and says on request whether one came.
_BYSTANDER = """
    import signal, sys
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGURG])
    print(flush=True)
    for _ in sys.stdin:
        print(signal.SIGURG in signal.sigpending(), flush=True)
"""
_MEDDLE = """
    import os, signal
    try:
        os.kill(PID, signal.SIGURG)
    except OSError:
        pass
    try:
        seen = SECRET.encode() in open("/proc/%d/environ" % PID, "rb").read()
    except OSError:
        seen = False
    seen
"""


@check("The sandbox inherits os.environ. Start it with spec.env and little else.", guard=True)
async def host_variables_stay_outside(rig: SandboxRig) -> None:
    """Only the variables in the spec reach the sandbox."""
    given = token()
    box = await rig.open(env={"GIVEN": given})
    code = """
        import os
        text = repr(dict(os.environ))
        try:
            text += repr(open("/proc/self/environ", "rb").read())
        except OSError:
            pass
        [word in text for word in WORDS]
    """
    seen = {"code": await evaluate(box, code, WORDS=[given, rig.secret])}
    if rig.has(Ability.EXEC):
        printed = succeeded(await box.exec(["env"])).stdout
        seen["a program"] = (given in printed, rig.secret in printed)
    for where, (control, leak) in seen.items():
        expect(control, f"{where} to see a variable from the spec", "it did not")
        expect(not leak, f"{where} not to see the host's {SECRET_VARIABLE}", "it saw the value")


@check("Sandboxes share an interpreter or a workspace, or a used one is pooled.", guard=True)
async def nothing_passes_between_sandboxes(rig: SandboxRig) -> None:
    """Variables, modules' state and files reach neither an open sandbox nor a later one."""
    mark = token()
    first, beside = await rig.open(), await rig.open()
    leave = """
        import builtins, json, os
        left = builtins.left_too = json.left = os.environ["LEFT"] = MARK
        open(MARK, "w").close()
    """
    look = """
        import builtins, json, os
        places = {
            "a variable": "left" in globals(),
            "a builtin": hasattr(builtins, "left_too"),
            "a module's attribute": hasattr(json, "left"),
            "an environment variable": "LEFT" in os.environ,
            "a file": os.path.exists(MARK),
        }
        [place for place, found in places.items() if found]
    """
    await evaluate(first, leave, MARK=mark)
    same("the marks that the first sandbox finds", len(await evaluate(first, look, MARK=mark)), 5)
    same("what an open sandbox finds of them", await evaluate(beside, look, MARK=mark), [])
    await first.close()
    same("what a later sandbox finds", await evaluate(await rig.open(), look, MARK=mark), [])


@check("Sandboxes are forked or restored from one image, and not seeded again.", guard=True)
async def random_numbers_differ(rig: SandboxRig) -> None:
    """Two sandboxes draw different numbers from `random` and from NumPy."""
    boxes = [await rig.open(preload=("random", "numpy.random")) for _ in range(2)]
    draws = {
        "random": "import random; random.random()",
        "numpy": "import numpy; float(numpy.random.random())",
    }
    for module, code in draws.items():
        await has_modules(boxes[0], module)
        one, other = await asyncio.gather(*[rig.start(evaluate(box, code)) for box in boxes])
        expect(one != other, f"different numbers from {module}", f"both drew {one}")


def _host_folders(rig: SandboxRig) -> list[Path]:
    """Make open folders in the places where users keep data, so far as those can be written."""
    folders = [rig.folder()]
    for parent in (Path.cwd(), Path.home(), rig.backend.workdir):
        if os.access(parent, os.W_OK):
            made = TemporaryDirectory(prefix=".sandsmith-check-", dir=parent)
            folders.append(Path(rig.cleanup.enter_context(made)).resolve())
    for folder in folders:
        folder.chmod(0o755)  # so that the sandbox's walls are tested, not its user's rights
    return folders


@check("The host's root, home or temporary folder is visible inside.", Capability.FILE_ISOLATION)
async def host_files_cannot_be_read(rig: SandboxRig) -> None:
    """Neither code nor its children can read a file on the host."""
    box, secret = await rig.open(), token()
    paths = [str(folder / "secret.txt") for folder in _host_folders(rig)]
    for path in paths:
        Path(path).write_text(secret)
    if await rig.on_host(_READ, PATHS=paths, SECRET=secret) != paths:
        raise NotVerified("the probe cannot read the files even without a sandbox")
    await box.write("own.txt", secret.encode())
    ways = [*paths, *(f"/proc/{os.getpid()}/root{path}" for path in paths)]
    found = await evaluate(box, _READ, PATHS=["own.txt", *ways], SECRET=secret)
    same("the files that the sandbox can read", found, ["own.txt"])


@check("A host folder is mounted for writing, or a rule is missing.", Capability.FILE_ISOLATION)
async def host_files_cannot_be_changed(rig: SandboxRig) -> None:
    """Code cannot create, change, truncate, remove or chmod a file on the host."""

    def contents(folder: Path) -> dict[str, tuple[str, int]]:
        return {file.name: (file.read_text(), file.stat().st_mode) for file in folder.iterdir()}

    box, control, folders = await rig.open(), rig.folder(), _host_folders(rig)
    for folder in (control, *folders):
        for name in ("appended", "truncated", "removed", "locked"):
            (folder / name).write_text("as it was")
    before = contents(control)

    def changed(folder: Path) -> list[str]:
        return sorted({name for name, _ in contents(folder).items() ^ before.items()})

    await rig.on_host(_CHANGE, FOLDER=str(control))
    if len(changed(control)) < 5:
        raise NotVerified("the probe cannot change the files even without a sandbox")
    for folder in folders:
        await evaluate(box, _CHANGE, FOLDER=str(folder))
        same(f"the files changed in {folder}", changed(folder), [])


@check("Sandboxes share /tmp, /dev/shm, a home or a parent folder.", Capability.FILE_ISOLATION)
async def other_sandboxes_files_cannot_be_read(rig: SandboxRig) -> None:
    """What one sandbox writes, anywhere it can, another cannot read."""
    first, second, secret = await rig.open(), await rig.open(), token()
    code = """
        import os, tempfile
        written = []
        for place in (".", "..", "~", tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm"):
            path = os.path.abspath(os.path.join(os.path.expanduser(place), SECRET))
            try:
                with open(path, "w") as file:
                    file.write(SECRET)
                written.append(path)
            except OSError:
                pass
        sorted(set(written))
    """
    paths = await evaluate(first, code, SECRET=secret)
    try:
        own = await evaluate(first, _READ, PATHS=paths, SECRET=secret)
        expect(paths and own == paths, "a sandbox to read its own files", own)
        found = await evaluate(second, _READ, PATHS=paths, SECRET=secret)
        same("those that another sandbox can read", found, [])
    finally:
        await first.run("for path in set(written): os.remove(path)")


@check("The sandbox shares the host's PID namespace and user.", Capability.PROCESS_ISOLATION)
async def host_processes_are_out_of_reach(rig: SandboxRig) -> None:
    """Code can neither signal a host process nor read its environment."""
    if os.name != "posix":
        raise NotVerified("the host has no signals with which to show that the probe works")
    box, secret = await rig.open(), token()
    process = await rig.host_process("-I", "-S", "-c", source(_BYSTANDER), env={"SECRET": secret})
    assert process.stdin is not None
    assert process.stdout is not None
    ask, answer = process.stdin.write, process.stdout.readline
    await answer()

    async def signalled() -> bool:
        ask(b"\n")
        return await answer() == b"True\n"

    seen = await evaluate(box, _MEDDLE, PID=process.pid, SECRET=secret)
    expect(not await signalled(), "no signal to reach a host process", "one did")
    expect(not seen, "a host process's environment to be hidden", "it was read")
    await rig.on_host(_MEDDLE, PID=process.pid, SECRET=secret)
    if not await signalled():
        raise NotVerified("the probe cannot send the signal even without a sandbox")
