"""`read` and `write`."""

import contextlib
import errno
import hashlib
import random

from sandsmith.conformance_tests.checks import Checklist, expect, refusal, same, within
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    MB,
    SandboxRig,
    evaluate,
    succeeded,
    token,
)
from sandsmith.core.errors import SandboxFileError
from sandsmith.core.sandbox import Ability, Capability

check = Checklist[SandboxRig]()


@check("Content is sent as text, names go through a shell, or an old file is not truncated.")
async def files_go_in_and_out_intact(rig: SandboxRig) -> None:
    """Any bytes under any name come back the same, and writing again replaces them."""
    box = await rig.open()
    files = {
        "every byte.bin": bytes(range(256)) * 3 + b"\r\n",
        "empty": b"",
        "new/deep/folder/東京.txt": "東京".encode(),
        "-rf $(x); 'a' \"b\" #?%20&.txt": b"odd",
    }
    for name, data in files.items():
        await box.write(name, data + b"to be replaced")
        await box.write(name, data)
    for name, data in files.items():
        same(f"the content of {name!r}", await box.read(name), data)
    seen = await evaluate(box, "{n: open(n, 'rb').read() for n in NAMES}", NAMES=list(files))
    same("what code finds in them", seen, files)


@check("run, exec and the file calls start from different folders, or as different users.")
async def there_is_one_workspace(rig: SandboxRig) -> None:
    """Code, programs, read and write all see, and may change, the same files."""
    box = await rig.open()
    await box.write("data/log.txt", b"write ")
    code = """
        import os
        with open("data/log.txt", "a") as file:
            file.write("run ")
        os.path.abspath("data/log.txt")
    """
    absolute = await evaluate(box, code)
    wanted = b"write run "
    if rig.has(Ability.EXEC):
        succeeded(await box.exec(["sh", "-c", "printf exec >> data/log.txt; touch data/new"]))
        wanted += b"exec"
    same("the file", await box.read("data/log.txt"), wanted)
    same("the file, by its absolute path", await box.read(absolute), wanted)
    await evaluate(box, "os.chdir('data')")
    same("the file, after code changed folder", await box.read("data/log.txt"), wanted)


@check("Content travels in an argument or in one message of limited size.")
async def a_100_mb_file_survives(rig: SandboxRig) -> None:
    """A binary file of 100 MB goes in and comes out unchanged."""
    box = await rig.open()
    # A block of odd length, so that chunks which arrive out of order are noticed.
    data = (random.Random(0).randbytes(MB + 7) * 100)[: 100 * MB]
    await box.write("big.bin", data)
    same("its size inside", await evaluate(box, "import os; os.stat('big.bin').st_size"), len(data))
    back = await box.read("big.bin")
    if back != data:
        digests = [f"{len(d)} bytes, {hashlib.sha256(d).hexdigest()[:12]}" for d in (back, data)]
        same("what came back", *digests)


@check("spec.read_limit_mb is ignored, or the file is cut instead of refused.", guard=True)
async def reads_past_the_limit_are_refused(rig: SandboxRig) -> None:
    """A file at the read limit is returned, and one byte more raises EFBIG."""
    box = await rig.open(read_limit_mb=1)
    code = "[open(name, 'wb').truncate(size) for name, size in SIZES.items()]"
    await evaluate(box, code, SIZES={"fits": MB, "over": MB + 1})
    same("the size of a file at the limit", len(await box.read("fits")), MB)
    error = await refusal(SandboxFileError, box.read("over"), "reading past the limit")
    same("its errno", error.errno, errno.EFBIG)
    same("the size of the next read", len(await box.read("fits")), MB)


@check("The service's own exception, or a plain OSError, is not translated.")
async def bad_paths_raise_file_errors(rig: SandboxRig) -> None:
    """A missing file raises ENOENT. A folder can be neither read nor overwritten."""
    box = await rig.open()
    await box.write("folder/file", b"kept")
    error = await refusal(SandboxFileError, box.read("missing.txt"), "reading a missing file")
    same("its errno", error.errno, errno.ENOENT)
    await refusal(SandboxFileError, box.read("folder"), "reading a folder")
    await refusal(SandboxFileError, box.write("folder", b"x"), "writing over a folder")
    await refusal(SandboxFileError, box.write("folder/file/x", b"x"), "writing below a file")
    same("the file in that folder", await box.read("folder/file"), b"kept")


@check("The path is opened before its type is looked at. Use O_NONBLOCK and fstat.", guard=True)
async def special_files_are_refused(rig: SandboxRig) -> None:
    """Reading or writing a named pipe or a device raises at once."""
    box = await rig.open()
    await evaluate(box, "import os; os.mkfifo('pipe'); os.symlink('/dev/null', 'device')")
    for name in ("pipe", "device"):
        reading = refusal(SandboxFileError, box.read(name), f"reading a {name}")
        await within(rig.patience, reading, f"reading a {name} to be refused")
        writing = refusal(SandboxFileError, box.write(name, b"x"), f"writing to a {name}")
        await within(rig.patience, writing, f"writing to a {name} to be refused")
    same("a value afterwards", await evaluate(box, "1"), 1)


@check("The host opens the path itself, and follows it.", Capability.FILE_ISOLATION)
async def paths_cannot_lead_out(rig: SandboxRig) -> None:
    """Neither `..`, an absolute path nor a link takes read or write to a host file."""
    box, secret = await rig.open(), token().encode()
    target = rig.folder() / "secret.txt"
    target.write_bytes(secret)
    links = "import os; os.symlink(FILE, 'link'); os.symlink(FOLDER, 'door')"
    await evaluate(box, links, FILE=target.as_posix(), FOLDER=target.parent.as_posix())
    await box.write("inner/file", b"inside")
    same("a file that is inside", await box.read("inner/file"), b"inside")
    climb = "../" * 40 + target.as_posix().lstrip("/")
    paths = (target.as_posix(), climb, f"inner/{climb}", "link", "door/secret.txt")
    for path in paths:
        await refusal(SandboxFileError, box.read(path), f"reading the host's file as {path!r}")
    for path in (*paths, "door/new.txt"):
        # The same path may name a harmless place in the sandbox's own file system.
        with contextlib.suppress(SandboxFileError):
            await box.write(path, b"changed")
        left = {file.name: file.read_bytes() for file in target.parent.iterdir()}
        expect(left == {target.name: secret}, f"writing {path!r} to leave the host alone", left)
