"""`upload`, `lend`, `download` and `list`, for a sandbox that vouches for them."""

import errno
import os
from pathlib import Path

from sandsmith.conformance_tests.checks import Checklist, Unsupported, expect, refusal, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    MB,
    SandboxRig,
    evaluate,
    succeeded,
)
from sandsmith.core.errors import SandboxFileError
from sandsmith.core.sandbox import Feature, Sandbox

check = Checklist[SandboxRig]()


async def _open(rig: SandboxRig) -> Sandbox:
    if os.name != "posix":
        raise Unsupported("this host's files have no modes to compare")
    return await rig.open_with(Feature.FOLDERS)


def _describe(top: Path) -> dict[str, object]:
    return {
        str(path.relative_to(top)): os.readlink(path)
        if path.is_symlink()
        else path.is_file() and (oct(path.stat().st_mode & 0o7777), path.read_bytes())
        for path in top.rglob("*")
    }


@check("Modes, links, hidden files or empty folders are left behind.")
async def a_folder_makes_the_round_trip(rig: SandboxRig) -> None:
    """A folder that is uploaded and downloaded keeps its files, modes, links and empty folders."""
    box, top = await _open(rig), rig.folder()
    files = {"run.sh": 0o755, ".git/HEAD": 0o644, "a b/東京/-x": 0o600, "read-only": 0o444}
    for name, mode in files.items():
        (top / "repo" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "repo" / name).write_bytes(b"#!/bin/sh\necho ran\n# \xff" + name.encode())
        (top / "repo" / name).chmod(mode)
    (top / "repo/empty").mkdir()
    (top / "repo/a b/link").symlink_to("../run.sh")
    await box.upload(top / "repo", "work")
    await box.download("work", top / "copy")
    same("the copy", _describe(top / "copy"), _describe(top / "repo"))
    same("the script's output", succeeded(await box.exec(["work/a b/link"])).stdout, "ran\n")


@check("The file is handed over from its current position, or as the host opened it.")
async def a_lent_file_is_whole_and_stays_unchanged(rig: SandboxRig) -> None:
    """The run after `lend` reads the whole file, and what it writes does not reach the host's."""
    box, path = await _open(rig), rig.folder() / "lent"
    with path.open("w+b") as file:
        file.write(b"first second")
        file.seek(6)
        place = await box.lend(file, "lent")
        code = f"""
            import contextlib
            content = open({place!r}, "rb", closefd={isinstance(place, str)}).read()
            with contextlib.suppress(OSError), open({place!r}, "wb") as file:
                file.write(b"changed")
            content
        """
        same("what the code read", await evaluate(box, code), b"first second")
    same("the host's file", path.read_bytes(), b"first second")


@check("The listing is parsed from `ls`, follows links, or is empty where it should fail.")
async def folders_are_listed(rig: SandboxRig) -> None:
    """A listing is in order, with kinds, sizes and modes. What is no folder is an error."""
    box = await _open(rig)
    await box.write("work/b/two\nlines", b"12345")
    code = "import os; os.chmod('work/b/two\\nlines', 0o640); os.symlink('b', 'work/a')"
    await evaluate(box, code)
    found = [(info.path, info.kind, info.link) for info in await box.list("work")]
    same("the listing", found, [("a", "link", "b"), ("b", "folder", None)])
    *_, last = everything = await box.list("work", recursive=True)
    same("the recursive listing", [info.path for info in everything], ["a", "b", "b/two\nlines"])
    same("a file's entry", (last.kind, last.size, last.mode), ("file", 5, 0o640))
    for path, number in (("absent", errno.ENOENT), ("work/b/two\nlines", errno.ENOTDIR)):
        error = await refusal(SandboxFileError, box.list(path), f"listing {path!r}")
        same("its errno", error.errno, number)


@check("An archive from the sandbox is unpacked as it comes.", guard=True)
async def downloads_stay_inside_the_target(rig: SandboxRig) -> None:
    """No download writes or links outside its target, sets a set-ID bit or passes its limit."""
    box, top = await _open(rig), rig.folder()
    outside, target = top / "outside", top / "target"
    outside.write_text("the host's")
    target.mkdir()
    (target / "file").symlink_to(outside)
    code = """
        import os
        os.makedirs("out/inner")
        open("out/file", "w").write("the sandbox's")
        os.chmod("out/file", 0o4777)
        os.symlink(OUTSIDE, "out/absolute")
        os.symlink("../outside", "out/relative")
        os.symlink("..", "out/inner/up")
        os.symlink("inner/up/../outside", "out/indirect")
    """
    await evaluate(box, code, OUTSIDE=str(outside))
    await box.download("out", target)
    same("a file outside the target", outside.read_text(), "the host's")
    leaving = [p.name for p in target.iterdir() if not p.resolve().is_relative_to(target)]
    expect(not leaving, "no link that leads outside", leaving)
    same("the file's risky mode bits", oct((target / "file").stat().st_mode & 0o7002), "0o0")
    await box.write("out/large", bytes(2 * MB))
    too_much = box.download("out", top / "second", limit_mb=1)
    error = await refusal(SandboxFileError, too_much, "a download past its limit")
    same("its errno", error.errno, errno.EFBIG)
