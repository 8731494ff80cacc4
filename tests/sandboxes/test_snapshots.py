"""Snapshots beyond the conformance suite."""

import asyncio
import os

import pytest

from sandsmith.core.guest.program import tree
from sandsmith.core.sandbox import SnapshotError
from tests.sandboxes.support import eventually, options


@pytest.fixture(params=["namespaces", "landlock"])
def box(app, request):
    with app.open_sandbox(options=options(request.param), timeout_seconds=30) as opened:
        yield opened


def value(box, code):
    result = box.run(code)
    assert result.status == "ok", result
    return result.value


def test_open_files_come_back_at_their_positions(box):
    box.write("lines", b"a\nb\nc\n")
    value(
        box, "import os; lines = open('lines', 'rb', 0); lines.read(2); log = open('log', 'a', 1)"
    )
    saved = box.snapshot()
    for change in ("os.remove('lines')", "open('lines', 'w').close()", "os.rename('log', 'x')"):
        assert value(box, "log.write('once\\n'); lines.read(2)") == "b'b\\n'"
        assert box.read("log") == b"once\n"
        value(box, change)
        box.restore(saved)


def test_the_current_folder_comes_back_after_it_was_removed(box):
    box.write("inner/file", b"kept")
    box.run("import os, shutil; os.chdir('inner')")
    saved = box.snapshot()
    assert box.run("os.chdir('..'); shutil.rmtree('inner')").status == "ok"
    box.restore(saved)
    assert box.run("open('file').read()").value == "'kept'"


def test_a_database_on_disk_and_a_memory_map_are_rolled_back(box):
    box.write("bytes", bytes(4096))
    value(box, "import mmap, sqlite3; db = sqlite3.connect('db'); db.execute('create table t(n)')")
    saved = box.snapshot()
    for _ in range(3):
        value(box, "db.execute('insert into t values (1)'); db.commit()")
        assert value(box, "db.execute('select count(*) from t').fetchone()") == "(1,)"
        assert value(box, "f = open('bytes', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0]") == "0"
        value(box, "m[0] += 1")
        box.restore(saved)


def test_only_changed_files_are_written_even_within_one_tick_of_the_clock(box):
    box.write("same", b"same")
    box.write("changed", b"old")
    saved = box.snapshot()
    stamp = "import os; os.stat('same').st_ctime_ns"
    before = value(box, stamp)
    for _ in range(20):
        value(box, "open('changed', 'r+').write('new')")
        box.restore(saved)
        assert box.read("changed") == b"old"
    assert value(box, stamp) == before


def test_closed_folders_and_links_to_the_host_are_no_obstacle(box, tmp_path):
    (tmp_path / "outside").write_text("the host's")
    box.write("a/b/file", b"kept")
    value(box, "import os, shutil; os.chmod('a/b/file', 0); os.chmod('a/b', 0)")
    saved = box.snapshot()
    value(box, "os.chmod('a/b', 0o700); os.remove('a/b/file'); os.mkdir('new', 0)")
    value(box, f"os.symlink({str(tmp_path / 'outside')!r}, 'a/b/file')")
    box.restore(saved)
    assert value(box, "os.listdir(), os.stat('a/b').st_mode & 0o777") == "(['a'], 0)"
    value(box, "os.chmod('a/b', 0o700); os.chmod('a/b/file', 0o600)")
    assert box.read("a/b/file") == b"kept"
    assert (tmp_path / "outside").read_text() == "the host's"


def test_a_snapshot_is_no_child_of_the_code_and_holds_no_pipe_open(box):
    value(box, "import os, subprocess; cat = subprocess.Popen('cat', stdin=subprocess.PIPE)")
    saved = box.snapshot()
    assert value(box, "cat.communicate(); cat.returncode") == "0"
    for _ in range(2):
        assert box.run("os.wait()").error.type == "ChildProcessError"
        box.restore(saved)


def test_a_restored_interpreter_outlives_its_snapshot(box):
    value(box, "import os; x = 1")
    saved = box.snapshot()
    box.restore(saved)
    box.release(saved)
    assert box.run("while True: pass", timeout=0.2).state_lost is False
    assert value(box, "x") == "1"
    assert box.run("os._exit(3)").exit_code == 3


def test_a_killed_snapshot_is_an_error_that_costs_nothing_else(box):
    saved = box.snapshot()
    box.restore(saved)
    parent = value(box, "import os; x = 1; os.getppid()")
    value(box, f"os.kill({parent}, 9)")
    eventually(lambda: value(box, "os.getppid()") != parent)
    with pytest.raises(SnapshotError, match="killed"):
        box.restore(saved)
    assert value(box, "x") == "1"


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_a_snapshot_that_does_not_fit_the_disk_leaves_nothing(app, isolation):
    with app.open_sandbox(options=options(isolation), disk_limit_mb=8) as box:
        box.write("a", os.urandom(3 << 20))
        saved = [box.snapshot() for _ in range(3)]  # which share one copy
        box.write("b", os.urandom(3 << 19))
        with pytest.raises(SnapshotError, match="disk_limit_mb"):
            box.snapshot()
        for snapshot in saved:
            box.release(snapshot)
        box.write("c", os.urandom(3 << 20))


def test_a_cancelled_snapshot_is_not_kept(app):
    count = "import os; sum(name.isdigit() for name in os.listdir('/proc'))"

    async def scenario():
        async with app.open_async_sandbox() as box:
            await box.run("import os, time; os.register_at_fork(before=lambda: time.sleep(0.2))")
            before = (await box.run(count)).value
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(box.snapshot(), 0.05)
            async with asyncio.timeout(20):
                while (await box.run(count)).value != before:
                    await asyncio.sleep(0.02)

    asyncio.run(scenario())


def test_a_copy_is_known_though_its_parent_ends_while_it_is_looked_up(monkeypatch):
    processes = tree.Tree()
    orphan, parent = os.getpid() + 1, os.getpid() + 2
    parents = iter([parent, os.getpid()])

    def read(pid):
        return tree.Process(orphan, next(parents), 0, 0, (0, 0)) if pid == str(orphan) else None

    monkeypatch.setattr(tree, "_read_process", read)
    assert processes.holds(orphan)
    assert not processes.holds(parent)
