"""Ten thousand sandboxes, fifty at a time, and what they leave behind."""

import asyncio
import gc
import os
import statistics
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from unittest import mock

import sandsmith
from benchmarks.soak.processes import family
from sandsmith.core.guest.program.children import adopt_orphans

COUNT, AT_ONCE = 10_000, 50
FLAT_MB = 5  # after the first fifth of the run: about 650 bytes a sandbox

# What a tenth of the sandboxes each do besides, so that closing has something to clear away.
_MESSES = (
    "import subprocess; subprocess.Popen(['sleep', '600'], start_new_session=True)",
    "import os; os.makedirs('a/b'); os.chmod('a', 0)",
    "import os; os._exit(1)",
    "print('x' * 100_000)",
)


def census(folder):
    """Return what this process and those below it hold."""
    gc.collect()
    found = {"processes": 0, "descriptors": 0, "MB": 0.0}
    for pid, status in family(os.getpid()).items():
        found["processes"] += 1
        found["MB"] += int(status.get("VmRSS", "0").split()[0]) / 1000
        with suppress(OSError):  # a supervisor shows its descriptors to root alone
            found["descriptors"] += len(os.listdir(f"/proc/{pid}/fd"))
    # The pool's spares are in numbered folders, so it is the count that must stay the same.
    found["folders and files"] = sum(len(a) + len(b) for _, a, b in os.walk(folder))
    found["threads"] = threading.active_count()
    return found


def compare(trial, when, before, after):
    for what in (what for what in before if what != "MB"):
        trial.expect(
            f"{what}, {when}", f"{before[what]} -> {after[what]}", after[what] <= before[what]
        )


def judge_memory(trial, sizes):
    fifth = max(len(sizes) // 5, 1)
    early, late = statistics.median(sizes[fifth : 2 * fifth] or sizes), sizes[-1]
    trial.expect(
        "memory of host and helpers", f"{early:.1f} -> {late:.1f} MB", late - early < FLAT_MB
    )


async def _use(app, number, together):
    async with app.open_async_sandbox() as box:
        await together.wait()
        await box.write("n", str(number).encode())
        result = await box.run("int(open('n').read()) * 2")
        if number % 10 < len(_MESSES):
            await box.run(_MESSES[number % 10])
    return result.value == str(number * 2)


async def _settled(folder):
    """Wait until the pool is full again, and what was killed has gone."""
    last, deadline = None, time.monotonic() + 30
    while True:
        await asyncio.sleep(1)
        with suppress(ChildProcessError):  # collect the orphans that have ended, as init would
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        now = census(folder)
        if {**now, "MB": 0} == last or time.monotonic() > deadline:
            return now
        last = {**now, "MB": 0}


async def _run(trial, isolation):
    waves, right, counts = trial.scaled(COUNT // AT_ONCE), 0, []
    config = {"mode": "subprocess", "options": {"isolation": isolation}}
    start = census(trial.folder / "tmp")
    with sandsmith.Sandsmith({"home": trial.folder / "home", "sandbox": config}) as app:
        for wave in range(waves):
            together, numbers = (
                asyncio.Barrier(AT_ONCE),
                range(wave * AT_ONCE, (wave + 1) * AT_ONCE),
            )
            right += sum(await asyncio.gather(*(_use(app, n, together) for n in numbers)))
            if wave % 10 == 0 or wave == waves - 1:
                counts.append(await _settled(trial.folder))
    trial.expect("sandboxes that answered", f"{right:,}", right == waves * AT_ONCE)
    compare(trial, "first wave to last", counts[0], counts[-1])
    judge_memory(trial, [count["MB"] for count in counts])
    compare(trial, "before and after", start, await _settled(trial.folder / "tmp"))
    trial.expect_none("left in the workspace", trial.folder.glob("home/sandboxes/*/*"))


def _trial(isolation, trial):
    adopt_orphans()  # a process that outlives its parent must still be counted
    (trial.folder / "tmp").mkdir()
    with mock.patch.object(tempfile, "tempdir", str(trial.folder / "tmp")):
        asyncio.run(_run(trial, isolation))


namespaces, landlock = partial(_trial, "namespaces"), partial(_trial, "landlock")
