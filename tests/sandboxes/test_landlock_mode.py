"""What must work under Landlock alone, as it does with namespaces."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.sandboxes.support import options

PARALLEL = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.shared_memory import SharedMemory

def count(total, name):
    for _ in range(500):
        with total.get_lock():
            total.value += 1
    block = SharedMemory(name)
    block.buf[0] = 7

if __name__ == "__main__":
    context = multiprocessing.get_context((sys.argv[1:] or [None])[0])
    total, block = context.Value("i"), SharedMemory(create=True, size=1)
    workers = [context.Process(target=count, args=(total, block.name)) for _ in range(2)]
    for step in ("start", "join"):
        for worker in workers:
            getattr(worker, step)()
    with context.Pool(2) as pool, ProcessPoolExecutor(1, context) as executor:
        print(total.value, block.buf[0], pool.map(abs, [-1]), executor.submit(abs, -2).result())
    block.unlink()
"""


def test_pools_locks_and_shared_memory_work_in_cells_and_in_programs(app):
    with app.open_sandbox(options=options("landlock"), timeout_seconds=60) as box:
        box.write("parallel.py", PARALLEL.encode())
        for result in (box.run(PARALLEL), box.exec(["python", "parallel.py", "spawn"])):
            assert (result.stdout, result.stderr, result.error) == ("1000 7 [1] 2\n", "", None)
        with tempfile.NamedTemporaryFile(dir="/dev/shm") as ours:
            assert box.run(f"open({ours.name!r})").error.type == "PermissionError"


def test_empty_files_count_and_the_next_call_is_not_blamed(app):
    with app.open_sandbox(options=options("landlock"), disk_limit_mb=2) as box:
        fill = "for n in range(4000): open(str(n), 'w').close(); time.sleep(0.0002)"
        result = box.run(f"import time\n{fill}\ntime.sleep(20)")
        assert (result.status, "disk_limit_mb" in result.stderr) == ("killed", True)
        assert box.run("time.sleep(0.5)").status == "ok"


def test_the_call_after_a_fast_writer_was_stopped_is_not_blamed(app):
    with app.open_sandbox(options=options("landlock"), disk_limit_mb=4) as box:
        fill = "for n in range(2000): open(str(n), 'wb').write(bytes(1 << 16))"
        assert box.run(f"import time\n{fill}\ntime.sleep(20)").status == "killed"
        assert box.run("time.sleep(0.5)").status == "ok"


def test_a_python_that_was_started_by_a_relative_path_still_gets_namespaces(app):
    with app.open_sandbox() as box:
        if box.run("import os; os.getcwd()").value != "'/workspace'":
            pytest.skip("this machine denies namespaces")
    Path("inner").mkdir()
    python = os.path.relpath(sys.executable, "inner")
    code = "import os, subprocess as s, sys; s.check_call([sys.executable, '-c', 'import yaml'])"
    command = [python, "-m", "sandsmith", "run", "-c", f"{code}; os.getcwd()"]
    assert subprocess.check_output(command, cwd="inner", text=True) == "'/workspace'\n"
