"""A registry on a disk that fills up: a small tmpfs, in a mount namespace of the trial's own."""

import errno
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from benchmarks.soak.registry import FORK, WRITERS, audit, damage, lost, promote, write
from benchmarks.soak.trial import ROOT, Trial
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError
from sandsmith.registry import Registry

SIZE, PAGE = 4 << 20, 4096


def full_disk(trial):
    apart = ["unshare", "--user", "--map-root-user", "--mount"]
    done = subprocess.run([*apart, sys.executable, "-m", __name__, trial.folder], cwd=ROOT)
    trial.missed += ["full disk"] * bool(done.returncode)


def _leave(disk, free):
    """Fill the disk, but for so many bytes."""
    assert os.path.ismount(disk)
    assert shutil.disk_usage(disk).total == SIZE
    (disk / "ballast").unlink(missing_ok=True)
    (disk / "ballast").write_bytes(bytes(max(shutil.disk_usage(disk).free - free, 0)))


def _write_until_full(*arguments):
    try:
        write(*arguments)
    except ConfigError as error:
        sys.exit(errno.ENOSPC if "No space" in str(error) or "is full" in str(error) else 1)


def _each_point_of_failure(trial, disk, home, ledger):
    """Give a promotion one more page each time, so that each of its writes is the one to fail."""
    registry, refused, unopened, harm = Registry(Config(home=home)), 0, [], []
    for pages in range(60):
        _leave(disk, pages * PAGE)
        mark = f"mark_{pages}"
        try:
            tool = promote(registry, mark, "shared")
        except ConfigError:
            refused += 1
        else:
            with ledger.open("a") as acknowledged:
                acknowledged.write(f"{tool.name} {tool.version} {mark}\n")
        _leave(disk, 0)
        try:
            harm += [*lost(home, ledger), *damage(home)]
        except ConfigError as error:
            unopened.append(error)
    trial.expect("promotions refused, with 0 to 59 pages free", refused, 0 < refused < 60)
    trial.expect_none("refusals to open on a full disk", unopened)
    trial.expect_none("lost or half written after a refusal", harm)


def main(trial):
    disk, ledger = trial.folder / "disk", trial.folder / "ledger"
    disk.mkdir()
    ledger.touch()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs", disk], check=True)
    home = disk / "home"
    _each_point_of_failure(trial, disk, home, ledger)
    _leave(disk, SIZE // 2)
    writers = [
        FORK.Process(target=_write_until_full, args=(home, ledger, number), daemon=True)
        for number in range(WRITERS)
    ]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join(120)
    told = sum(writer.exitcode == errno.ENOSPC for writer in writers)
    trial.expect("writers stopped by an error that names the full disk", told, told == WRITERS)
    trial.note("tools acknowledged", len(ledger.read_text().splitlines()))
    _leave(disk, 0)
    trial.expect_none("lost or half written while full", [*lost(home, ledger), *damage(home)])
    (disk / "ballast").unlink()
    after = "refused"
    with suppress(ConfigError):
        after = promote(Registry(Config(home=home)), "after", "after").status
    trial.expect("a promotion once there is room", after, after == "active")
    audit(trial, home, ledger)
    return bool(trial.missed)


if __name__ == "__main__":
    sys.exit(main(Trial(Path(sys.argv[1]))))
